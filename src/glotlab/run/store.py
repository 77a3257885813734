"""The work store: finished units of work, kept outside DVC's outputs.

DVC deletes a stage's outputs before it runs the stage, so a stage of many models could neither resume nor reuse
any. Each unit is kept here instead, under a hash of all that decides it, and linked into ordinary outputs.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, as_completed
from pathlib import Path

from glotlab.run.files import link, sha256, write, write_json

FORMAT = 1
MANIFEST = "manifest.json"


def project_root() -> Path:
    """The main repository, also for an experiment that runs in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def work_key(**parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class WorkStore:
    def __init__(self, root: Path) -> None:
        self.folder = root / ".work" / f"v{FORMAT}"
        self.downloads = root / ".work" / "downloads"

    def has(self, key: str) -> bool:
        """Whether the unit is there and whole. A damaged one counts as absent, and so gets made again."""
        try:
            return all(sha256(self.folder / key / name) == digest for name, digest in self._manifest(key).items())
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def put(self, key: str, files: Mapping[str, bytes]) -> None:
        """Each file is written atomically, and the manifest last: until then the unit does not count."""
        for name, content in files.items():
            write(self.folder / key / name, content)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        write_json(self.folder / key / MANIFEST, {"sha256": digests})

    def complete(self, tasks: Mapping[str, Callable[[], Mapping[str, bytes]]], executor: Executor) -> int:
        """Run the tasks whose keys are absent, and keep each one's files as it ends. Returns how many ran."""
        running = {executor.submit(task): key for key, task in tasks.items() if not self.has(key)}
        count = len(running)
        for future in as_completed(running):
            self.put(running.pop(future), future.result())
        return count

    def read(self, key: str, name: str) -> bytes:
        return (self.folder / key / name).read_bytes()

    def link(self, key: str, destination: Path) -> None:
        for name in self._manifest(key):
            link(self.folder / key / name, destination / name)

    def _manifest(self, key: str) -> dict[str, str]:
        return dict(json.loads((self.folder / key / MANIFEST).read_bytes())["sha256"])
