"""Write docs/reference.md from the commands, the schema of `params.yaml` and the public functions: `make reference`."""

import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import typer

import glotlab
from glotlab.cli.main import app
from glotlab.cli.options import Command
from glotlab.errors import InputError, exit_on_bad_input
from glotlab.learners.registry import LEARNERS
from glotlab.order.grid import Curve, Grid
from glotlab.pipeline.files import write
from glotlab.pipeline.params import MEANINGS, defaults, read_yaml
from glotlab.pipeline.schema import Params

LONGEST_VALUE = 50  # A longer list or mapping is cut short.

OPENING = """# Reference

`make reference` writes this page.

## Commands

`glotlab COMMAND --help` says more, with examples. A shared option is described where it first appears."""

PARAMETERS = """## Parameters

A key that `params.yaml` lacks has its default, but DVC needs those that `dvc.yaml` names."""

PYTHON = """## Python

A function does what the command of its name does, and returns a data frame. `help(glotlab.rank)` explains each argument
and column, with an example."""


class Key(NamedTuple):
    kind: Any
    default: Any


def page() -> str:
    return "\n\n".join([OPENING, *_commands(), PARAMETERS, *_parameters(), PYTHON, _functions()]) + "\n"


def all_commands() -> dict[str, Command]:
    program: Any = typer.main.get_command(app)
    return dict(program.commands)


def all_keys() -> dict[str, Key]:
    return dict(_keys("", Params, defaults()))


def _commands() -> Iterator[str]:
    """A section for each command. An option that several commands share is described under the first."""
    described: set[tuple[str, str]] = set()
    for name, command in all_commands().items():
        options = {one.opts[0]: _option_row(one) for one in command.params if one.param_type_name == "option"}
        shared = ", ".join(f"`{flag}`" for flag, row in options.items() if row in described)
        summary = inspect.cleandoc(command.help or "").splitlines()[0]
        yield f"### {name}"
        yield f"`{_usage(name, command.params)}`. {summary}" + (f" Shared: {shared}." if shared else "")
        if new := [row for row in options.values() if row not in described]:
            yield _table(["Option", "Meaning"], new)
        described.update(options.values())


def _usage(name: str, parameters: Sequence[Any]) -> str:
    """Such as `glotlab choose TARGET... --count K [OPTIONS]`."""
    words, has_optional = ["glotlab", name], False
    for one in parameters:
        if one.param_type_name == "argument":
            shown = one.metavar + ("" if one.nargs == 1 else "...")
            words.append(shown if one.required else f"[{shown}]")
        elif one.required:
            words.append(f"{one.opts[0]} {one.metavar}")
        else:
            has_optional = True
    return " ".join([*words, "[OPTIONS]"] if has_optional else words)


def _option_row(option: Any) -> tuple[str, str]:
    meaning = _first_sentence(option.help)
    if re.search("[Rr]epeat it", option.help):
        meaning += " Repeatable."
    default = option.show_default if isinstance(option.show_default, str) else option.default
    if option.show_default and default not in (None, ""):
        meaning += f" Default: {default}."
    usage = f"{option.opts[0]} {option.metavar}".strip()
    return f"`{usage}`", meaning


def _keys(name: str, kind: Any, default: Any) -> Iterator[tuple[str, Key]]:
    """The dotted keys at or under this one, given its default."""
    if kind == Grid:
        inner = dict.fromkeys(LEARNERS, Curve)
    elif is_dataclass(kind):
        inner = {field.name: get_type_hints(kind)[field.name] for field in fields(kind)}
    else:
        yield name, Key(kind, default)
        return
    for part, own in inner.items():
        yield from _keys(f"{name}.{part}".lstrip("."), own, default[part])


def _parameters() -> Iterator[str]:
    keys, meanings = all_keys(), read_yaml(MEANINGS)
    described = [name for lines in meanings.values() for names in lines for name in names.split()]
    if lacking := [name for name in keys if name not in described]:
        raise InputError(f"{MEANINGS} does not describe {', '.join(lacking)}. Add a line for each")
    if stale := [name for name in described if name not in keys]:
        raise InputError(f"{MEANINGS} describes {', '.join(stale)}, which params.yaml does not take")
    for title, lines in meanings.items():
        rows = []
        for names, meaning in lines.items():
            own = [keys[name] for name in names.split()]
            shown = ", ".join(f"`{name}`" for name in names.split())
            rows.append([shown, _each(f"`{_value(key.default)}`" for key in own) + _other_choices(own[0]), meaning])
        yield f"### {title}"
        yield _table(["Key", "Default", "Meaning"], rows)


def _each(texts: Iterable[str]) -> str:
    """The cell of a row that describes several keys: their common text, or else each key's text."""
    texts = list(texts)
    return texts[0] if len(set(texts)) == 1 else "; ".join(texts)


def _other_choices(key: Key) -> str:
    """For a key that takes one of a few values, those that are not its default."""
    if get_origin(key.kind) is not Literal:
        return ""
    return f" (or {', '.join(f'`{_value(choice)}`' for choice in get_args(key.kind) if choice != key.default)})"


def _value(value: Any) -> str:
    """The value as `params.yaml` has it."""
    if isinstance(value, Mapping):
        items, ends = [f"{name}: {_value(item)}" for name, item in value.items()], "{}"
    elif isinstance(value, list | tuple):
        items, ends = list(map(_value, value)), "[]"
    elif isinstance(value, float):
        return f"{value:g}"
    else:
        return value if value and isinstance(value, str) else json.dumps(value, default=vars)
    if len(items) > 2 and len(",".join(items)) > LONGEST_VALUE:
        items = [items[0], "…", items[-1]]
    return ends[0] + ",".join(items) + ends[1]


def _functions() -> str:
    lines, commands = [], all_commands()
    for name in glotlab.__all__:
        public, call = getattr(glotlab, name), name
        if inspect.isfunction(public):
            arguments = [one.replace(annotation=one.empty) for one in inspect.signature(public).parameters.values()]
            call += str(inspect.Signature(arguments))
        summary = "" if name in commands else f". {_first_sentence(inspect.getdoc(public) or '')}"
        lines.append(f"- `glotlab.{call}`{summary}")
    return "\n".join(lines)


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.)\s", text, maxsplit=1)[0]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["|" + " |".join(cell.replace("|", r"\|") for cell in row) + "|" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    with exit_on_bad_input():
        write(Path(sys.argv[1]), page())
