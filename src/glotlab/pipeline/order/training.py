"""Make one language's checkpoints, by way of the work store."""

import sys
from collections.abc import Iterable

from glotlab.learners.card import card_files
from glotlab.learners.checkpoint import read_config
from glotlab.learners.protocol import Checkpointed
from glotlab.order.variants import Model
from glotlab.pipeline import paths
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.compute.workers import executor
from glotlab.pipeline.files import write
from glotlab.pipeline.order.inputs import NO_CHECKPOINTS, NONE, read_checkpointed_models, read_tasks
from glotlab.pipeline.work.models import checkpoint_keys, train_missing
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.pipeline.work.versions import check_versions


def write_checkpoints(language: str, run: RunConfig, title: str) -> tuple[int, int]:
    """Train the models that the store lacks, and link all into `data/`. Returns how many were trained and reused."""
    tasks, store = dict(read_tasks(language, read_checkpointed_models())), WorkStore(project_root())
    check_versions({model.learner for model in tasks}, store)
    learners = {task.learner for task in tasks.values()}
    gpus = any(isinstance(learner, Checkpointed) and learner.may_use_gpu() for learner in learners)
    with executor(run, title, gpus=gpus) as pool:
        trained = train_missing(tasks, store, pool, run.save_minutes)

    if not tasks:
        write(paths.CHECKPOINTS / language / NONE, NO_CHECKPOINTS)
    for model, key in checkpoint_keys(tasks, store).items():
        store.link(key, folder := paths.CHECKPOINTS / language / model.name)
        for name, content in card_files(read_config(folder)).items():
            write(folder / name, content)
    for learner in learners:
        own = (model for model, task in tasks.items() if task.learner == learner)
        _warn_of_mixed_hardware(language, own, learner.section)
    return trained, len(tasks) - trained


def _warn_of_mixed_hardware(language: str, models: Iterable[Model], section: str) -> None:
    records = (read_config(paths.CHECKPOINTS / language / model.name)["glotlab"] for model in models)
    if len(kinds := {record["hardware"] for record in records if "hardware" in record}) > 1:
        mixed = f"{language} has models trained on {' and on '.join(sorted(kinds))}, which ΔS would compare"
        print(f"warning: {mixed}. Set {section}.device and {section}.precision to train all alike", file=sys.stderr)
