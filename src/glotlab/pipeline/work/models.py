"""Models as units of the work store: their keys, and the training of those that it lacks."""

import hashlib
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, as_completed
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.fingerprints import file_fingerprint
from glotlab.learners.protocol import Checkpointed, Diverged, FromOwnFiles
from glotlab.learners.registry import name_of
from glotlab.order.checkpoints import train_checkpoint
from glotlab.order.learning import Task, surprisal
from glotlab.order.variants import Model
from glotlab.pipeline.files import write
from glotlab.pipeline.work.first_keys import first_key
from glotlab.pipeline.work.store import WorkStore, work_key
from glotlab.settings import deciding

NATS = "nats.f64"  # The one file of a unit that holds scores and no model.


def model_key(task: Task) -> str:
    """A hash of a model's data, its settings and the version of its algorithm, and of none of glotlab's source code.

    The versions of torch and NumPy change only the rounding. They are left out, so that an upgrade or a colleague's
    machine costs no model. A checkpoint has not seen the test split, and a unit of scores has.
    """
    corpus, learner, permuter = task
    names = ["train", "validation"] if isinstance(learner, Checkpointed) else list(corpus.splits)
    return work_key(
        learner=name_of(learner),
        version=learner.version,
        settings=deciding(learner),
        own_files=list(map(file_fingerprint, learner.own_files())) if isinstance(learner, FromOwnFiles) else [],
        language=permuter.language,
        variant=asdict(permuter.variant),
        order=permuter.sha256({name: corpus.splits[name] for name in names}),
        cleaning=deciding(corpus.cleaning),
        tokenizer=hashlib.sha256(corpus.tokenizer_json.encode()).hexdigest(),
        texts={name: [corpus.text_sha256[name], corpus.tokens_sha256[name]] for name in names},
    )


def find_key(task: Task, exists: Callable[[str], bool]) -> str:
    """The model's key, or the one that the first release gave the same model, if only that one has work under it."""
    key = model_key(task)
    if not exists(key) and (older := first_key(task)) and exists(older):
        return older
    return key


@dataclass
class StateFile:
    """The saved state of a model in training. A worker that cannot see the project's folder saves nothing."""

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


def checkpoint_keys(tasks: Mapping[Model, Task], store: WorkStore) -> dict[Model, str]:
    def is_begun(key: str) -> bool:
        return bool(store.manifest(key)) or _state_path(store, key).exists()

    return {model: find_key(task, is_begun) for model, task in tasks.items()}


def train_missing(tasks: Mapping[Model, Task], store: WorkStore, executor: Executor, save_minutes: float) -> int:
    """Keep each checkpoint as it ends, and return how many were trained. A model that diverges stops no other."""
    missing = {key: tasks[model] for model, key in checkpoint_keys(tasks, store).items() if not store.has(key)}
    store.unfinished.mkdir(parents=True, exist_ok=True)
    running: dict[Future[dict[str, bytes]], str] = {}
    for key, task in missing.items():
        state = StateFile(_state_path(store, key), save_minutes)
        running[executor.submit(train_checkpoint, *task, key, state)] = key

    failures = {}
    for future in as_completed(running):
        key = running.pop(future)
        try:
            store.put(key, future.result())
        except Diverged as error:
            failures[str(error)] = missing[key].learner.section
        _state_path(store, key).unlink(missing_ok=True)
    if failures:
        summary = f"{len(failures)} of {len(missing)} models diverged, and any others are kept"
        fix = " and ".join(f"{section}.learning_rate" for section in sorted(set(failures.values())))
        raise InputError("\n  ".join([f"{summary}. Lower {fix}", *sorted(failures)]))
    return len(missing)


def stored_surprisal(tasks: Mapping[Model, Task], store: WorkStore, executor: Executor) -> dict[Model, Floats]:
    """What `fit_and_score` gives, for learners that keep no checkpoint. Only missing scores are computed."""
    keys = {model: find_key(task, lambda key: bool(store.manifest(key))) for model, task in tasks.items()}
    store.complete({keys[model]: partial(_surprisal_files, task) for model, task in tasks.items()}, executor)
    return {model: np.frombuffer(store.read(key, NATS), "<f8") for model, key in keys.items()}


def _surprisal_files(task: Task) -> dict[str, bytes]:
    return {NATS: surprisal(*task).astype("<f8").tobytes()}


def _state_path(store: WorkStore, key: str) -> Path:
    return store.unfinished / f"{key}.safetensors"
