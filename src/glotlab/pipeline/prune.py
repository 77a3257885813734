"""Remove from the work store what the study in the workspace does not use."""

import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from glotlab.errors import InputError
from glotlab.learners.checkpoint import CONFIG
from glotlab.pipeline import paths
from glotlab.pipeline.files import PARTIAL
from glotlab.pipeline.journal import Journal, read_journal
from glotlab.pipeline.store import WorkStore, force_rehash, sha256_or_none

KEPT_DOWNLOAD = "wikipedia"  # This is a random sample, which cannot be fetched again.
HOUR, DAY = 3600, 86400
PARTIAL_FILE_AGE = HOUR  # A file is written in one go, so by then no writer is still at it.
SAVED_STATE_AGE = 7 * DAY
JOURNAL_AGE = 30 * DAY


@dataclass(frozen=True)
class Pruned:
    counts: dict[str, int]  # How many of each kind of thing were removed.
    kept: int  # The number of units left.
    freed: int  # Bytes of disk.
    shared: int  # Bytes that stay in use under another name, as in DVC's cache.


def prune(root: Path, languages: Sequence[str], *, downloads: bool = False, dry_run: bool = False) -> Pruned:
    store, hashes = WorkStore(root), _Hashes()
    if not store.home.is_dir():
        return Pruned({}, 0, 0, 0)
    store.require_current()
    # A pulled checkpoint is in no journal, and is recognised by its files.
    outputs = paths.TRAINING_STAGES.values()
    checkpoints = {hashes.of(file) for output in outputs for file in (root / output).rglob("*")}
    _sound_units(store, hashes)  # This does the hashing while no stage has to wait.
    with store.lock():  # A running stage waits here before it claims another unit.
        journals = _read_journals(store)
        if downloads and (busy := [journal.stage for journal in journals if journal.running]):
            raise InputError(f"the stage `{busy[0]}` is running, and may need a download. Leave out --downloads")
        wanted = list(_wanted_runs(journals, root, languages, hashes))
        keys = {key for journal in wanted for key in journal.keys}
        sound = _sound_units(store, hashes)
        unused = [unit for unit, digests in sound.items() if unit.name not in keys and not digests <= checkpoints]
        damaged = [unit for unit in store.folder.glob("[!.]*") if unit not in sound]
        states = [state for state in store.unfinished.glob("[!.]*.safetensors") if state.stem not in keys]
        removed = {
            "unused units": unused,
            "damaged units": damaged,
            "unfinished models": [state for state in states if _is_older(state, SAVED_STATE_AGE)],
            "half-written files": [path for path in _partial_files(root, store) if _is_older(path, PARTIAL_FILE_AGE)],
            "downloads": [path for path in store.downloads.glob("*") if downloads and path.name != KEPT_DOWNLOAD],
        }
        # A finished run's journal stays for a while, since DVC may restore its outputs and its units may be shared.
        stale = [
            run.path for run in journals if run not in wanted and (not run.outputs or _is_older(run.path, JOURNAL_AGE))
        ]
        everything = [*chain(*removed.values()), *stale, *(path.with_suffix(".lock") for path in stale)]
        freed, shared = _disk_use(everything)
        if not dry_run:
            for file, _ in _files(damaged):
                force_rehash(file)
            for path in everything:
                _remove(path)
    counts = {kind: len(found) for kind, found in removed.items() if found}
    return Pruned(counts, len(sound) - len(unused), freed, shared)


class _Hashes:
    """Reads each file once, whatever its links, unless it changes."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, ...], str | None] = {}

    def of(self, file: Path) -> str | None:
        try:
            status = file.stat()
        except OSError:
            return None
        identity = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        if identity not in self.known:
            self.known[identity] = sha256_or_none(file)
        return self.known[identity]

    def match(self, folder: Path, digests: dict[str, str] | None) -> bool:
        return bool(digests and all(self.of(folder / name) == digest for name, digest in digests.items()))


def _sound_units(store: WorkStore, hashes: _Hashes) -> dict[Path, set[str]]:
    """The units whose files match their manifests, each with the hashes of those files.

    A checkpoint's config.json is left out, because an upgrade rewrites it in the store before it does under `data/`.
    """
    manifests = {unit: store.manifest(unit.name) for unit in store.folder.glob("[!.]*")}
    sound = {unit: digests for unit, digests in manifests.items() if hashes.match(unit, digests)}
    return {unit: {one for name, one in digests.items() if name != CONFIG} for unit, digests in sound.items()}


def _read_journals(store: WorkStore) -> list[Journal]:
    """Newest first."""
    journals = []
    for path in store.journals.glob("*.jsonl"):
        with suppress(FileNotFoundError):  # Its stage has just ended, and used nothing.
            journals.append(read_journal(path))
    return sorted(journals, reverse=True)


def _wanted_runs(journals: list[Journal], root: Path, languages: Sequence[str], hashes: _Hashes) -> Iterator[Journal]:
    """The runs whose units stay: those in progress, those that may resume, and the one behind each stage's outputs."""
    stages = defaultdict(list)
    for journal in journals:
        stages[journal.stage].append(journal)
    for stage, runs in stages.items():
        finished = [run for run in runs if run.outputs is not None]
        for run in runs:
            resumed = any(later.time > run.time and later.keys >= run.keys for later in finished)
            if run.running or (run.outputs is None and not resumed and not _is_older(run.path, JOURNAL_AGE)):
                yield run
        if current := next((run for run in finished if hashes.match(root, run.outputs)), None):
            yield current
        elif stage.partition(" ")[2] in ("", *languages):  # DVC deletes a stage's outputs before it runs the stage.
            yield from finished[:1]


def _partial_files(root: Path, store: WorkStore) -> Iterator[Path]:
    for folder in store.folder, store.unfinished:
        yield from folder.glob(PARTIAL)
    for folder in paths.DATA, paths.METRICS, paths.PLOTS:
        yield from (root / folder).rglob(PARTIAL)


def _is_older(path: Path, seconds: int) -> bool:
    try:
        return time.time() - path.lstat().st_mtime > seconds
    except FileNotFoundError:
        return False


def _files(found: Iterable[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """The files at or under these paths. A symbolic link counts as a file, and is not followed."""
    for path in found:
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in inside if path.is_dir() and not path.is_symlink() else [path]:
            with suppress(FileNotFoundError):
                yield file, file.lstat()


def _disk_use(found: Iterable[Path]) -> tuple[int, int]:
    """The bytes that removing these paths frees, and the bytes that stay because their files have other hard links."""
    links = Counter((file.st_dev, file.st_ino, file.st_nlink, file.st_blocks * 512) for _, file in _files(found))
    freed = sum(size for (_, _, all_links, size), removed in links.items() if removed >= all_links)
    return freed, sum(size for *_, size in links) - freed


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
