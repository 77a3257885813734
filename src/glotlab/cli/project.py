"""`glotlab init`, `glotlab upgrade` and `glotlab prune`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from rich.filesize import decimal

from glotlab.cli.lines import print_note, say
from glotlab.errors import InputError
from glotlab.pipeline.new_study import create_study, is_study
from glotlab.pipeline.params import languages
from glotlab.pipeline.prune import prune

if TYPE_CHECKING:
    from glotlab.pipeline.upgrade.study import Upgraded


def print_init(folder: Path) -> None:
    if not create_study(folder):
        print_note(
            "git made no first commit, which `dvc exp run` needs. "
            "Set its user.name and user.email, then run `git commit` in the study"
        )
    print("The study is ready, with its settings in params.yaml. Run it, and then open plots/report.html:")
    print(f"  cd {shlex.quote(str(folder))} && dvc repro")


def print_upgraded(done: "Upgraded") -> None:
    code = done.code if done.code and (done.code.written or done.code.removed) else None
    if code:
        print(f"Code: wrote {len(code.written):,} files, and removed {len(code.removed):,}.")
        for path in code.merged:
            print(f"  {path} has your edits, merged with the new release")
        for path in code.conflicts:
            print(f"  {path} was replaced or removed, and your version is in upgrade-backup/")
    for heading, changes in (
        ("params.yaml has these values again, which `git pull` had replaced with the new defaults:", done.taken_back),
        ("params.yaml now states the values that it implied:", done.stated),
    ):
        if changes:
            print(heading)
        for key, _, value in changes:
            say(f"  {key}: {json.dumps(value)}", "    ")
    if done.carried:
        print(f"Stored models carried over: {done.carried:,}.")
    if done.unmatched:
        print_note(
            f"{done.unmatched:,} stored models are of no text that params.yaml describes, now or in git, or of a "
            "network whose files have changed. They are kept. To use them, restore those and upgrade again"
        )
    if done.to_train:
        print(f"params.yaml asks for {done.to_train:,} models that are not stored. `dvc repro` will train them.")
    if code or done.taken_back or done.stated or done.carried:
        say("Read CHANGELOG.md, run `dvc repro` to make the tables and the report anew, and commit.")
    else:
        print("The study is up to date.")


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
