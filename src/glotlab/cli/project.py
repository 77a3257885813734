"""`glotlab init` and `glotlab prune`."""

import shlex
from pathlib import Path

from rich.filesize import decimal

from glotlab.cli.lines import print_note
from glotlab.errors import InputError
from glotlab.pipeline.new_study import create_study, is_study
from glotlab.pipeline.params import languages
from glotlab.pipeline.work.prune import prune


def print_init(folder: Path) -> None:
    if not create_study(folder):
        print_note(
            "git made no first commit, which `dvc exp run` needs. "
            "Set its user.name and user.email, then run `git commit` in the study"
        )
    print("The study is ready, with its settings in params.yaml. Run it, and then open plots/report.html:")
    print(f"  cd {shlex.quote(str(folder))} && dvc repro")


def print_pruned(*, downloads: bool, dry_run: bool) -> None:
    if not is_study(Path()):
        raise InputError("there is no study here. Run this in the project's folder")
    pruned = prune(Path(), languages(), downloads=downloads, dry_run=dry_run)
    remove, keep, free = ("Would remove", "Would keep", "Would free") if dry_run else ("Removed", "Kept", "Freed")
    for kind, count in pruned.counts.items():
        print(f"{remove} {kind}: {count:,}")
    print(f"{keep} units: {pruned.kept:,}")
    print(f"{free}: {decimal(pruned.freed)}")
    if pruned.shared:
        print(f"Another {decimal(pruned.shared)} stays on disk, linked from data/ or DVC's cache. See `dvc gc`.")
