"""The work store: finished units of work, kept outside DVC's outputs.

DVC deletes a stage's outputs before it runs the stage, so a stage of many models could neither resume nor reuse
any. Each unit is kept here instead, under a hash of all that decides it, and linked into ordinary outputs.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from glotlab.errors import InputError
from glotlab.pipeline import journal
from glotlab.pipeline.files import link, partial_name, read_json, refuse_newer, sha256, write

FORMAT = 1  # The version of a unit's folder.
KEYS_FORMAT = 2  # The version of the keys of models, which a checkpoint's format follows.
UPGRADE = "Run `glotlab upgrade`, which keeps all finished work"
MANIFEST = "manifest.json"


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

    DVC takes a read-only file on trust, and hashes any other again only when its time changes.
    """
    with suppress(OSError):
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        os.utime(file)


class WorkStore:
    def __init__(self, root: Path) -> None:
        self.home = root / ".work"
        self.folder = self.home / f"v{FORMAT}"
        self.downloads = self.home / "downloads"
        self.unfinished = self.home / "unfinished"
        self.journals = self.home / "journals"
        self.stamp = self.home / "format.json"
        self.secured = self.home / "secured"  # Names the last run of DVC that stored the pulled checkpoints.
        for folder in self.home.glob("v*"):
            if re.fullmatch("v[0-9]+", folder.name):
                refuse_newer(folder, int(folder.name[1:]), FORMAT)

    @property
    def is_of_older_keys(self) -> bool:
        """The first format had no stamp."""
        if not self.stamp.exists():
            return self.folder.exists() or self.unfinished.exists()
        refuse_newer(self.stamp, found := read_json(self.stamp)["format"], KEYS_FORMAT)
        return bool(found < KEYS_FORMAT)

    def require_current(self) -> None:
        """Call this before any unit is looked for, since one under an older key would be made again, or pruned."""
        if self.is_of_older_keys:
            raise InputError(f"the work store {self.home} is of an earlier release. {UPGRADE}")
        if not self.stamp.exists():
            self.mark()

    def mark(self, keys_format: int = KEYS_FORMAT) -> None:
        write(self.stamp, json.dumps({"format": keys_format}) + "\n", durable=True)

    def state_file(self, key: str) -> Path:
        """Where a model in training saves its state."""
        return self.unfinished / f"{key}.safetensors"

    def lock(self) -> FileLock:
        """This is held to add a unit, to remove one, and to record that a stage uses one."""
        self.home.mkdir(parents=True, exist_ok=True)
        return FileLock(self.home / "lock")

    def has(self, key: str) -> bool:
        """Whether the unit is there and whole. A damaged one counts as absent, and so gets made again.

        Asking is what tells `glotlab prune` that this stage uses the unit.
        """
        with self.lock():
            journal.claim(key)
        return self._is_whole(key)

    def put(self, key: str, files: Mapping[str, bytes], origin: Path | None = None, *, durable: bool = True) -> None:
        """The unit appears all at once. Of two writers the first wins, so a whole unit never changes under a reader.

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
                journal.claim(key)
                if not self._is_whole(key):
                    with suppress(FileNotFoundError):
                        unit.rename(old)
                    new.rename(unit)
        finally:
            for folder in new, old:
                shutil.rmtree(folder, ignore_errors=True)

    def complete(self, tasks: Mapping[str, Callable[[], Mapping[str, bytes]]], executor: Executor) -> int:
        """Run the tasks whose keys are absent, and keep each one's files as it ends. Returns how many ran.

        It is for tasks so quick that waiting for the disk would slow them down.
        """
        running = {executor.submit(task): key for key, task in tasks.items() if not self.has(key)}
        count = len(running)
        for future in as_completed(running):
            self.put(running.pop(future), future.result(), durable=False)
        return count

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

    def withdraw_if_altered(self, key: str) -> None:
        """Make a damaged unit count as absent. Only a unit that has changed since it was stored is hashed."""
        unit = self.folder / key
        with self.lock():
            with suppress(OSError):
                stored = (unit / MANIFEST).stat().st_mtime_ns
                if all((unit / name).stat().st_mtime_ns <= stored for name in self.manifest(key)):
                    return
            if not self._is_whole(key):
                (unit / MANIFEST).unlink(missing_ok=True)

    def _is_whole(self, key: str) -> bool:
        digests = self.manifest(key)
        damaged = [name for name, digest in digests.items() if sha256_or_none(self.folder / key / name) != digest]
        for name in damaged:
            force_rehash(self.folder / key / name)
        return bool(digests) and not damaged
