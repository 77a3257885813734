"""The stages `permutations` and `train`.

`write_checkpoints` reads a language's tasks, gives each its key, trains those that the work store lacks with
`order.checkpoints.train_and_score`, and links all of them into data/checkpoints. Their scores stay in the store.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future, as_completed
from dataclasses import dataclass
from pathlib import Path

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG, card_files, read_config
from glotlab.learners.protocol import Checkpointed, Diverged
from glotlab.order.checkpoints import train_and_score
from glotlab.order.learning import TrainingTask
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig, executor
from glotlab.pipeline.files import write
from glotlab.pipeline.inputs import (
    NO_CHECKPOINTS,
    NO_CHECKPOINTS_FILE,
    read_checkpointed_models,
    read_learners,
    read_tasks,
)
from glotlab.pipeline.models import adopt_earlier_checkpoints, check_versions, model_key, scores_key, scores_unit
from glotlab.pipeline.store import WorkStore, project_root


def write_permutations(language: str) -> None:
    """Write, for people to read, the order that each checkpoint gives to a sentence of each length."""
    if not (models := read_checkpointed_models()):
        write(paths.permutations(language) / NO_CHECKPOINTS_FILE, NO_CHECKPOINTS)
    for model, task in read_tasks(language, models):
        write(paths.permutations(language) / f"{model.variant.name}.tsv", task.permutation_table())


def write_checkpoints(language: str, run: RunConfig, title: str) -> tuple[int, int]:
    """Train the models that the store lacks, and link all into `data/`. Returns how many were trained and reused."""
    models, store, trained = read_checkpointed_models(), WorkStore(project_root()), 0
    if not models:
        write(paths.CHECKPOINTS / language / NO_CHECKPOINTS_FILE, NO_CHECKPOINTS)
        return 0, 0
    learners = {name: one for name, one in read_learners().items() if isinstance(one, Checkpointed)}
    check_versions(learners, store)
    adopt_earlier_checkpoints(paths.CHECKPOINTS / language)
    # Models that stay on the CPU get a worker for each core, and the others one for each GPU.
    for gpus in sorted({learner.may_use_gpu() for learner in learners.values()}):
        alike = [model for model in models if learners[model.learner].may_use_gpu() == gpus]
        with executor(run, title, gpus=gpus, tasks=len(alike)) as pool:
            for repeat in dict.fromkeys(model.repeat for model in alike):  # So only one split's tokens are in memory.
                own = [model for model in alike if model.repeat == repeat]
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


@dataclass
class StateFile:
    """Where a model in training saves its state. A remote worker that cannot see this folder saves nothing."""

    path: Path
    minutes: float
    saved_at: float = 0

    def load(self) -> bytes | None:
        self.saved_at = time.monotonic()
        try:
            return self.path.read_bytes()
        except OSError:
            return None

    def save_if_due(self, state: Callable[[], bytes]) -> None:
        if time.monotonic() - self.saved_at < 60 * self.minutes:
            return
        try:
            if self.path.parent.is_dir():
                write(self.path, state(), durable=True)
        except OSError as error:
            print(f"warning: training goes on, but its state could not be saved: {error}", file=sys.stderr)
        self.saved_at = time.monotonic()


def train_missing(tasks: Mapping[str, TrainingTask], store: WorkStore, executor: Executor, save_minutes: float) -> int:
    """Train and score the models that the store lacks, and return how many. One that diverges stops no other."""
    missing = {key: task for key, task in tasks.items() if not store.has(key)}
    store.unfinished.mkdir(parents=True, exist_ok=True)
    running: dict[Future[tuple[dict[str, bytes], Floats]], str] = {}
    for key, task in missing.items():
        state = StateFile(store.state_file(key), save_minutes)
        running[executor.submit(train_and_score, *task, key, state)] = key

    failures = {}
    for future in as_completed(running):
        key = running.pop(future)
        try:
            files, nats = future.result()
            if not store.has(of_scores := scores_key(missing[key], config := json.loads(files[CONFIG]))):
                store.put(of_scores, scores_unit(nats, config))
            store.put(key, files)
        except Diverged as error:
            failures[str(error)] = missing[key].learner.section
        store.state_file(key).unlink(missing_ok=True)
    if failures:
        summary = f"{len(failures)} of {len(missing)} models diverged, and any others are kept"
        fix = " and ".join(f"{section}.learning_rate" for section in sorted(set(failures.values())))
        raise InputError("\n  ".join([f"{summary}. Lower {fix}", *sorted(failures)]))
    return len(missing)


def _warn_of_mixed_hardware(language: str, models: Iterable[ModelSpec], section: str) -> None:
    records = (read_config(paths.CHECKPOINTS / language / model.name)["glotlab"] for model in models)
    if len(kinds := {record["hardware"] for record in records if "hardware" in record}) > 1:
        mixed = f"{language} has models trained on {' and on '.join(sorted(kinds))}, which ΔS would compare"
        print(f"warning: {mixed}. Set {section}.device and {section}.precision to train all alike", file=sys.stderr)
