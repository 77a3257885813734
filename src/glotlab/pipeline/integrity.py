"""Check a stage's inputs against `dvc.lock` before it reads them.

DVC trusts whatever it pulled, and whatever is read-only in its cache: it takes the hash from the file's name. So a
file that was damaged on the remote, or through one of its hard links, passes `dvc status` and would be analysed.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from glotlab.errors import InputError

# ruamel.yaml takes a second over dvc.lock. This loader reads every value as text, so `no` stays Norwegian.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def verify_inputs() -> None:
    """Of the stage that DVC is running. A stage started by hand has no lock to answer to."""
    running, lock = os.environ.get("DVC_STAGE", "").rpartition(":")[2], Path("dvc.lock")
    if running in ("", "check") or not lock.exists():  # `check` reads no output, and the parameters may be wrong
        return
    stages = {name: (deps, outs) for name, deps, outs in _stages()}
    deps = stages[running][0] if running in stages else []
    damaged = []
    for name, entry in _read(lock)["stages"].items():
        for out in entry.get("outs", []) if name in stages else []:  # the lock keeps stages that are gone
            path = Path(out["path"])
            read = any(path.is_relative_to(dep) or dep.is_relative_to(path) for dep in deps)
            if read and path in stages[name][1] and path.exists() and _hash(path) != out["md5"]:
                damaged += _distrust(path, out["md5"])
    if damaged:
        more = f" and {len(damaged) - 3:,} more" if len(damaged) > 3 else ""
        raise InputError(
            f"damaged or incomplete, by the hashes in dvc.lock: {', '.join(map(str, damaged[:3]))}{more}. "
            "Fetch again with `dvc pull --force`, or make again with `dvc repro`"
        )


def _read(path: str | Path) -> Any:
    return yaml.load(Path(path).read_bytes(), LOADER)


def _stages() -> Iterator[tuple[str, list[Path], list[Path]]]:
    """Each stage's name, dependencies and outputs."""
    params = _read("params.yaml")
    for name, stage in _read("dvc.yaml")["stages"].items():
        if not str(stage.get("do", stage).get("cmd")).startswith("python -m stages "):
            continue  # one of the user's own, which may be written in any of DVC's ways
        if "foreach" in stage:
            for item in reduce(getitem, stage["foreach"].strip("${}").split("."), params):
                yield f"{name}@{item}", _paths(stage["do"], "deps", item), _paths(stage["do"], "outs", item)
        else:
            yield name, _paths(stage, "deps"), _paths(stage, "outs")


def _paths(stage: dict[str, list[object]], kind: str, item: str = "") -> list[Path]:
    """An output with options is not cached, and so never pulled."""
    plain = (path for path in stage.get(kind, []) if isinstance(path, str))
    return [Path(path.replace("${item}", item).replace("${key}", item)) for path in plain]


def _hash(path: Path) -> str:
    """As DVC computes it. A folder's is that of the list of its files."""
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        listing = json.dumps([{"md5": _hash(path / name), "relpath": name} for name in names])
        return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _distrust(output: Path, md5: str) -> list[Path]:
    """Find the output's bad files, and make DVC see them: it would restore the same bytes from its cache for ever."""
    asked = subprocess.run([sys.executable, "-m", "dvc", "cache", "dir"], capture_output=True, text=True, check=True)
    cache = Path(asked.stdout.strip(), "files/md5")

    def sound_copy(md5: str) -> Path | None:
        cached = cache / md5[:2] / md5[2:]
        if cached.exists() and _hash(cached) == md5.removesuffix(".dir"):
            return cached
        cached.unlink(missing_ok=True)
        return None

    expected = {output: md5}
    if md5.endswith(".dir") and (listing := sound_copy(md5)):
        expected = {output / file["relpath"]: file["md5"] for file in json.loads(listing.read_bytes())}
    bad = [path for path, md5 in expected.items() if not path.exists() or _hash(path) != md5]
    for path in bad:
        sound_copy(expected[path])
        with suppress(OSError):
            os.utime(path)  # DVC hashes a file again only when its time changes
    return bad
