"""The stage `surprisal`: score each language's test split under every model.

Each model's scores are kept in the work store, a number for each word, and every table is made from those. A neural
model was scored where it was trained, and an n-gram is fitted here. Each language's tables are kept in the store too,
so the stage works only on the languages whose text, models or code have changed.
"""

import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.fingerprints import code_fingerprints, file_fingerprint
from glotlab.learners.checkpoint import CONFIG, read_checkpoint, read_config
from glotlab.learners.protocol import Checkpointed, HistoryRow
from glotlab.learners.registry import NGRAM
from glotlab.messages import Routine
from glotlab.order.breakdown import breakdown_table, is_broken_down
from glotlab.order.checkpoints import HISTORY, check_trained_for, checkpoint_surprisal
from glotlab.order.competence import scores_with_trigram
from glotlab.order.curves import model_table, sentence_table
from glotlab.order.learning import TrainingTask, surprisal
from glotlab.order.learning_curves import history_table
from glotlab.order.rules import is_built_in
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.executors import Inline, RunConfig, executor, workers
from glotlab.pipeline.files import files_in, read_table, read_text, require_file, write, write_table
from glotlab.pipeline.inputs import read_checkpointed_models, read_language, read_learners, read_models, read_tasks
from glotlab.pipeline.integrity import earlier_outputs
from glotlab.pipeline.models import check_versions, scores_key, scores_unit
from glotlab.pipeline.params import section
from glotlab.pipeline.store import SCORES, WorkStore, project_root, work_key
from glotlab.text.corpus import CorpusConfig

MAX_SENT_BYTES = 2**30  # of checkpoints that wait for a worker
OUTPUTS = paths.sentences, paths.surprisal, paths.breakdown, paths.losses, paths.scores_key  # Each takes a language.


def score_languages(languages: Sequence[str], run: RunConfig, vocab_size: int) -> None:
    """Write each language's tables.

    Half of a language's work is in tokenizing and in its tables. So each worker takes whole languages, if there are
    enough of them. Otherwise the languages take turns, and each one's models are spread over the workers.
    """
    store = WorkStore(project_root())
    check_versions(sorted({NGRAM, *read_learners()}), store)
    code = code_fingerprints(Path(__file__).resolve())
    keys = {language: _tables_key(language, vocab_size, code) for language in languages}
    if missing := {language: key for language, key in keys.items() if not store.has(key)}:
        _adopt_earlier_tables(missing, store)
    for language, key in keys.items():
        if language not in missing or store.has(key):
            missing.pop(language, None)
            store.link(key, Path())
            print(f"{language}: scores reused", file=sys.stderr)
    with workers(run, "Scoring", fork=True) as pool:
        by_language = len(missing) >= run.count and not run.cluster
        for_languages, for_models = (pool, Inline()) if by_language else (Inline(), pool)
        list(for_languages.map(partial(_write_tables, vocab_size, for_models, run), missing, missing.values()))


def _write_tables(vocab_size: int, pool: Executor, run: RunConfig, language: str, key: str) -> None:
    store = WorkStore(project_root())
    with store.recording(f"surprisal {language}"):
        sentences, breakdown = score_language(language, vocab_size, store, pool, run)
    write_table(paths.sentences(language), sentences)
    write_table(paths.surprisal(language), model_table(sentences))
    write_table(paths.breakdown(language), breakdown)
    write_table(paths.losses(language), loss_table(language))
    write(paths.scores_key(language), key)
    _store_tables(language, key, Path(), store)
    sys.stderr.write(f"{language}: scored\n")


def _tables_key(language: str, vocab_size: int, code: Mapping[str, str]) -> str:
    """A hash of the files, parameters and code from which one language's tables are made."""
    inputs = [paths.GRID, paths.corpus(language), paths.tokenizers(language)]
    inputs += sorted((paths.CHECKPOINTS / language).glob(f"*/{CONFIG}"))  # Each has the hashes of its other files.
    # The user's own rules may depend on any file or library, so they are applied, and the orders that they give count.
    reordered = read_tasks(language, [model for model in read_models() if not is_built_in(model.variant.perturbation)])
    return work_key(
        files={file.as_posix(): file_fingerprint(file) for path in inputs for file in files_in(path)},
        own_orders=[(task.permuter.sha256(task.corpus.splits), task.corpus.tokens_sha256) for _, task in reordered],
        code=code,
        learners=repr(read_learners()),
        vocab_size=vocab_size,
        end_token=section("analysis.end_token", bool),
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
    language: str, vocab_size: int, store: WorkStore, pool: Executor, run: RunConfig
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with a row for each model and test sentence, and the breakdown of ΔS at the study's vocabulary size."""
    models, learners = read_models(), read_learners()
    data = replace(read_language(language, models), note=partial(_say, language))
    folders = {model: paths.CHECKPOINTS / language / model.name for model in models}
    scores = scores_with_trigram(data, models, learners, partial(stored_scores, store, pool, run, folders), vocab_size)
    broken_down = [model for model in models if model.vocab_asked == vocab_size and is_broken_down(model.variant)]
    breakdown = breakdown_table(language, data, {model: scores[model] for model in broken_down})
    return sentence_table(language, data.splits["test"], scores), breakdown


def loss_table(language: str) -> pd.DataFrame:
    """The learning curves of all checkpoints in one table, so that later stages need no checkpoint."""
    files = {model: paths.CHECKPOINTS / language / model.name / HISTORY for model in read_checkpointed_models()}
    tables = {model: read_table(file).itertuples(index=False) for model, file in files.items()}
    return history_table(language, {model: [HistoryRow(*row) for row in rows] for model, rows in tables.items()})


def stored_scores(
    store: WorkStore,
    pool: Executor,
    run: RunConfig,
    folders: Mapping[ModelSpec, Path],
    tasks: Mapping[ModelSpec, TrainingTask],
) -> dict[ModelSpec, Floats]:
    """What `fit_and_score` gives, from the store. `folders` has the checkpoints, and `pool` the local workers.

    A checkpoint lacks scores only if it was pulled or upgraded, or has a new test split. The cluster then scores it.
    """
    keys, to_fit, to_load = {}, {}, {}
    for model, task in tasks.items():
        if not isinstance(task.learner, Checkpointed):
            keys[model] = scores_key(task)
            to_fit[keys[model]] = partial(_fitted_scores, task)
            continue
        config = read_config(require_file(folders[model]))
        check_trained_for(task, config, folders[model])
        keys[model] = scores_key(task, config)
        if not store.has(keys[model]):
            to_load[keys[model]] = task, folders[model]
    store.compute_missing(to_fit, pool)
    if to_load:
        with executor(run, "Scoring checkpoints") if run.cluster else nullcontext(pool) as scorers:
            _score_checkpoints(to_load, store, scorers)
    return {model: np.frombuffer(store.read(key, SCORES), "<f8") for model, key in keys.items()}


def _fitted_scores(task: TrainingTask) -> dict[str, bytes]:
    return scores_unit(surprisal(*task))


def _score_checkpoints(wanted: Mapping[str, tuple[TrainingTask, Path]], store: WorkStore, pool: Executor) -> None:
    """Send the checkpoints to the workers, a limited amount at a time, and store their scores."""
    running: dict[str, tuple[Future[Floats], Mapping[str, Any], int]] = {}

    def store_oldest() -> None:
        future, config, _ = running.pop(key := next(iter(running)))
        store.put(key, scores_unit(future.result(), config))

    for key, ((corpus, learner, permuter), folder) in wanted.items():
        config, files = read_checkpoint(folder)
        future = pool.submit(checkpoint_surprisal, config, files, learner, permuter, corpus.splits["test"])
        running[key] = future, config, sum(map(len, files.values()))
        while sum(size for *_, size in running.values()) > MAX_SENT_BYTES:
            store_oldest()
    while running:
        store_oldest()


def _say(language: str, note: str) -> None:
    print(f"{'' if isinstance(note, Routine) else 'warning: '}{language}: {note}", file=sys.stderr)
