"""The `glotlab` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from glotlab.errors import exit_on_bad_input
from glotlab.run.presets import Preset, Study, apply_preset

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def glotlab() -> None:
    """What makes languages hard to learn, and which languages help each other."""


@app.command()
def preset(
    name: Annotated[Preset, typer.Argument(help="smoke checks the pipeline; sample is the default study.")],
    study: Annotated[Study | None, typer.Option(help="Change only this study's values.")] = None,
) -> None:
    """Rewrite the values in params.yaml, and list what changed."""
    changes = apply_preset(Path("params.yaml"), name, study)
    for key, old, new in changes:
        print(f"{key}: {json.dumps(old, default=str, ensure_ascii=False)} -> {json.dumps(new)}")
    if not changes:
        print(f"params.yaml already has the values of {name}.", file=sys.stderr)


def main() -> None:
    with exit_on_bad_input():
        app()
