"""The entry point of the `glotlab` command. It gathers the subcommands, and turns bad input into an error line."""

import atexit
import gc
import io
import os
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Annotated, Any

import typer

from glotlab.cli import order, probe_command, ranking_commands, scoring, study
from glotlab.cli.options import option
from glotlab.cli.printing import WrappedStream
from glotlab.errors import exit_on_bad_input
from glotlab.messages import Interface, using
from glotlab.pipeline.new_study import ONLY_IN_FORMAT_1, PACKAGE, is_study

STUDY_COMMANDS = {"preset", "plan", "prune"}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",  # This joins the lines of a docstring's paragraph before wrapping them.
    context_settings={"help_option_names": ["--help", "-h"]},
)
for module in ranking_commands, probe_command, order, scoring, study:
    app.add_typer(module.commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"glotlab {version('glotlab')}")
        raise typer.Exit


Version = Annotated[bool, option("--version", "Show glotlab's version.", callback=_print_version, is_eager=True)]


@app.callback()
def glotlab(context: typer.Context, version: Version = False) -> None:
    """glotlab measures what makes languages hard to learn, and which languages help each other."""
    context.with_resource(using(Interface.COMMAND_LINE))


def _hand_over_to_study() -> None:
    """Inside a study, restart `preset`, `plan` and `prune` with the study's copy of the code, as its stages use."""
    source = Path("src").resolve()
    if STUDY_COMMANDS.intersection(sys.argv[1:2]) and is_study(Path()) and not PACKAGE.samefile(source / "glotlab"):
        if ONLY_IN_FORMAT_1.exists():
            print("note: this study is of an earlier release. `glotlab upgrade` brings it up to date", file=sys.stderr)
        start = f"import sys; sys.path.insert(0, {str(source)!a}); sys.argv[0] = 'glotlab'; from {__name__} import main"
        os.execv(sys.executable, [sys.executable, "-P", "-c", f"{start}; main()", *sys.argv[1:]])


def _run_app() -> None:
    """Print a usage error as plain text. Typer would wrap it in a box, where scripts could not search for it."""
    try:
        sys.exit(app(prog_name="glotlab", standalone_mode=False) or 0)
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        sys.exit(2)


def main() -> None:
    # Imports and treebanks make millions of objects, and few are garbage. Searching them for cycles, as they are made
    # and again at exit, would be a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, since results hold the user's text
    messages: Any = WrappedStream(sys.stderr)
    try:
        with redirect_stderr(messages), exit_on_bad_input():
            _hand_over_to_study()
            _run_app()
    except SystemExit as end:
        # In a pipe or a log an error stays on one line, which is how scripts find it.
        if isinstance(end.code, str) and sys.stderr.isatty():
            end.code = messages.wrapped(end.code)
        raise
