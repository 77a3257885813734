"""Which units of the work store each run of a stage used, so that `glotlab prune` knows what to keep.

A journal has a JSON object a line: the stage, then each key as it is claimed, and last the hashes of the files that
the stage wrote. Those tell later whether the workspace still holds this run's results, even if DVC restored them.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from glotlab.pipeline import files

_open: dict[Path, set[str]] = {}  # this process's journal, if it is a stage, and the keys in it


@dataclass(frozen=True)
class Journal:
    path: Path
    stage: str
    keys: frozenset[str]
    outputs: dict[str, str] | None  # none until the stage has ended well
    running: bool
    time: float


@contextmanager
def journaled(folder: Path, stage: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{uuid.uuid4().hex}.jsonl"
    keys = _open[path] = set()
    files.WRITTEN.clear()
    try:
        with FileLock(lock_of(path)):  # the system releases it however the process ends
            _append(path, stage=stage)
            yield
            if keys:
                outputs = sorted(file for file in files.WRITTEN if file.parts[0] == "data" and file.exists())
                _append(path, outputs={file.as_posix(): files.sha256(file) for file in outputs})
    finally:
        del _open[path]
        lock_of(path).unlink(missing_ok=True)
        if not keys:
            path.unlink(missing_ok=True)


def claim(key: str) -> None:
    for path, keys in _open.items():
        if key not in keys:
            _append(path, key=key)
            keys.add(key)


def read_journals(folder: Path) -> list[Journal]:
    """Oldest first."""
    journals = []
    for path in folder.glob("*.jsonl"):
        with suppress(FileNotFoundError):  # of a stage that has just ended, and used nothing
            running = _is_held(lock_of(path))  # asked first: if the stage is over, its journal is complete
            entries = list(_entries(path))
            last = {name: value for entry in entries for name, value in entry.items()}
            keys = frozenset(entry["key"] for entry in entries if "key" in entry)
            journals.append(
                Journal(path, last.get("stage", ""), keys, last.get("outputs"), running, path.stat().st_mtime)
            )
    return sorted(journals, key=lambda journal: journal.time)


def lock_of(path: Path) -> Path:
    return path.with_suffix(".lock")


def _append(path: Path, **entry: object) -> None:
    try:
        with path.open("a") as file:
            file.write(json.dumps(entry) + "\n")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # cut short by a kill or a full disk
            yield dict(json.loads(line))


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
