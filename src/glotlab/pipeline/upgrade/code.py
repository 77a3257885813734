"""Replace a study's copy of glotlab with the installed one, and keep the user's edits to it.

A file is known by its git blob id. That tells whether it is as a release had it, and finds that release's version of an
edited file in the study's own history, which is what a three-way merge needs.
"""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import read_json, write
from glotlab.pipeline.new_study import FILE_LIST, ONLY_IN_FORMAT_1, PACKAGE, blob_id, file_list, git, release_files
from glotlab.pipeline.params import RESOURCES

RELEASED = RESOURCES / "upgrade/released-files.json"  # The file lists of the releases whose studies have none.
BACKUP = Path("upgrade-backup")
REPLACE = "--replace-edited"
LISTED = 20


@dataclass
class CodeChanges:
    """What the upgrade will do to each file."""

    base: Mapping[str, str]  # The blob ids of the release that the study has, by file.
    release: Mapping[Path, bytes]  # The files of the installed one.
    written: dict[Path, bytes] = field(default_factory=dict)
    removed: list[Path] = field(default_factory=list)
    merged: list[Path] = field(default_factory=list)  # These are among the written, with the user's edits in them.
    conflicts: list[Path] = field(default_factory=list)  # These are among the written or removed, and lose their edits.


def plan_code(*, replace_edited: bool) -> CodeChanges | None:
    """Work out the changes, without making any. Returns None in the clone from which glotlab is installed."""
    if PACKAGE.samefile("src/glotlab"):
        return None
    is_clone = not Path("src/LICENSE").exists() and Path("setup.py").exists()
    releases: list[dict[str, str]] = list(read_json(RELEASED).values())
    id_of = cache(_id_of)
    base = _own_list() or max(releases, key=lambda ids: sum(id_of(Path(name)) == one for name, one in ids.items()))
    changes = CodeChanges(base, release_files(clone=is_clone))
    left_over = {name for ids in releases for name, one in ids.items() if id_of(Path(name)) == one}
    # A study's own README and Makefile are the user's, even though a clone has such files too.
    obsolete = set(map(Path, {*base, *left_over})) - {*changes.release, *release_files(clone=not is_clone)}
    for path in sorted({*changes.release, *obsolete}):
        new, found, old = changes.release.get(path), id_of(path), base.get(path.as_posix())
        if found == (None if new is None else blob_id(new)):
            continue
        if found and found not in (ids.get(path.as_posix()) for ids in [base, *releases]):  # The user has edited it.
            if new is not None and blob_id(new) == old:
                continue
            if new is not None and old and (merged := _merge(path, old, new)) is not None:
                changes.merged.append(path)
                new = merged
            else:
                changes.conflicts.append(path)
        if new is None:
            changes.removed.append(path)
        else:
            changes.written[path] = new
    if changes.conflicts and not replace_edited:
        names = "".join(f"\n  {path}" for path in changes.conflicts[:LISTED])
        if len(changes.conflicts) > LISTED:
            names += "\n  …"
        raise InputError(
            "nothing was changed, because your edits to these files cannot be merged with the new release. Undo them, "
            f"or give {REPLACE}, which first copies your versions into {BACKUP}/{names}"
        )
    return changes


def apply_code(changes: CodeChanges) -> None:
    """Write the changes. src/files.json is updated last, so that an interrupted upgrade can work out what is left."""
    if not _own_list():
        write(FILE_LIST, json.dumps({"files": changes.base}, indent=1) + "\n")
    for path in changes.conflicts:
        write(BACKUP / f"{path}.{_id_of(path)}", path.read_bytes(), durable=True)
    for path, content in changes.written.items():
        write(path, content)
    for path in changes.removed:
        path.unlink()
    _remove_empty_packages()

    # A temporary experiment sees only what git tracks, so the new files are staged. The user's edits are not.
    staged = [path for path, content in changes.release.items() if _id_of(path) == blob_id(content)]
    staged += [path for path in {*map(Path, changes.base), *changes.removed} if not path.exists()]
    if (done := git(Path(), "update-index", "--add", "--remove", "--", *map(str, staged))).returncode:
        raise InputError(f"git could not stage the new code: {done.stderr.decode(errors='replace').strip()}")
    write(FILE_LIST, file_list(changes.release))
    git(Path(), "update-index", "--add", "--", str(FILE_LIST))


def _own_list() -> dict[str, str]:
    """The blob ids in the study's src/files.json, or none if it has no such list that can be trusted."""
    if not FILE_LIST.exists():
        return {}
    listed, installed = read_json(FILE_LIST), version("glotlab")
    if _numbers(theirs := listed.get("version", "0")) > _numbers(installed):
        raise InputError(f"the study has glotlab {theirs}, which is newer than the installed {installed}. Install that")
    # `dvc exp apply` can bring back code of format 1, and leave the list of a later release.
    return {} if ONLY_IN_FORMAT_1.exists() and "version" in listed else dict(listed["files"])


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdecimal()]


def _id_of(path: Path) -> str | None:
    return blob_id(path.read_bytes()) if path.is_file() else None


def _merge(path: Path, old_id: str, new: bytes) -> bytes | None:
    """The new release's file with the user's edits, or None if they conflict or git lacks the old release's file."""
    if (old := git(Path(), "cat-file", "blob", old_id)).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        write(base := Path(folder, "old"), old.stdout)
        write(other := Path(folder, "new"), new)
        merged = git(Path(), "merge-file", "--stdout", str(path), str(base), str(other))
    return None if merged.returncode else merged.stdout


def _remove_empty_packages() -> None:
    """A folder with nothing left in it but byte-code would still be imported, as a namespace package."""
    for folder in sorted((path for path in Path("src/glotlab").rglob("*") if path.is_dir()), reverse=True):
        if folder.name == "__pycache__" and not any(folder.parent.glob("*.py")):
            shutil.rmtree(folder)
        with suppress(OSError):  # It is not empty.
            folder.rmdir()
