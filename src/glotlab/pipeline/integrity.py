"""Check a stage's inputs against `dvc.lock` before it reads them, and get deleted outputs back from DVC's cache.

DVC trusts whatever it pulled, and whatever is read-only in its cache: it takes the hash from the file's name. So a
file that was damaged on the remote, or through one of its hard links, passes `dvc status` and would be analysed.

Loading DVC takes a second. The usual case is therefore settled from `dvc.lock` alone, and DVC is asked only about an
output whose hash differs.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from glotlab.errors import InputError
from glotlab.pipeline.files import link

# ruamel.yaml takes a second over dvc.lock. This loader reads every value as text, so `no` stays Norwegian.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def verify_inputs(stage: str, arguments: Sequence[str]) -> None:
    """Refuse to go on if an output that this stage depends on differs from what `dvc.lock` records."""
    locked = _stages_in("dvc.lock")
    inputs = _dependencies(stage, arguments, locked)
    suspects = [
        path
        for path, md5 in _output_hashes(locked).items()
        if any(path.is_relative_to(other) or other.is_relative_to(path) for other in inputs)
        and path.exists()
        and _md5(path) != md5
    ]
    if damaged := [file for output in _cached_outputs(suspects) for file in _reject_damaged_files(output)]:
        more = f" and {len(damaged) - 3:,} more" if len(damaged) > 3 else ""
        raise InputError(
            f"damaged or incomplete, by the hashes in dvc.lock: {', '.join(map(str, damaged[:3]))}{more}. "
            "Fetch again with `dvc pull --force`, or make again with `dvc repro`"
        )


@contextmanager
def restored(folder: Path) -> Iterator[None]:
    """Put back for a while an output that DVC has just deleted, with as many of its files as the cache has."""
    if folder.exists() or folder not in _output_hashes(_stages_in("dvc.lock")):
        yield
        return
    try:
        for output in _cached_outputs([folder]):
            for file, md5 in _file_hashes(output).items():
                if (cached := Path(output.cache.oid_to_path(md5))).exists():
                    link(cached, file)
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _stages_in(name: str) -> dict[str, Any]:
    return dict(yaml.load(Path(name).read_bytes(), LOADER)["stages"]) if Path(name).exists() else {}


def _output_hashes(locked: dict[str, Any]) -> dict[Path, str | None]:
    return {Path(out["path"]): out.get("md5") for stage in locked.values() for out in stage.get("outs", [])}


def _dependencies(stage: str, arguments: Sequence[str], locked: dict[str, Any]) -> set[Path]:
    """The lock has them resolved, but only once the stage has run.

    So those in `dvc.yaml` count as well, where a variable is taken to stand for any of the stage's arguments.
    """
    found = {dep["path"] for dep in locked.get(stage, {}).get("deps", [])}
    written = _stages_in("dvc.yaml").get(stage.partition("@")[0], {})
    for dep in written.get("do", written).get("deps", []):
        pieces = re.split(r"\$\{.*?\}", str(dep))
        found |= {dep} if len(pieces) == 1 else {argument.join(pieces) for argument in arguments}
    return set(map(Path, found))


def _md5(path: Path) -> str:
    """The hash that DVC records. A folder's is that of the list of its files."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        names = sorted(file.relative_to(path).as_posix() for file in files)
        listing = json.dumps([{"md5": _md5(path / name), "relpath": name} for name in names])
        return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _cached_outputs(paths: Collection[Path]) -> Iterator[Any]:
    """DVC's objects for these outputs, except those of stages that are gone and those that it does not cache."""
    if not paths:
        return
    from dvc.repo import Repo

    with Repo() as repo:
        for output in repo.index.outs:
            if output.use_cache and output.hash_info and Path(os.path.relpath(output.fs_path)) in paths:
                yield output


def _file_hashes(output: Any) -> dict[Path, str]:
    """The MD5 of each of the output's files. If the cache has lost a folder's list of files, that of the folder."""
    path, md5 = Path(os.path.relpath(output.fs_path)), output.hash_info.value
    if output.is_dir_checksum:
        _drop_if_damaged(output.cache, md5)
        if listing := output.get_obj():
            return {path.joinpath(*parts): hash_info.value for parts, _, hash_info in listing}
    return {path: md5}


def _reject_damaged_files(output: Any) -> list[Path]:
    """Find the output's bad files, and make DVC see them. It would otherwise restore the same bytes for ever."""
    damaged = {file: md5 for file, md5 in _file_hashes(output).items() if not file.exists() or _md5(file) != md5}
    for file, md5 in damaged.items():
        _drop_if_damaged(output.cache, md5)
        with suppress(OSError):
            os.utime(file)  # DVC hashes a file again only when its time changes.
    return list(damaged)


def _drop_if_damaged(cache: Any, md5: str) -> None:
    if (cached := Path(cache.oid_to_path(md5))).exists() and _md5(cached) != md5.removesuffix(".dir"):
        cache.delete(md5)
