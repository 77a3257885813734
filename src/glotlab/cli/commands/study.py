"""The commands that lay out a study and look after it."""

import json
import sys
from pathlib import Path
from typing import Annotated

from glotlab.cli.help import Commands, argument, option
from glotlab.cli.lines import say
from glotlab.cli.ranking_commands import Json
from glotlab.pipeline.presets import Preset, StudyName

commands = Commands("Set up and look after a study")


@commands.add("glotlab init my-study")
def init(folder: Annotated[Path, argument("DIR", "A new or empty folder.")]) -> None:
    """Create a study: a git and DVC repository with its own copy of the code.

    Its settings are in params.yaml, and `dvc repro` runs it. Only `glotlab upgrade` changes its code.
    """
    from glotlab.cli.project import print_init

    print_init(folder)


@commands.add("glotlab upgrade")
def upgrade(
    replace_edited: Annotated[
        bool,
        option(
            "--replace-edited", "Replace the files whose edits cannot be merged, after copying them to upgrade-backup/."
        ),
    ] = False,
) -> None:
    """Bring a study's code, parameters and stored models up to the installed release.

    Run it in the folder of a study or a clone. It keeps your settings, edits and results, and trains nothing. If it is
    interrupted, run it again.
    """
    from glotlab.cli.project import print_upgraded
    from glotlab.pipeline.upgrade.study import upgrade

    print_upgraded(upgrade(replace_edited=replace_edited))


@commands.add("glotlab preset smoke", "glotlab preset paper --study transfer")
def preset(
    name: Annotated[
        Preset,
        argument(
            "|".join(Preset),
            "smoke only checks that the pipeline runs, sample is the default, paper has the papers' scale, and bible "
            "studies word order in 24 New Testaments.",
        ),
    ],
    study: Annotated[
        StudyName | None, option(f"--study {'|'.join(StudyName)}", "Change only this study's values.")
    ] = None,
) -> None:
    """Write a preset's values into params.yaml, and list what changed.

    Run it in a study's folder. It keeps your comments, and the keys that no preset has, such as corpus.files and run.
    """
    from glotlab.pipeline.presets import apply_preset

    changes = apply_preset(Path("params.yaml"), name, study)
    for key, old, new in changes:
        say(f"{key}: {json.dumps(old, default=str, ensure_ascii=False)} -> {json.dumps(new)}", "  ")
    if not changes:
        print(f"params.yaml already has the values of {name}.", file=sys.stderr)


@commands.add("glotlab plan")
def plan(as_json: Json = False) -> None:
    """Count the models left to train, and estimate their disk space and time.

    Run it in a study's folder, before `dvc repro`. The time comes from a short trial on this machine.
    """
    from glotlab.cli.plan import print_plan

    print_plan(as_json=as_json)


@commands.add("glotlab prune --dry-run")
def prune(
    dry_run: Annotated[bool, option("--dry-run", "Only say what would be removed.")] = False,
    downloads: Annotated[bool, option("--downloads", "Remove downloaded files too.")] = False,
) -> None:
    """Remove stored models and results that the study no longer uses.

    Run it in a study's folder. It frees space in .work, where every experiment's work is kept, and removes no output.
    """
    from glotlab.cli.project import print_pruned

    print_pruned(downloads=downloads, dry_run=dry_run)
