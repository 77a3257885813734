"""How a command is declared, and its `--help`. docs/reference.md is made from the same declarations.

A command's docstring starts with a summary of one line, and its epilog is its examples, one a line. The reference takes
the summary, the first example and the first sentence about each option.
"""

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from glotlab.cli.printing import width_for, wrap
from glotlab.errors import InputError
from glotlab.messages import print_note

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., None])
LONGEST_NAME = 24  # The text about a longer option starts on the next line.
HELP_ROW = "-h, --help", "Show this help."


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def option(usage: str, help: str, section: str = "Options", *, default: str = "", **limits: Any) -> Any:
    """`usage` is the flag and the name of its value, as in `--top N`. Give `default` if the signature lacks it."""
    flag, _, metavar = usage.partition(" ")
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel=section, show_default=default, **limits)


Json = Annotated[bool, option("--json", "Print JSON.")]


def once(flag: str, values: Sequence[T] | None, fix: str) -> T | None:
    """The value of an option that users may take for repeatable. It is declared as a list, to refuse a second one."""
    if values and len(values) > 1:
        raise InputError(f"{flag} is given {len(values)} times ({', '.join(map(str, values))}), but takes one. {fix}")
    return values[0] if values else None


class Parameter(NamedTuple):
    """An argument or an option, as the help shows it."""

    usage: str
    help: str
    default: str
    section: str


class Command(TyperCommand):
    """A command with plain help. Typer's own shows Python's types."""

    def parameters(self) -> list[Parameter]:
        return list(map(_described, self.params))

    def examples(self) -> list[str]:
        return (self.epilog or "").splitlines()

    def paragraphs(self) -> list[str]:
        return inspect.cleandoc(self.help or "").split("\n\n")

    def collect_usage_pieces(self, ctx: Any = None) -> list[str]:
        needed = [_described(one).usage for one in self.params if one.required or one.param_type_name == "argument"]
        return needed + ["[OPTIONS]"] * (len(needed) < len(self.params))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for one in self.parameters():
            text = f"{one.help} The default is {one.default}." if one.default else one.help
            sections.setdefault(one.section, []).append((one.usage, text))
        sections["Options"].append(HELP_ROW)
        examples = "\n  ".join(["Examples:" if len(self.examples()) > 1 else "Example:", *self.examples()])
        formatter.write(_page(ctx, self.paragraphs(), sections, examples))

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


class Program(TyperGroup):
    """`glotlab` itself, whose help lists the commands by their sections."""

    def collect_usage_pieces(self, ctx: Any = None) -> list[str]:
        return ["COMMAND", "[ARGUMENTS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            assert isinstance(command, Command)
            sections.setdefault(command.rich_help_panel or "", []).append((name, command.paragraphs()[0]))
        sections["Options"] = [*(_described(one)[:2] for one in self.params), HELP_ROW]
        last = f"Run `{ctx.command_path} COMMAND --help` for a command's options and examples."
        formatter.write(_page(ctx, [self.help or ""], sections, last))


class Commands:
    """The commands of one section of the help."""

    def __init__(self, section: str) -> None:
        self.section, self.app = section, typer.Typer()

    def add(self, *examples: str) -> Callable[[Function], Function]:
        return self.app.command(cls=Command, epilog="\n".join(examples), rich_help_panel=self.section)


def _described(one: Any) -> Parameter:
    if one.param_type_name == "argument":
        return Parameter(one.metavar, one.help, "", "Arguments")
    default = one.show_default or ("" if one.default is None or one.default is False else str(one.default))
    return Parameter(f"{one.opts[0]} {one.metavar}".strip(), one.help, default, one.rich_help_panel)


def _page(ctx: Any, paragraphs: Iterable[str], sections: dict[str, list[tuple[str, str]]], last: str) -> str:
    width = max(60, width_for(sys.stdout))
    column = 4 + max(len(name) for rows in sections.values() for name, _ in rows if len(name) <= LONGEST_NAME)
    blocks = [[ctx.get_usage()], *(wrap(paragraph, width) for paragraph in paragraphs)]
    for title, rows in sections.items():
        lines = []
        for name, text in rows:
            alone = [f"  {name}"] if len(name) > LONGEST_NAME else []
            lines += alone + wrap(text, width, ("" if alone else f"  {name}").ljust(column), " " * column)
        blocks += [[f"{title}:", *lines]] if lines else []
    return "\n\n".join(map("\n".join, [*blocks, [last]]))
