"""Lay out a study: a git and DVC repository with its own copy of the code, which only `glotlab upgrade` changes.

This repository is itself a study, and setup.py copies its files into the wheel. It imports this module to list them,
so nothing here may import more than the standard library.
"""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import write

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATE = "template"  # In an installed package, this folder holds the files that the patterns match.
STUDY_PATTERNS = (
    *("dvc.yaml", "stages/*.py", "data/README.md", "custom/README.md", "plots/templates/*.json"),
    *(".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore"),
    *("docs/*.md", "docs/*.png", "CHANGELOG.md", "CREDITS.md", "LICENSE"),
)
# A clone also has these, with which it installs itself.
CLONE_PATTERNS = (
    *("pyproject.toml", "setup.py", "constraints.txt", "Makefile", "src/glotlab_mlflow.py"),
    *("README.md", "CITATION.cff"),
)
# The clone that glotlab is installed from may be someone's study, with their remote in .dvc/config and their contact in
# params.yaml. So a new study gets this configuration, and its params.yaml from the defaults.
DVC_CONFIG = '[core]\n    analytics = false\n    check_update = false\n[cache]\n    type = "hardlink,copy"\n'
STUDY_DEFAULTS = Path("src/glotlab/resources/defaults.yaml")
ONLY_IN_FORMAT_1 = Path("src/glotlab/resources/presets/sample.yaml")  # A study that has it has the code of format 1.
FILE_LIST = Path("src/files.json")  # It lets `glotlab upgrade` tell the user's edits from the release's own files.


def template_files(root: Path, patterns: Sequence[str] = STUDY_PATTERNS + CLONE_PATTERNS) -> list[Path]:
    """List the files that are not the library's, relative to `root`."""
    found = {pattern: sorted(root.glob(pattern)) for pattern in patterns}
    if missing := [pattern for pattern, paths in found.items() if not paths]:
        raise FileNotFoundError(f"{root} lacks {missing[0]}. Install glotlab again")
    # Only the pages that the README links to are copied, since any other may be a private note.
    readme = (root / "README.md").read_text("utf-8")
    names = (path.relative_to(root) for paths in found.values() for path in paths)
    return [name for name in names if not name.match("docs/*.md") or f"({name.as_posix()})" in readme]


def release_files(*, clone: bool = False) -> dict[Path, bytes]:
    """The content of each file that this release puts into a study or a clone, apart from params.yaml."""
    root = PACKAGE / TEMPLATE if (PACKAGE / TEMPLATE).is_dir() else PACKAGE.parents[1]
    files = {name: (root / name).read_bytes() for name in template_files(root, STUDY_PATTERNS + CLONE_PATTERNS * clone)}
    if not clone:
        files[Path("src/LICENSE")] = files.pop(Path("LICENSE"))  # It covers the library, and not the user's work.
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE)
        if path.is_file() and name.parts[0] != TEMPLATE and "__pycache__" not in name.parts:
            files["src/glotlab" / name] = path.read_bytes()
    return files | {Path(".dvc/config"): DVC_CONFIG.encode()}


def study_files() -> dict[Path, bytes]:
    """The content of each file of a new study."""
    files = release_files()
    params, _, _ = files[STUDY_DEFAULTS].partition(b"\n---\n")
    return files | {Path("params.yaml"): params + b"\n", FILE_LIST: file_list(files)}


def file_list(files: Mapping[Path, bytes]) -> bytes:
    from importlib.metadata import version  # Every command imports this module, and few need this.

    ids = {name.as_posix(): blob_id(content) for name, content in sorted(files.items())}
    return (json.dumps({"version": version("glotlab"), "files": ids}, indent=1) + "\n").encode()


def blob_id(content: bytes) -> str:
    """The start of the name that git gives to a file with this content."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()[:16]


def is_study(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("dvc.yaml", "stages/__main__.py", "src/glotlab/__init__.py"))


def create_study(folder: Path) -> bool:
    """Returns whether git made the first commit. A failure leaves the folder as it was."""
    from importlib.metadata import version

    if existed := os.path.lexists(folder):
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name a new or empty one")
        if entry := min(folder.iterdir(), default=None):
            raise InputError(f"{folder} is not empty: it holds {entry.name}. Name a new or empty folder")
    if not shutil.which("git"):
        raise InputError("git is not installed, and DVC needs it. Install it, and run this again")
    files = study_files()
    folder.mkdir(parents=True, exist_ok=existed)
    try:
        for name, content in files.items():
            write(folder / name, content)
        for command in ["init"], ["add", "--force", "."]:  # The user's own ignore rules could otherwise drop data.
            if (done := git(folder, *command)).returncode:
                raise InputError(
                    f"`git {command[0]}` failed in {folder}: {' '.join(done.stderr.decode(errors='replace').split())}"
                )
    except BaseException:
        for top in {".git", *(name.parts[0] for name in files)}:
            shutil.rmtree(folder / top, ignore_errors=True)
            (folder / top).unlink(missing_ok=True)
        if not existed:
            folder.rmdir()
        raise
    return not git(folder, "commit", "--message", f"Start a study with glotlab {version('glotlab')}").returncode


def git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    elsewhere = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"  # A hook of another repository has these set.
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    return subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True)
