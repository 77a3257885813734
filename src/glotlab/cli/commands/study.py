"""The commands that lay out a study and look after it."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from glotlab.pipeline.presets import Preset, Study


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Lay out a working study: a git and DVC repository with its own copy of the code."""
    from glotlab.cli.project import print_init

    print_init(folder)


def preset(
    name: Annotated[Preset, typer.Argument(help="smoke checks the pipeline, and sample is the default study.")],
    study: Annotated[Study | None, typer.Option(help="Change only this study's values.")] = None,
) -> None:
    """Rewrite the values in params.yaml, and list what changed."""
    from glotlab.pipeline.presets import apply_preset

    changes = apply_preset(Path("params.yaml"), name, study)
    for key, old, new in changes:
        print(f"{key}: {json.dumps(old, default=str, ensure_ascii=False)} -> {json.dumps(new)}")
    if not changes:
        print(f"params.yaml already has the values of {name}.", file=sys.stderr)


def plan(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Say how many models are still to train, with their tokens, disk and time on this machine."""
    from glotlab.cli.plan import print_plan

    print_plan(as_json=as_json)


def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    downloads: Annotated[bool, typer.Option("--downloads", help="Remove what was downloaded too.")] = False,
) -> None:
    """Remove from the work store what the current study does not use."""
    from glotlab.cli.project import print_pruned

    print_pruned(downloads=downloads, dry_run=dry_run)


COMMANDS: list[Callable[..., None]] = [init, preset, plan, prune]
