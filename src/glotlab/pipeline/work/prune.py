"""Remove from the work store what the study in the workspace does not use."""

import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import PARTIAL
from glotlab.pipeline.work.journal import Journal, lock_of, read_journals
from glotlab.pipeline.work.store import WorkStore, digest_of, distrust

KEPT_DOWNLOAD = "wikipedia"  # a random sample, which cannot be fetched again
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


def prune(root: Path, languages: Sequence[str], *, downloads: bool = False, dry_run: bool = False) -> Pruned:
    store = WorkStore(root)
    if not store.home.is_dir():
        return Pruned({}, 0, 0, 0)
    hashes = _Hashes()
    # A first pass does the hashing, while no stage has to wait.
    _sort_units(store, _Workspace(root, languages, hashes), read_journals(store.journals))
    with store.lock():  # a running stage waits here before it claims another unit
        journals = read_journals(store.journals)
        if downloads and (busy := [journal.stage for journal in journals if journal.running]):
            raise InputError(f"the stage `{busy[0]}` is running, and may need a download. Leave out --downloads")
        wanted, kept, unused, damaged = _sort_units(store, _Workspace(root, languages, hashes), journals)
        keys = {key for journal in wanted for key in journal.keys}
        states = store.unfinished.glob("[!.]*.safetensors")
        doomed = {
            "unused units": unused,
            "damaged units": damaged,
            "unfinished models": [state for state in states if state.stem not in keys and _older(state, STATE_AGE)],
            "half-written files": list(_leftovers(root, store)),
            "downloads": [path for path in store.downloads.glob("*") if downloads and path.name != KEPT_DOWNLOAD],
        }
        spent = [journal.path for journal in journals if _is_spent(journal, wanted)]
        everything = [*chain(*doomed.values()), *spent, *map(lock_of, spent)]
        freed, shared = _disk_use(everything)
        if not dry_run:
            for file, _ in _files(damaged):
                distrust(file)
            for path in everything:
                _remove(path)
    return Pruned({kind: len(paths) for kind, paths in doomed.items() if paths}, kept, freed, shared)


class _Hashes:
    """Each file is read once, whatever its links, unless it changes."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, ...], str | None] = {}

    def __call__(self, file: Path) -> str | None:
        try:
            status = file.stat()
        except OSError:
            return None
        if (identity := (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)) not in self.known:
            self.known[identity] = digest_of(file)
        return self.known[identity]


class _Workspace:
    """The study's languages, and the files under data/."""

    def __init__(self, root: Path, languages: Sequence[str], hashes: _Hashes) -> None:
        self.root, self.languages, self.hashes = root, languages, hashes
        self.by_size: dict[int, list[Path]] = defaultdict(list)
        for path, status in _files([root / "data"], follow=True):
            self.by_size[status.st_size].append(path)
        self.hashes_of_size = cache(lambda size: set(map(hashes, self.by_size[size])))

    def has_stage(self, stage: str) -> bool:
        return stage.partition(" ")[2] in ("", *self.languages)

    def has_outputs(self, journal: Journal) -> bool:
        outputs = journal.outputs
        return outputs is not None and all(self.hashes(self.root / name) == x for name, x in outputs.items())

    def holds(self, unit: Path, digests: dict[str, str]) -> bool:
        """Whether all of the unit's files are outputs, as with a pulled checkpoint, which no stage has claimed."""
        sizes = {file.name: status.st_size for file, status in _files([unit])}
        return all(x in self.hashes_of_size(sizes.get(name)) for name, x in digests.items())


def _sort_units(
    store: WorkStore, workspace: _Workspace, journals: Sequence[Journal]
) -> tuple[list[Journal], int, list[Path], list[Path]]:
    """The journals that count, how many units stay, the unused ones and the damaged ones."""
    wanted = list(_wanted(journals, workspace))
    keys = {key for journal in wanted for key in journal.keys}
    kept, unused, damaged = 0, [], []
    for unit in store.folder.glob("[!.]*"):
        digests = store.manifest(unit.name)
        if not digests or any(workspace.hashes(unit / name) != digest for name, digest in digests.items()):
            damaged.append(unit)
        elif unit.name in keys or workspace.holds(unit, digests):
            kept += 1
        else:
            unused.append(unit)
    return wanted, kept, unused, damaged


def _wanted(journals: Sequence[Journal], workspace: _Workspace) -> Iterator[Journal]:
    """Of each stage: runs in progress, the last run whose results are in the workspace, and runs that broke off."""
    stages = defaultdict(list)
    for journal in reversed(journals):
        stages[journal.stage].append(journal)
    for stage, runs in stages.items():
        yield from (run for run in runs if run.running or _may_resume(run, runs))
        if current := next(filter(workspace.has_outputs, runs), None):
            yield current
        elif workspace.has_stage(stage):  # its outputs were deleted, as DVC does before a run, and are still wanted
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
