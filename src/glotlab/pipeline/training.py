"""Make one language's checkpoints, by way of the work store."""

import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path

from glotlab.learners.checkpoint import card_files, read_config
from glotlab.learners.protocol import Checkpointed
from glotlab.order.learning import TrainingTask
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, executor
from glotlab.pipeline.files import write
from glotlab.pipeline.inputs import NO_CHECKPOINTS, NONE, read_checkpointed_models, read_learners, read_tasks
from glotlab.pipeline.models import check_versions, model_key, train_missing
from glotlab.pipeline.store import WorkStore, project_root


def write_checkpoints(language: str, run: RunConfig, title: str) -> tuple[int, int]:
    """Train the models that the store lacks, and link all into `data/`. Returns how many were trained and reused."""
    models, store, trained = read_checkpointed_models(), WorkStore(project_root()), 0
    if not models:
        write(paths.CHECKPOINTS / language / NONE, NO_CHECKPOINTS)
        return 0, 0
    learners = {name: one for name, one in read_learners().items() if isinstance(one, Checkpointed)}
    check_versions(learners, store)
    with executor(run, title, gpus=any(learner.may_use_gpu() for learner in learners.values())) as pool:
        for repeat in dict.fromkeys(model.repeat for model in models):  # So only one split's tokens are in memory.
            own = [model for model in models if model.repeat == repeat]
            folders = {model: paths.CHECKPOINTS / language / model.name for model in own}
            trained += train_and_link(dict(read_tasks(language, own)), folders, store, pool, run.save_minutes)
    for name, learner in learners.items():
        _warn_of_mixed_hardware(language, (model for model in models if model.learner == name), learner.section)
    return trained, len(models) - trained


def train_and_link(
    tasks: Mapping[ModelSpec, TrainingTask],
    folders: Mapping[ModelSpec, Path],
    store: WorkStore,
    pool: Executor,
    minutes: float,
) -> int:
    """Put each model into its folder, and return how many had to be trained."""
    keys = {model: model_key(task) for model, task in tasks.items()}
    trained = train_missing({keys[model]: task for model, task in tasks.items()}, store, pool, minutes)
    for model, folder in folders.items():
        store.link(keys[model], folder)
        for name, content in card_files(read_config(folder)).items():
            write(folder / name, content)
    return trained


def _warn_of_mixed_hardware(language: str, models: Iterable[ModelSpec], section: str) -> None:
    records = (read_config(paths.CHECKPOINTS / language / model.name)["glotlab"] for model in models)
    if len(kinds := {record["hardware"] for record in records if "hardware" in record}) > 1:
        mixed = f"{language} has models trained on {' and on '.join(sorted(kinds))}, which ΔS would compare"
        print(f"warning: {mixed}. Set {section}.device and {section}.precision to train all alike", file=sys.stderr)
