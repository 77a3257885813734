"""Shorthands for declaring Typer commands and options. `--help` and docs/reference.md both come from the declarations.

A command's docstring starts with a summary of one line. The reference takes that summary, and the first sentence about
each option.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from glotlab.errors import InputError
from glotlab.messages import print_note

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., None])


class Command(TyperCommand):
    """A command that warns when an option with one value is repeated. Typer would silently keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for one, count in Counter(given).items():
            if count > 1 and one.metavar and not one.multiple:
                print_note(f"{one.opts[0]} is given {count} times, but takes one value. Only the last one counts.")
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:  # Typer passes on pydantic's wording.
            error.message = error.message.removeprefix("Value error, ").replace("Input should", "it must")
            raise


class Commands:
    """The commands of one section of `glotlab --help`."""

    def __init__(self, section: str) -> None:
        self.section, self.app = section, typer.Typer()

    def add(self, *examples: str) -> Callable[[Function], Function]:
        """Declare a command whose help ends with these example command lines."""
        epilog = "\n\n".join(f"Example: `{example}`" for example in examples)
        return self.app.command(cls=Command, epilog=epilog, rich_help_panel=self.section)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(usage: str, help: str, section: str = "Options", *, default: str = "", **limits: Any) -> Any:
    """`usage` is the flag and the name of its value, as in `--top N`. `default` describes a default of None."""
    flag, _, metavar = usage.partition(" ")
    shown = default or bool(metavar)  # A switch is off by default, which needs no mention.
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel=section, show_default=shown, **limits)


Json = Annotated[bool, option("--json", "Print JSON.")]


def once(flag: str, values: Sequence[T] | None, fix: str) -> T | None:
    """The one value of an option that users may expect to be repeatable. Declare it as a list, to refuse a second."""
    if values and len(values) > 1:
        raise InputError(f"{flag} is given {len(values)} times ({', '.join(map(str, values))}), but takes one. {fix}")
    return values[0] if values else None
