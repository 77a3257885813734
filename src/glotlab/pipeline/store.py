"""The work store: finished units of work, kept outside DVC's outputs.

DVC deletes a stage's outputs before it runs the stage, so a stage of many models could neither resume nor reuse
any. Each unit is kept here instead, under a hash of all that decides it, and linked into ordinary outputs.

A unit is a folder of files, with a manifest of their hashes. Each stage also leaves a list of the keys that it last
used, from which `glotlab prune` knows what to keep.
"""

import hashlib
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from glotlab.errors import InputError
from glotlab.pipeline.files import link, naming_file, partial_name, read_json, refuse_newer, sha256, write

FORMAT = 1  # The version of a unit's folder.
KEYS_FORMAT = 2  # The version of the keys of models, which a checkpoint's format follows.
UPGRADE = "Run `glotlab upgrade`, which keeps all finished work"
MANIFEST = "manifest.json"
SCORES, SCORED = "words.f64", "checkpoint.txt"  # The files of a unit that holds a model's scores.
FINISHED, UNFINISHED = ".txt", ".unfinished"  # The suffixes of the lists of keys.

_open_lists: list[Path] = []  # The last of these gets the keys that this process asks for.


def project_root() -> Path:
    """The main repository, also for an experiment that runs in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def work_key(**parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def sha256_or_none(file: Path) -> str | None:
    try:
        return sha256(file)
    except (OSError, InputError):
        return None


def force_rehash(file: Path) -> None:
    """Make DVC notice that a file is damaged, since it may be linked into DVC's cache.

    DVC never hashes a read-only file again, and any other only when its modification time changes.
    """
    with suppress(OSError):
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        os.utime(file)


class WorkStore:
    def __init__(self, root: Path) -> None:
        self.home = root / ".work"
        self.folder = self.home / f"v{FORMAT}"
        self.downloads = self.home / "downloads"
        self.compiled = self.home / "compiled"  # torch's cache of compiled graphs
        self.unfinished = self.home / "unfinished"
        self.used = self.home / "used"
        self.stamp = self.home / "format.json"
        for folder in self.home.glob("v*"):
            if re.fullmatch("v[0-9]+", folder.name):
                refuse_newer(folder, int(folder.name[1:]), FORMAT)

    @property
    def needs_upgrade(self) -> bool:
        """Whether the store needs `glotlab upgrade`. A store of format 1 has units and no stamp."""
        if not self.stamp.exists():
            return self.folder.exists() or self.unfinished.exists()
        refuse_newer(self.stamp, found := read_json(self.stamp)["format"], KEYS_FORMAT)
        return bool(found < KEYS_FORMAT)

    def require_current(self) -> None:
        """Refuse a store with older keys, whose units would otherwise be made again or pruned. Stamp a new one."""
        if self.needs_upgrade:
            raise InputError(f"the work store {self.home} is of an earlier release. {UPGRADE}")
        if not self.stamp.exists():
            self.write_format()

    def write_format(self, keys_format: int = KEYS_FORMAT) -> None:
        write(self.stamp, json.dumps({"format": keys_format}) + "\n", durable=True)

    def state_file(self, key: str) -> Path:
        """Where a model in training saves its state."""
        return self.unfinished / f"{key}.safetensors"

    def lock(self) -> AbstractContextManager[object]:
        """The lock that is held to add a unit, to remove one, and to record that a stage uses one."""
        self.home.mkdir(parents=True, exist_ok=True)
        return FileLock(self.home / "lock").acquire(poll_interval=0.002)  # The default wait outlasts fitting an n-gram.

    def has(self, key: str) -> bool:
        """Whether the unit is there and whole. A damaged one counts as absent, and so gets made again.

        The key is recorded as used by the running stage.
        """
        with self.lock():
            _record_use(key)
        return self.is_whole(key)

    def put(self, key: str, files: Mapping[str, bytes], origin: Path | None = None, *, durable: bool = True) -> None:
        """Add a unit atomically. If two processes write one unit the first wins, so a reader never sees it change.

        Files that are in the folder `origin` already are linked from there. A unit that is not `durable` is written
        without waiting for the disk. A power cut may then damage it, and `has` notices that.
        """
        unit = self.folder / key
        new, old = partial_name(unit), partial_name(unit)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        try:
            for name, content in files.items():
                if origin and sha256_or_none(origin / name) == digests[name]:
                    link((origin / name).resolve(), new / name)
                else:
                    write(new / name, content, durable=durable)
            write(new / MANIFEST, json.dumps({"format": FORMAT, "sha256": digests}, indent=2) + "\n", durable=durable)
            with self.lock():
                if not self.is_whole(key):
                    with suppress(FileNotFoundError):
                        unit.rename(old)
                    new.rename(unit)
        finally:
            for folder in new, old:
                shutil.rmtree(folder, ignore_errors=True)

    def compute_missing(self, tasks: Mapping[str, Callable[[], Mapping[str, bytes]]], executor: Executor) -> int:
        """Run the tasks whose keys are absent, and keep each one's files as it ends. Returns how many ran.

        The files are not flushed to disk, since these tasks are so quick that flushing would slow them down.
        """
        missing, running = [key for key in tasks if not self.has(key)], {}
        for key in missing:
            if (future := executor.submit(tasks[key])).done():  # The executor may run a task as it is submitted.
                self.put(key, future.result(), durable=False)
            else:
                running[future] = key
        for future in as_completed(running):
            self.put(running.pop(future), future.result(), durable=False)
        return len(missing)

    def read(self, key: str, name: str) -> bytes:
        return (self.folder / key / name).read_bytes()

    def link(self, key: str, destination: Path) -> None:
        if not (names := self.manifest(key)):
            raise InputError(f"{self.folder / key} was removed or damaged while this stage ran. Run it again")
        for name in names:
            link(self.folder / key / name, destination / name)

    def manifest(self, key: str) -> dict[str, str]:
        """Each file's SHA-256, or nothing if the unit is absent or its manifest damaged."""
        path = self.folder / key / MANIFEST
        try:
            content = json.loads(path.read_bytes())
            found = int(content["format"])
            digests = dict(content["sha256"]) if found == FORMAT else {}
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        refuse_newer(path, found, FORMAT)
        return digests

    def is_whole(self, key: str) -> bool:
        """Whether the unit's files match its manifest. Unlike `has`, this does not count as a use."""
        digests = self.manifest(key)
        damaged = [name for name, digest in digests.items() if sha256_or_none(self.folder / key / name) != digest]
        for name in damaged:
            force_rehash(self.folder / key / name)
        return bool(digests) and not damaged

    @contextmanager
    def recording(self, stage: str) -> Iterator[None]:
        """List the keys that are asked for in this block. `stage` has its arguments, such as `train en`.

        If the block succeeds, the list replaces the stage's earlier ones. If it fails or is killed, the list stays
        beside them as unfinished, so that the run can resume after a prune. A temporary experiment replaces no list,
        since its results are not those of the workspace.
        """
        name = re.sub(r"[./\\]", "_", stage)[:120]
        path = self.used / f"{name}.{uuid.uuid4().hex}{UNFINISHED}"
        self.used.mkdir(parents=True, exist_ok=True)
        _open_lists.append(path)
        try:
            with FileLock(path.with_suffix(".lock")):
                yield
        finally:
            _open_lists.pop()
            path.with_suffix(".lock").unlink(missing_ok=True)
        with self.lock():
            keys = listed_keys(path)
            if keys and project_root() == Path.cwd().resolve():
                path.replace(self.used / f"{name}{FINISHED}")
            for other in self.used.glob(f"*{UNFINISHED}"):
                if other == path or (other.name.startswith(f"{name}.") and _is_resumed(other, keys)):
                    other.unlink()

    def keep_for_now(self, name: str, keys: Iterable[str]) -> None:
        """Protect units from `glotlab prune` for 30 days, as an unfinished run would."""
        write(self.used / f"{name}{UNFINISHED}", "".join(f"{key}\n" for key in sorted(keys)))

    def is_busy(self) -> bool:
        """Whether a stage or a download is running. The system releases their locks however they end."""
        return any(map(is_held, self.home.glob("*/*.lock")))


def listed_keys(path: Path) -> set[str]:
    """The keys in one of a store's lists. A line that a kill cut short matches no unit, and so does no harm."""
    try:
        return set(path.read_text("ascii", "replace").split())
    except FileNotFoundError:
        return set()


def is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _is_resumed(unfinished: Path, keys: set[str]) -> bool:
    """Whether the run that wrote this list has ended, and `keys` has all that it used."""
    return listed_keys(unfinished) <= keys and not is_held(unfinished.with_suffix(".lock"))


def _record_use(key: str) -> None:
    for path in _open_lists[-1:]:
        with naming_file(path), path.open("a") as file:
            file.write(f"{key}\n")
