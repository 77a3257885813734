"""Models as units of the work store: their keys, and the training of those that it lacks."""

import hashlib
import inspect
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.fingerprints import file_fingerprint
from glotlab.learners.checkpoint import CONFIG, FORMAT, read_checkpoint, read_config
from glotlab.learners.protocol import Checkpointed, Diverged, FromOwnFiles, Learner
from glotlab.learners.registry import LEARNERS, name_of
from glotlab.order import reference_run
from glotlab.order.checkpoints import train_checkpoint
from glotlab.order.learning import TrainingTask, surprisal
from glotlab.order.variants import ModelSpec
from glotlab.pipeline import paths
from glotlab.pipeline.code import imported_files
from glotlab.pipeline.executors import RunConfig, workers
from glotlab.pipeline.files import sha256, write
from glotlab.pipeline.store import UPGRADE, WorkStore, project_root, work_key
from glotlab.settings import key_fields

NATS = "nats.f64"  # The one file of a unit that holds scores and no model.


def model_key(task: TrainingTask) -> str:
    """A hash of a model's data, its settings and the version of its algorithm, and of none of glotlab's source code.

    The versions of torch and NumPy change only the rounding. They are left out, so that an upgrade or a colleague's
    machine costs no model. A checkpoint has not seen the test split, and a unit of scores has.
    """
    return work_key(**key_parts(task))


def key_parts(task: TrainingTask) -> dict[str, object]:
    corpus, learner, permuter = task
    names = ["train", "validation"] if isinstance(learner, Checkpointed) else list(corpus.splits)
    return {
        "learner": name_of(learner),
        "version": learner.version,
        "settings": key_fields(learner),
        "own_files": _own_files(learner),
        "language": permuter.language,
        "variant": asdict(permuter.variant),
        "order": permuter.sha256({name: corpus.splits[name] for name in names}),
        "cleaning": key_fields(corpus.cleaning),
        "tokenizer": hashlib.sha256(corpus.tokenizer_json.encode()).hexdigest(),
        "texts": {name: [corpus.text_sha256[name], corpus.tokens_sha256[name]] for name in names},
    }


def own_data_files() -> list[Path]:
    """What the user's code may read: there is no telling which files it opens, so all in the folder `custom` count.

    Python files count only where they are imported, and the folder's README is glotlab's.
    """
    files = (file for file in sorted(paths.CUSTOM.rglob("*")) if file.is_file() and file != paths.CUSTOM / "README.md")
    return [
        file for file in files if file.suffix not in (".py", ".pyc") and not any(x.startswith(".") for x in file.parts)
    ]


def data_files_of(learner: Learner[Any]) -> list[Path]:
    """Those that this learner may read. It has none unless it is the study's own code."""
    if not isinstance(learner, FromOwnFiles):
        return []
    source = learner.own_files()[0]
    is_code_of_study = source.suffix == ".py" and source.absolute().is_relative_to(paths.CUSTOM.absolute())
    return own_data_files() if is_code_of_study else []


def _own_files(learner: Learner[Any]) -> list[str]:
    """The hashes of the files that define the user's own network."""
    if not isinstance(learner, FromOwnFiles):
        return []
    data = (
        f"{file.as_posix()} {_data_hash(file.resolve(), file.stat().st_mtime_ns)}" for file in data_files_of(learner)
    )
    return [*map(file_fingerprint, learner.own_files()), *data]


@cache
def _data_hash(file: Path, modified: int) -> str:
    """A large file is read once, and not for every model."""
    return sha256(file)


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


def train_missing(tasks: Mapping[str, TrainingTask], store: WorkStore, executor: Executor, save_minutes: float) -> int:
    """Keep each checkpoint under its key as it ends, and return how many were trained. One that diverges stops none."""
    missing = {key: task for key, task in tasks.items() if not store.has(key)}
    store.unfinished.mkdir(parents=True, exist_ok=True)
    running: dict[Future[dict[str, bytes]], str] = {}
    for key, task in missing.items():
        state = StateFile(store.state_file(key), save_minutes)
        running[executor.submit(train_checkpoint, *task, key, state)] = key

    failures = {}
    for future in as_completed(running):
        key = running.pop(future)
        try:
            store.put(key, future.result())
        except Diverged as error:
            failures[str(error)] = missing[key].learner.section
        store.state_file(key).unlink(missing_ok=True)
    if failures:
        summary = f"{len(failures)} of {len(missing)} models diverged, and any others are kept"
        fix = " and ".join(f"{section}.learning_rate" for section in sorted(set(failures.values())))
        raise InputError("\n  ".join([f"{summary}. Lower {fix}", *sorted(failures)]))
    return len(missing)


def stored_surprisal(
    tasks: Mapping[ModelSpec, TrainingTask], store: WorkStore, executor: Executor
) -> dict[ModelSpec, Floats]:
    """What `fit_and_score` gives, for learners that keep no checkpoint. Only missing scores are computed."""
    keys = {model: model_key(task) for model, task in tasks.items()}
    store.complete({keys[model]: partial(_surprisal_files, task) for model, task in tasks.items()}, executor)
    return {model: np.frombuffer(store.read(key, NATS), "<f8") for model, key in keys.items()}


def _surprisal_files(task: TrainingTask) -> dict[str, bytes]:
    return {NATS: surprisal(*task).astype("<f8").tobytes()}


def check_versions(names: Iterable[str], store: WorkStore) -> None:
    """Check these learners. The store remembers the code that last passed, which is then not run again."""
    for name in names:
        learner, passed = LEARNERS[name], store.home / "verified" / name
        files = imported_files(Path(inspect.getfile(learner))) | imported_files(Path(reference_run.__file__))
        code = work_key(sources=sorted(file.read_text("utf-8") for file in files))
        if passed.exists() and passed.read_text("ascii", "replace") == code:
            continue
        # A worker runs it, so that this process never imports torch and can still fork.
        with workers(RunConfig.local(1), f"Checking the {name}", fork=True) as pool:
            found = pool.submit(reference_run.reference_run, learner).result()
        if not reference_run.agrees(found, learner.version.reference):
            raise InputError(_what_to_do(name, learner, found))
        write(passed, code)


def _what_to_do(name: str, learner: type[Learner[Any]], found: tuple[float, ...]) -> str:
    number, stored = learner.version
    place = f"the `version` of {learner.__name__} in {os.path.relpath(inspect.getfile(learner))}"
    if not stored:
        return f"the learner {name} has no reference result yet. Set {place} to\n  Version({number}, {found})"
    return (
        f"the code of the {name} has changed its results: a tiny fixed run no longer gives what version {number} gave, "
        "so the models that are stored are not what this code would train. Either undo the edit, or accept it by "
        f"setting {place} to the value below. Its models are then trained again, and the old ones stay in the work "
        f"store.\n  Version({number + 1}, {found})"
    )


def adopt_checkpoints(*, upgrading: bool = False) -> None:
    """Put pulled checkpoints into the work store, before DVC deletes them to rerun their stage.

    One of an older format has an older key, under which it would not be found, so only the upgrade adopts it.
    """
    store = WorkStore(project_root())
    for key, folder in checkpoints_by_key():
        store.withdraw_if_altered(key)
        if store.manifest(key):
            continue
        try:
            config, files = read_checkpoint(folder)
        except InputError:  # A damaged checkpoint is named when it is scored.
            continue
        if (found := config["glotlab"]["format"]) < FORMAT:
            if not upgrading:
                raise InputError(f"the checkpoint {folder} is of an earlier release. {UPGRADE}")
            store.mark(found)
        store.put(key, files | {CONFIG: (folder / CONFIG).read_bytes()}, folder)


def checkpoints_by_key() -> Iterator[tuple[str, Path]]:
    """The checkpoints of the main repository, which a temporary experiment can use too."""
    for output in paths.TRAINING_STAGES.values():
        for folder in (project_root() / output).glob("*/*"):
            with suppress(InputError):
                if re.fullmatch("[0-9a-f]{64}", key := str(read_config(folder)["glotlab"].get("key"))):
                    yield key, folder
