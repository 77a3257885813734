"""Which units of the work store each run of a stage used, so that `glotlab prune` knows what to keep.

A journal has a JSON object a line: the stage, then each key as it is claimed, and last the hashes of the files that
the stage wrote. Those tell later whether the workspace still holds this run's results, even if DVC restored them.
A running stage holds a lock beside its journal, which the system releases however the process ends.
"""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from glotlab.pipeline import files, paths

_claimed: dict[Path, set[str]] = {}  # If this process is a stage, its journal and the keys in it.


class Journal(NamedTuple):
    time: float
    path: Path
    stage: str
    keys: set[str]
    outputs: dict[str, str] | None  # None until the stage has ended well.
    running: bool


@contextmanager
def journaled(folder: Path, stage: str) -> Iterator[None]:
    """A stage that uses no unit leaves no journal."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{uuid.uuid4().hex}.jsonl"
    keys = _claimed[path] = set()
    files.WRITTEN.clear()
    try:
        with FileLock(path.with_suffix(".lock")):
            _append(path, stage=stage)
            yield
            if keys:
                outputs = sorted(file for file in files.WRITTEN if file.is_relative_to(paths.DATA) and file.exists())
                _append(path, outputs={file.as_posix(): files.sha256(file) for file in outputs})
    finally:
        path.with_suffix(".lock").unlink(missing_ok=True)
        if not _claimed.pop(path):
            path.unlink(missing_ok=True)


def claim(key: str) -> None:
    for path, keys in _claimed.items():
        if key not in keys:
            _append(path, key=key)
            keys.add(key)


def read_journal(path: Path) -> Journal:
    running = _is_held(path.with_suffix(".lock"))  # This comes first: if the stage is over, its journal is complete.
    entries, keys = {}, set()
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, TypeError, KeyError):  # A kill or a full disk can cut a line short.
            entries.update(entry := json.loads(line))
            keys.add(entry["key"])
    return Journal(path.stat().st_mtime, path, entries.get("stage", ""), keys, entries.get("outputs"), running)


def add_aliases(folder: Path, aliases: Mapping[str, str]) -> None:
    """Make each run that used a key claim its alias too. A journal keeps its time, which orders the runs."""
    for run in map(read_journal, folder.glob("*.jsonl")):
        if added := {aliases[key] for key in run.keys & aliases.keys()} - run.keys:
            claims = "".join(json.dumps({"key": key}) + "\n" for key in sorted(added))
            files.write(run.path, claims.encode() + run.path.read_bytes())
            os.utime(run.path, (run.time, run.time))


def _append(path: Path, **entry: object) -> None:
    with files.naming_file(path), path.open("a") as file:
        file.write(json.dumps(entry) + "\n")


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
