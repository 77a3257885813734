"""Remove from the work store what the study in the workspace does not use."""

import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from glotlab.errors import InputError
from glotlab.run.files import PARTIAL, sha256
from glotlab.run.journal import Journal, lock_of, read_journals
from glotlab.run.store import WorkStore

HOUR, DAY = 3600, 86400
LEFTOVER_AGE = HOUR  # a file is written in one go, so no writer is still at it
STATE_AGE = 7 * DAY
INTERRUPTED_AGE = 30 * DAY


@dataclass(frozen=True)
class Pruned:
    counts: dict[str, int]  # what was removed, by kind
    kept: int  # units
    freed: int  # bytes of disk
    shared: int  # bytes that stay in use under another name, as in DVC's cache


def prune(root: Path, *, downloads: bool = False, dry_run: bool = False) -> Pruned:
    store = WorkStore(root)
    if not store.home.is_dir():
        return Pruned({}, 0, 0, 0)
    with store.lock():  # a running stage waits here before it claims another unit
        journals = read_journals(store.journals)
        if downloads and (busy := [journal.stage for journal in journals if journal.running]):
            raise InputError(
                f"the stage `{busy[0]}` is running, and may need a download. Wait, or leave out --downloads"
            )
        workspace = _Workspace(root)
        wanted = list(_wanted(journals, workspace))
        keys = {key for journal in wanted for key in journal.keys}
        units = {path.name: store.manifest(path.name) for path in store.folder.glob("[!.]*")}
        kept = {key for key, digests in units.items() if key in keys or workspace.holds(store.folder / key, digests)}
        doomed = {
            "units": [store.folder / key for key in units if key not in kept],
            "unfinished models": [
                state
                for state in store.unfinished.glob("[!.]*.safetensors")
                if state.stem not in keys and _older(state, STATE_AGE)
            ],
            "half-written files": list(_leftovers(root, store)),
            "downloads": list(store.downloads.glob("*")) if downloads else [],
        }
        spent = [
            path for journal in journals if _is_spent(journal, wanted) for path in (journal.path, lock_of(journal.path))
        ]
        everything = [*(path for paths in doomed.values() for path in paths), *spent]
        freed, shared = _disk_use(everything)
        if not dry_run:
            for path in everything:
                _remove(path)
    return Pruned({kind: len(paths) for kind, paths in doomed.items() if paths}, len(kept), freed, shared)


class _Workspace:
    """The files under data/, each hashed at most once."""

    def __init__(self, root: Path) -> None:
        self.root, self.digest = root, cache(_digest)
        self.by_size: dict[int, list[Path]] = defaultdict(list)
        for path, status in _files([root / "data"], follow=True):
            self.by_size[status.st_size].append(path)

    def has_outputs(self, journal: Journal) -> bool:
        outputs = journal.outputs
        return outputs is not None and all(self.digest(self.root / name) == x for name, x in outputs.items())

    def holds(self, unit: Path, digests: dict[str, str]) -> bool:
        """Whether all of the unit's files are outputs, as with a pulled checkpoint, which no stage has claimed."""
        try:
            sizes = {digest: (unit / name).stat().st_size for name, digest in digests.items()}
        except OSError:
            return False
        return bool(sizes) and all(digest in map(self.digest, self.by_size[size]) for digest, size in sizes.items())


def _wanted(journals: Sequence[Journal], workspace: _Workspace) -> Iterator[Journal]:
    """Of each stage: runs in progress, the last run whose results are in the workspace, and runs that broke off."""
    stages = defaultdict(list)
    for journal in reversed(journals):
        stages[journal.stage].append(journal)
    for runs in stages.values():
        broken = [run for run in runs if run.running or _may_resume(run, runs)]
        yield from broken
        if current := next(filter(workspace.has_outputs, runs), None):
            yield current
        elif broken:  # DVC deleted the outputs, and the stage may not have got to claiming all that it will reuse
            yield from [run for run in runs if run.outputs is not None][:1]


def _may_resume(run: Journal, runs: Sequence[Journal]) -> bool:
    if run.outputs is not None or time.time() - run.time > INTERRUPTED_AGE:
        return False
    return not any(later.outputs is not None and later.time > run.time and later.keys >= run.keys for later in runs)


def _is_spent(journal: Journal, wanted: Sequence[Journal]) -> bool:
    """A journal outlives its units for a while, since some of them may be kept for another's sake."""
    return journal not in wanted and (journal.outputs is None or time.time() - journal.time > INTERRUPTED_AGE)


def _leftovers(root: Path, store: WorkStore) -> Iterator[Path]:
    found = [path for folder in (store.folder, store.unfinished) for path in folder.glob(PARTIAL)]
    found += [path for name in ("data", "metrics", "plots") for path in (root / name).rglob(PARTIAL)]
    return (path for path in found if _older(path, LEFTOVER_AGE))


def _older(path: Path, age: int) -> bool:
    try:
        return time.time() - path.lstat().st_mtime > age
    except FileNotFoundError:
        return False


def _digest(path: Path) -> str | None:
    try:
        return sha256(path)
    except (OSError, InputError):
        return None


def _files(paths: Iterable[Path], *, follow: bool = False) -> Iterator[tuple[Path, os.stat_result]]:
    """A running stage may delete outputs meanwhile."""
    for path in paths:
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in inside if path.is_dir() and (follow or not path.is_symlink()) else [path]:
            with suppress(FileNotFoundError):
                yield file, file.stat(follow_symlinks=follow)


def _disk_use(paths: Iterable[Path]) -> tuple[int, int]:
    """A file's blocks come free only with the last of its hard links."""
    found = [status for _, status in _files(paths)]
    links = Counter((status.st_dev, status.st_ino) for status in found)
    sizes = Counter[bool]()
    for inode, status in {(status.st_dev, status.st_ino): status for status in found}.items():
        sizes[links[inode] >= status.st_nlink] += status.st_blocks * 512
    return sizes[True], sizes[False]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
