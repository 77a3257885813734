"""The `glotlab` command."""

import io
import os
import sys
from pathlib import Path

import typer

from glotlab.cli.commands import comparing, order, study, transfer
from glotlab.errors import exit_on_bad_input
from glotlab.messages import Interface, using
from glotlab.pipeline.new_study import PACKAGE, is_study

STUDY_COMMANDS = {"preset", "plan", "prune"}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (*study.COMMANDS, *order.COMMANDS, *transfer.COMMANDS, *comparing.COMMANDS):
    app.command()(command)


@app.callback()
def glotlab(context: typer.Context) -> None:
    """What makes languages hard to learn, and which languages help each other."""
    context.with_resource(using(Interface.COMMAND_LINE))


def _hand_over_to_study() -> None:
    """A study's stages run its own copy of the code. So must the commands that work out what those stages do."""
    source = Path("src").resolve()
    if STUDY_COMMANDS.intersection(sys.argv[1:2]) and is_study(Path()) and not PACKAGE.samefile(source / "glotlab"):
        start = f"import sys; sys.path.insert(0, {str(source)!a}); sys.argv[0] = 'glotlab'; from {__name__} import main"
        os.execv(sys.executable, [sys.executable, "-P", "-c", f"{start}; main()", *sys.argv[1:]])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, since results hold the user's text
    with exit_on_bad_input():
        _hand_over_to_study()
        app()
