"""Score one language's test split under every model: its checkpoints, and the models that are fitted on the spot."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import pandas as pd

from glotlab.arrays import Floats
from glotlab.learners.protocol import Checkpointed, Evaluation
from glotlab.order.checkpoints import HISTORY, checkpoint_surprisal
from glotlab.order.learning import Task, sentence_scores
from glotlab.order.surprisal import model_columns, sentence_table
from glotlab.order.variants import Model
from glotlab.pipeline import paths
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import workers
from glotlab.pipeline.files import read_table, require_file
from glotlab.pipeline.learners import read_learners
from glotlab.pipeline.order.inputs import read_checkpointed_models, read_language, read_models
from glotlab.pipeline.work.models import stored_surprisal
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.pipeline.work.versions import check_versions


def score_sentences(language: str, run: RunConfig) -> pd.DataFrame:
    """A row for each model and test sentence."""
    models, learners, store = read_models(), read_learners(), WorkStore(project_root())
    check_versions(learners, store)
    data = read_language(language, (model.vocab_asked for model in models))
    with workers(run, f"Scoring {language}", fork=True) as pool:
        scores = sentence_scores(data, models, learners, partial(_run, language, store, pool))
    return sentence_table(language, data.splits["test"], scores)


def loss_table(language: str) -> pd.DataFrame:
    """The learning curves of all checkpoints in one table, so that later stages need no checkpoint."""
    models = read_checkpointed_models()
    columns = model_columns(models).assign(language=language, model=[model.name for model in models])
    if not models:
        return columns.reindex(columns=[*columns, *Evaluation._fields])
    folder = paths.CHECKPOINTS / language
    histories = [read_table(folder / model.name / HISTORY).assign(model=model.name) for model in models]
    return columns.merge(pd.concat(histories), on="model")


def _run(language: str, store: WorkStore, pool: Executor, tasks: Mapping[Model, Task]) -> dict[Model, Floats]:
    running = {}
    for model, (corpus, learner, permuter) in tasks.items():
        if isinstance(learner, Checkpointed):
            folder = require_file(paths.CHECKPOINTS / language / model.name)
            test_alone = replace(corpus, splits={"test": corpus.splits["test"]})  # The worker needs no more.
            running[model] = pool.submit(checkpoint_surprisal, test_alone, learner, permuter, folder)
    others = stored_surprisal({model: task for model, task in tasks.items() if model not in running}, store, pool)
    return others | {model: future.result() for model, future in running.items()}
