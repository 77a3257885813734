"""Lay out a study: a git and DVC repository with its own copy of the code, which no upgrade changes.

This repository is itself a study, and setup.py copies its files into the wheel. It imports this module to list them,
so nothing here may import more than the standard library.
"""

import os
import shutil
import subprocess
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import write

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATE = "template"  # In an installed package, this folder holds the files that `PATTERNS` match.
PATTERNS = (
    *("dvc.yaml", "params.yaml", "stages/*.py", "data/README.md", "custom/README.md", "plots/templates/*.json"),
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore"),
    *("docs/*.md", "docs/*.png", "CREDITS.md", "LICENSE"),
)


def template_files(root: Path) -> list[Path]:
    """List all of a study's files but the library, relative to `root`."""
    found = {pattern: sorted(root.glob(pattern)) for pattern in PATTERNS}
    if missing := [pattern for pattern, paths in found.items() if not paths]:
        raise FileNotFoundError(f"{root} lacks {missing[0]}. Install glotlab again")
    return [path.relative_to(root) for paths in found.values() for path in paths]


def study_files() -> dict[Path, Path]:
    """Map each file of a new study to the file that it is copied from."""
    root = PACKAGE / TEMPLATE if (PACKAGE / TEMPLATE).is_dir() else PACKAGE.parents[1]
    files = {name: root / name for name in template_files(root)}
    files[Path("src/LICENSE")] = files.pop(Path("LICENSE"))  # It covers the library, and not the user's work.
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE)
        if path.is_file() and name.parts[0] != TEMPLATE and "__pycache__" not in name.parts:
            files["src/glotlab" / name] = path
    return files


def is_study(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("dvc.yaml", "stages/__main__.py", "src/glotlab/__init__.py"))


def create_study(folder: Path) -> bool:
    """Returns whether git made the first commit. A failure leaves the folder as it was."""
    from importlib.metadata import version  # Every command imports this module, and only `init` needs this.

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
        for name, source in files.items():
            write(folder / name, source.read_bytes())
        for command in ["init"], ["add", "--force", "."]:  # The user's own ignore rules could otherwise drop data.
            if (done := _git(folder, *command)).returncode:
                raise InputError(f"`git {command[0]}` failed in {folder}: {' '.join(done.stderr.split())}")
    except BaseException:
        for top in {".git", *(name.parts[0] for name in files)}:
            shutil.rmtree(folder / top, ignore_errors=True)
            (folder / top).unlink(missing_ok=True)
        if not existed:
            folder.rmdir()
        raise
    return not _git(folder, "commit", "--message", f"Start a study with glotlab {version('glotlab')}").returncode


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    elsewhere = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"  # A hook of another repository has these set.
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    return subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, text=True, errors="replace")
