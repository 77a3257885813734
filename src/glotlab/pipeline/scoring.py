"""Score one language's test split under every model: its checkpoints, and the models that are fitted on the spot."""

import sys
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from glotlab.arrays import Floats
from glotlab.learners.protocol import Checkpointed, HistoryRow
from glotlab.learners.registry import NGRAM
from glotlab.messages import Routine
from glotlab.order.breakdown import breakdown_table, is_broken_down
from glotlab.order.checkpoints import HISTORY, checkpoint_surprisal
from glotlab.order.competence import scores_beside_ngram
from glotlab.order.curves import model_columns, sentence_table
from glotlab.order.learning import (
    Measure,
    Runner,
    Scores,
    TrainingTask,
    fit_and_score,
    sentence_nats,
    sentence_scores,
    word_nats,
)
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import read_table, require_file
from glotlab.pipeline.inputs import read_checkpointed_models, read_language, read_learners, read_models
from glotlab.pipeline.models import check_versions, stored_surprisal
from glotlab.pipeline.store import WorkStore, project_root


def score_language(language: str, run: RunConfig, vocab_size: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with a row for each model and test sentence, and the breakdown of ΔS at the study's vocabulary size."""
    models, learners, store = read_models(), read_learners(), WorkStore(project_root())
    check_versions(sorted({NGRAM, *learners}), store)
    data = replace(read_language(language, models), note=partial(_say, language))
    by_sentence: dict[ModelSpec, Scores] = {}
    by_word: dict[ModelSpec, Scores] = {}
    with workers(run, f"Scoring {language}", fork=True) as pool:
        score = partial(score_tasks, pool, {model: paths.CHECKPOINTS / language / model.name for model in models})
        from_store = partial(score, sentence_nats, partial(stored_surprisal, store=store, executor=pool))
        # The store keeps only each sentence's total.
        fitted_anew = partial(score, word_nats, partial(fit_and_score, pool, measure=word_nats))
        for text, own in data.by_repeat(models):
            explained = [model for model in own if model.vocab_asked == vocab_size and is_broken_down(model.variant)]
            by_word |= sentence_scores(text, explained, learners, fitted_anew)
            by_sentence |= scores_beside_ngram(text, own, learners, from_store, vocab_size)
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
    others: Runner,
    tasks: Mapping[ModelSpec, TrainingTask],
) -> dict[ModelSpec, Floats]:
    """Score the checkpoints among the tasks from their folders, and leave the rest to `others`."""
    running = {}
    for model, (corpus, learner, permuter) in tasks.items():
        if isinstance(learner, Checkpointed):
            folder = require_file(folders[model])
            test_alone = replace(corpus, splits={"test": corpus.splits["test"]})  # The worker needs no more.
            running[model] = pool.submit(checkpoint_surprisal, test_alone, learner, permuter, folder, measure)
    found = others({model: task for model, task in tasks.items() if model not in running})
    return {**found, **{model: future.result() for model, future in running.items()}}


def _say(language: str, note: str) -> None:
    print(f"{'' if isinstance(note, Routine) else 'warning: '}{language}: {note}", file=sys.stderr)
