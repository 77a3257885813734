"""Check a stage's inputs against `dvc.lock` before it reads them, and get its earlier outputs from DVC's cache.

DVC does not hash a file that it has pulled, or that is read-only in its cache: it takes the hash from the file's name.
So a file that was damaged on the remote, or through one of its hard links, passes `dvc status` and would be analysed.

Importing DVC takes a second, so this module reads `dvc.lock` and the cache as files, in the layout that DVC documents:
https://dvc.org/doc/user-guide/project-structure/internal-files
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from glotlab.errors import InputError
from glotlab.pipeline import paths
from glotlab.pipeline.files import files_in, link, partial_name
from glotlab.pipeline.params import languages
from glotlab.pipeline.store import WorkStore, project_root

FOLDER = ".dir"  # The hash of a folder ends in this. In the cache it names a JSON list of the folder's files.


def verify_inputs(stage: str, arguments: Sequence[str]) -> None:
    """Refuse to go on if an output that this stage depends on differs from what `dvc.lock` records."""
    stages = _read_stages(Path("dvc.yaml").read_text("utf-8"))
    inputs = _dependencies(stages.get(stage.partition("@")[0], {}), arguments)

    def is_needed(path: Path) -> bool:
        return any(path.is_relative_to(other) or other.is_relative_to(path) for other in inputs)

    damaged = []
    for name, outputs in _locked_outputs().items():
        for output, md5 in outputs.items():
            if is_needed(output) and output.exists() and _is_current(name, stages):
                expected = {file: one for file, one in _file_hashes(output, md5).items() if is_needed(file)}
                damaged += [file for file, one in expected.items() if _reject_if_damaged(file, one)]
    if damaged:
        more = f" and {len(damaged) - 3:,} more" if len(damaged) > 3 else ""
        raise InputError(
            f"damaged or incomplete, by the hashes in dvc.lock: {', '.join(map(str, damaged[:3]))}{more}. "
            "Fetch again with `dvc pull --force`, or make again with `dvc repro`"
        )


@contextmanager
def earlier_outputs(*folders: Path) -> Iterator[Path]:
    """Yield a temporary folder that has these outputs as `dvc.lock` records them, under their own relative paths.

    DVC deletes a stage's outputs before it runs the stage, but its cache still has them. Files that the cache lacks,
    or that are damaged there, are left out.
    """
    root = partial_name(WorkStore(project_root()).unfinished / "outputs")
    locked = {output: md5 for outputs in _locked_outputs().values() for output, md5 in outputs.items()}
    try:
        for folder in locked.keys() & folders:
            for file, md5 in _file_hashes(folder, locked[folder]).items():
                if file != folder and (cached := _in_cache(md5)).exists() and _md5(cached) == md5:
                    link(cached, root / file)
        yield root
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _read_stages(text: str) -> dict[str, Any]:
    """The stages of dvc.yaml or dvc.lock, with every value as text."""
    return dict((yaml.load(text, yaml.CBaseLoader) or {}).get("stages") or {})


def _locked_outputs() -> dict[str, dict[Path, str]]:
    """The hash of each stage's outputs under data/. The others are in git, and not in DVC's cache."""
    return _outputs_in(lock.read_text("utf-8")) if (lock := Path("dvc.lock")).exists() else {}


@cache
def _outputs_in(lock: str) -> dict[str, dict[Path, str]]:
    # The dependencies and parameters are four fifths of the file, which every stage reads.
    lock = re.sub(r"^    (deps|params):\n(    [ -].*\n|\n)*", "", lock, flags=re.MULTILINE)
    return {
        name: {
            Path(output["path"]): output["md5"]
            for output in stage.get("outs", [])
            if "md5" in output and Path(output["path"]).is_relative_to(paths.DATA)
        }
        for name, stage in _read_stages(lock).items()
    }


def _is_current(locked_name: str, stages: dict[str, Any]) -> bool:
    """Whether dvc.yaml still has this stage. DVC never removes one from the lock, such as that of a former language."""
    name, _, item = locked_name.partition("@")
    if (stage := stages.get(name)) is None or bool(item) != ("foreach" in stage or "matrix" in stage):
        return False
    return stage.get("foreach") != "${languages}" or item in languages()


def _dependencies(stage: dict[str, Any], arguments: Sequence[str]) -> set[Path]:
    """A stage's dependencies in dvc.yaml, where a variable is taken to stand for any of the stage's arguments."""
    found = set()
    for dep in stage.get("do", stage).get("deps", []):
        names = [""]
        for number, piece in enumerate(re.split(r"\$\{.*?\}", str(dep))):
            names = [name + argument + piece for name in names for argument in (arguments if number else [""])]
        found |= set(map(Path, names))
    return found


def _file_hashes(output: Path, md5: str) -> dict[Path, str]:
    """The MD5 of each of an output's files. If the cache lacks a folder's list of files, the folder's own hash."""
    if md5.endswith(FOLDER):
        _drop_if_damaged(md5)
        with suppress(FileNotFoundError):
            return {output / entry["relpath"]: entry["md5"] for entry in json.loads(_in_cache(md5).read_bytes())}
    return {output: md5}


def _md5(path: Path) -> str:
    """The hash that DVC records for a file or a folder."""
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in files_in(path))
        listing = json.dumps([{"md5": _md5(path / name), "relpath": name} for name in names])
        return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + FOLDER
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _reject_if_damaged(file: Path, md5: str) -> bool:
    """Return whether the file is damaged, and if so make DVC see it. DVC would otherwise restore the same bytes."""
    if file.exists() and _md5(file) == md5:
        return False
    _drop_if_damaged(md5)
    with suppress(OSError):
        os.utime(file)  # DVC hashes a file again only when its modification time changes.
    return True


def _drop_if_damaged(md5: str) -> None:
    if (cached := _in_cache(md5)).exists() and _md5(cached) != md5.removesuffix(FOLDER):
        cached.unlink()


def _in_cache(md5: str) -> Path:
    return _cache_folder(project_root()) / "files" / "md5" / md5[:2] / md5[2:]


@cache
def _cache_folder(root: Path) -> Path:
    """DVC takes half a second to say where its cache is, so it is asked only if a configuration may have moved it."""
    configs = [file.read_text("utf-8", "replace") for file in root.glob(".dvc/config*")]
    if (root / ".dvc/cache/files").is_dir() and not any(re.search(r"\bdir\s*=", text) for text in configs):
        return root / ".dvc/cache"
    asked = subprocess.run([sys.executable, "-m", "dvc", "cache", "dir"], cwd=root, capture_output=True)
    return root / (os.fsdecode(asked.stdout.strip()) if asked.returncode == 0 else ".dvc/cache")
