"""Lay out a study: a git and DVC repository with its own copy of the code, which no upgrade changes."""

import os
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from glotlab.errors import InputError
from glotlab.pipeline.files import write
from glotlab.pipeline.layout import study_files


def create_study(folder: Path) -> bool:
    """Returns whether git made the first commit. A failure leaves the folder as it was."""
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
        for command in ["init"], ["add", "--force", "."]:  # forced, or the user's own ignore rules could drop data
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
    elsewhere = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"  # as in a hook of another repository
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    return subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, text=True, errors="replace")
