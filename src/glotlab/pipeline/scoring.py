"""The stage `surprisal`: score each language's test split under every model.

A neural model is read from its checkpoint, and an n-gram is fitted here. Each language's tables are kept in the work
store, so the stage scores only the languages whose text, models or code have changed.
"""

import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.fingerprints import code_fingerprints, file_fingerprint
from glotlab.learners.protocol import Checkpointed, HistoryRow
from glotlab.learners.registry import NGRAM
from glotlab.messages import Routine
from glotlab.order.breakdown import breakdown_table, is_broken_down
from glotlab.order.checkpoints import HISTORY, checkpoint_surprisal
from glotlab.order.competence import scores_with_trigram
from glotlab.order.curves import model_columns, model_table, sentence_table
from glotlab.order.learning import (
    Measure,
    Runner,
    Scores,
    TrainingTask,
    fit_and_score,
    sentence_nats,
    sentence_scores,
    surprisal,
    word_nats,
)
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import files_in, read_json, read_table, read_text, require_file, write, write_table
from glotlab.pipeline.inputs import read_checkpointed_models, read_language, read_learners, read_models, read_tasks
from glotlab.pipeline.integrity import earlier_outputs
from glotlab.pipeline.models import check_versions, model_key
from glotlab.pipeline.params import section
from glotlab.pipeline.store import WorkStore, project_root, work_key
from glotlab.text.corpus import CorpusConfig

NATS = "nats.f64"  # The one file of a unit that holds a model's scores, and not the model.
OUTPUTS = paths.sentences, paths.surprisal, paths.breakdown, paths.losses, paths.scores_key  # Each takes a language.


def score_languages(languages: Sequence[str], run: RunConfig, vocab_size: int) -> None:
    """Write each language's tables. The languages take turns, and each one's models are spread over the workers."""
    store = WorkStore(project_root())
    check_versions(sorted({NGRAM, *read_learners()}), store)
    code = code_fingerprints(Path(__file__).resolve())
    keys = {language: _scores_key(language, vocab_size, code) for language in languages}
    if missing := {language: key for language, key in keys.items() if not store.has(key)}:
        _adopt_earlier_tables(missing, store)
    with workers(run, "Scoring", fork=True) as pool:
        for language, key in keys.items():
            if language not in missing or store.has(key):
                store.link(key, Path())
                print(f"{language}: scores reused", file=sys.stderr)
                continue
            with store.recording(f"surprisal {language}"):
                sentences, breakdown = score_language(language, vocab_size, store, pool)
            write_table(paths.sentences(language), sentences)
            write_table(paths.surprisal(language), model_table(sentences))
            write_table(paths.breakdown(language), breakdown)
            write_table(paths.losses(language), loss_table(language))
            write(paths.scores_key(language), key)
            _store_tables(language, key, Path(), store)
            print(f"{language}: scored", file=sys.stderr)


def _scores_key(language: str, vocab_size: int, code: Mapping[str, str]) -> str:
    """A hash of the files, parameters and code from which one language's tables are made."""
    inputs = [paths.GRID, paths.corpus(language), paths.tokenizers(language), paths.CHECKPOINTS / language]
    # The user's own rules may depend on any file or library, so they are applied, and the orders that they give count.
    own_rules = read_json(paths.OWN_PERTURBATIONS)
    reordered = read_tasks(language, [model for model in read_models() if model.variant.perturbation in own_rules])
    return work_key(
        files={file.as_posix(): file_fingerprint(file) for path in inputs for file in files_in(path)},
        own_orders=[task.permuter.sha256(task.corpus.splits) for _, task in reordered],
        code=code,
        learners=repr(read_learners()),
        vocab_size=vocab_size,
        language=[language, section("corpus", CorpusConfig).language_of(language)],
    )


def _adopt_earlier_tables(keys: Mapping[str, str], store: WorkStore) -> None:
    """Add the tables of the stage's last run to the store if they have these keys, as they do after `dvc pull`."""
    with earlier_outputs(*(output("").parent for output in OUTPUTS)) as root:
        for language, key in keys.items():
            is_whole = all((root / output(language)).exists() for output in OUTPUTS)
            if is_whole and read_text(root / paths.scores_key(language)) == key:
                _store_tables(language, key, root, store)


def _store_tables(language: str, key: str, root: Path, store: WorkStore) -> None:
    tables = {output(language).as_posix(): (root / output(language)).read_bytes() for output in OUTPUTS}
    store.put(key, tables, origin=root, durable=False)


def score_language(
    language: str, vocab_size: int, store: WorkStore, pool: Executor
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with a row for each model and test sentence, and the breakdown of ΔS at the study's vocabulary size."""
    models, learners = read_models(), read_learners()
    data = replace(read_language(language, models), note=partial(_say, language))
    score = partial(score_tasks, pool, {model: paths.CHECKPOINTS / language / model.name for model in models})
    score_sentences = partial(score, sentence_nats, partial(stored_surprisal, store=store, executor=pool))
    # The store keeps only each sentence's total, so an n-gram is fitted again to score each word.
    score_words = partial(score, word_nats, partial(fit_and_score, pool, measure=word_nats))

    by_sentence: dict[ModelSpec, Scores] = {}
    by_word: dict[ModelSpec, Scores] = {}
    for text, own in data.by_repeat(models):
        broken_down = [model for model in own if model.vocab_asked == vocab_size and is_broken_down(model.variant)]
        by_word |= sentence_scores(text, broken_down, learners, score_words)
        by_sentence |= scores_with_trigram(text, own, learners, score_sentences, vocab_size)
    sentences = sentence_table(language, data.splits["test"], {model: by_sentence[model] for model in models})
    return sentences, breakdown_table(language, data, {model: by_word[model] for model in models if model in by_word})


def loss_table(language: str) -> pd.DataFrame:
    """The learning curves of all checkpoints in one table, so that later stages need no checkpoint."""
    models = read_checkpointed_models()
    columns = model_columns(models).assign(language=language, model=[model.name for model in models])
    if not models:
        return columns.reindex(columns=[*columns, *HistoryRow._fields])
    folder = paths.CHECKPOINTS / language
    histories = [read_table(folder / model.name / HISTORY).assign(model=model.name) for model in models]
    return columns.merge(pd.concat(histories), on="model")


def score_tasks(
    pool: Executor,
    folders: Mapping[ModelSpec, Path],
    measure: Measure,
    run_the_rest: Runner,
    tasks: Mapping[ModelSpec, TrainingTask],
) -> dict[ModelSpec, Floats]:
    """Score the checkpoints among the tasks from their folders, and leave the rest to `run_the_rest`."""
    running = {}
    for model, (corpus, learner, permuter) in tasks.items():
        if isinstance(learner, Checkpointed):
            folder = require_file(folders[model])
            test_alone = replace(corpus, splits={"test": corpus.splits["test"]})  # The worker needs no more.
            running[model] = pool.submit(checkpoint_surprisal, test_alone, learner, permuter, folder, measure)
    found = run_the_rest({model: task for model, task in tasks.items() if model not in running})
    return {**found, **{model: future.result() for model, future in running.items()}}


def stored_surprisal(
    tasks: Mapping[ModelSpec, TrainingTask], store: WorkStore, executor: Executor
) -> dict[ModelSpec, Floats]:
    """What `fit_and_score` gives, for learners that keep no checkpoint. Only missing scores are computed."""
    keys = {model: model_key(task) for model, task in tasks.items()}
    store.compute_missing({keys[model]: partial(_surprisal_files, task) for model, task in tasks.items()}, executor)
    return {model: np.frombuffer(store.read(key, NATS), "<f8") for model, key in keys.items()}


def _surprisal_files(task: TrainingTask) -> dict[str, bytes]:
    return {NATS: surprisal(*task).astype("<f8").tobytes()}


def _say(language: str, note: str) -> None:
    print(f"{'' if isinstance(note, Routine) else 'warning: '}{language}: {note}", file=sys.stderr)
