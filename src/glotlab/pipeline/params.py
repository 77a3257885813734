"""Read `params.yaml` into frozen dataclasses, and name the key of whatever is wrong.

`resources/defaults.yaml` is the one source of defaults: for a key that the file lacks, for the presets, and for the
commands and Python functions. The dataclasses have none of their own.
"""

import difflib
import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import ScannerError

from glotlab.errors import InputError
from glotlab.plugins import entries

T = TypeVar("T")
PARAMS = Path("params.yaml")
RESOURCES = Path(__file__).parents[1] / "resources"
DEFAULTS, MEANINGS = RESOURCES / "defaults.yaml", RESOURCES / "parameters.yaml"
# The user chooses the entries of these mappings, so one that is absent stays absent.
OWN_ENTRIES = ("grid", "labels.families")
MAX_BYTES = 2**20
MAX_VALUES = 100_000


def read_yaml(path: Path, yaml: YAML | None = None) -> Any:
    """YAML 1.2, as DVC reads it: `no` is Norwegian and `1e-3` is a number."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MiB. Keep data in files of their own")
        with path.open(encoding="utf-8") as file:
            content = (yaml or YAML(typ="safe", pure=True)).load(file)
        _check_size(content)
    except FileNotFoundError as error:
        raise InputError(f"there is no {path} here. Run this in the project's folder") from error
    except (OSError, ValueError, YAMLError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 YAML: {_describe_syntax(error)}") from error
    if not isinstance(content, Mapping):
        raise InputError(f"{path} must hold sections of `key: value` lines")
    return content


def read_defaults(path: Path = DEFAULTS) -> dict[str, Any]:
    """Every key's default, from both parts of the file."""
    shown, further = YAML(typ="safe", pure=True).load_all(path)
    return dict(filled(shown, further))


defaults = cache(read_defaults)


def filled(values: Mapping[str, Any], fallback: Mapping[str, Any], own: Sequence[str] = (), at: str = "") -> Any:
    """A copy of the values with each missing key taken from `fallback`.

    `own` names the mappings to which nothing is added, and `at` is the dotted key of `values` itself.
    """
    merged = dict(values)
    for key, value in fallback.items():
        if key not in values and at not in own:
            merged[key] = deepcopy(value)
        elif isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            merged[key] = filled(values[key], value, own, f"{at}.{key}".lstrip("."))
    return merged


def with_defaults(values: Mapping[str, Any]) -> Any:
    """Fill in the keys that the values lack. A new learner in `grid` gets the defaults of `grid.module`."""
    fallback, grid = defaults(), values.get("grid")
    if isinstance(grid, Mapping):
        fallback = fallback | {"grid": dict.fromkeys(grid, fallback["grid"]["module"]) | fallback["grid"]}
    return filled(values, fallback, OWN_ENTRIES)


def default(name: str, kind: type[T], changes: Mapping[str, object] | None = None, origin: str = "") -> T:
    """A section or a dotted key as it is by default, with `changes` to its dotted keys. Errors name their `origin`."""
    values = with_changes(_at(defaults(), name), changes or {}, f"{origin}: {name}")
    return validate(values, kind, name, origin=origin)


def section(name: str, kind: type[T]) -> T:
    """One section, or one dotted key. A stage reads only what it needs, and so imports only its own code."""
    return validate(_at(read_params(), name), kind, name)


def languages() -> tuple[str, ...]:
    return section("languages", tuple[str, ...])


def studies() -> tuple[str, ...]:
    return section("studies", tuple[str, ...])


def experiment_sections(package: ModuleType) -> dict[str, Any]:
    """The experiment of each module of the package, with the settings in the section that has the module's name."""
    return {name: section(name, kind) for name, kind in entries(package, "EXPERIMENT").items()}


def _at(values: Any, name: str) -> Any:
    """The value of a dotted key. An experiment with no settings has no section, which counts as an empty one."""
    for key in name.split("."):
        if not isinstance(values, Mapping):
            raise InputError(f"{PARAMS}: {name} is missing")
        values = values.get(key, {})
    return values


def validate(content: object, kind: type[T], *where: str | int, origin: object = PARAMS) -> T:
    """Convert the content to `kind`. Text is not taken for a number, nor a number for a flag, nor any unknown key."""
    try:
        text = json.dumps(content, default=str)
        return TypeAdapter(kind).validate_json(text, strict=True, extra="forbid")
    except TypeError as failure:  # a key that is not text
        raise InputError(f"{origin}: {failure}") from failure
    except ValidationError as failure:
        problems: dict[str, list[str]] = {}
        for error in failure.errors():
            subject, complaint = _describe(error, where)
            problems.setdefault(subject, []).append(complaint)
        lines = [f"{origin}: {subject}{', or '.join(complaints)}" for subject, complaints in problems.items()]
        raise InputError("\n".join(lines)) from None


def with_changes(values: Any, changes: Mapping[str, object], place: str) -> Any:
    """A copy of a section's values, with changes by dotted key. A mapping changes only the keys that it has."""
    values = deepcopy(values)
    for dotted, value in changes.items():
        *sections, last = str(dotted).split(".")
        inner = values
        for key in sections:
            if not isinstance(inner := inner.setdefault(key, {}), dict):
                raise InputError(f"{place}.{dotted} is not a parameter")
        old = inner.get(last)
        inner[last] = {**old, **value} if isinstance(old, Mapping) and isinstance(value, Mapping) else value
    return values


def _describe_syntax(error: Exception) -> str:
    """The parser's error on one line, with its line number if that is known."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
    text = " ".join(str(problem).split())
    if isinstance(error, ScannerError):
        text += ". Check this line and the one above for tabs, no-break spaces and missing quotes"
    return f"line {mark.line + 1}: {text}" if mark else text


def _check_size(content: object) -> None:
    """Count the values with YAML's aliases written out, since aliases of aliases make a short file huge or endless."""
    values = [content]
    for value in values:  # The list grows as it is walked.
        if isinstance(value, Mapping):
            values += value.values()
        elif isinstance(value, list):
            values += value
        if len(values) > MAX_VALUES:
            raise InputError(f"it is over the limit of {MAX_VALUES:,} values, with its aliases written out")


@cache
def read_params() -> Any:
    """All values of the study in the current folder."""
    return with_defaults(read_yaml(PARAMS))


def _describe(error: Mapping[str, Any], where: tuple[str | int, ...]) -> tuple[str, str]:
    """Turn one of pydantic's errors into two pieces, such as `train.epochs is "x", but must be ` and `an integer`.

    The second is separate so that the errors for the members of a union can be joined with "or". It may be empty.
    """
    # pydantic's location also names the member of a union that failed, which is no part of the key.
    steps = [step for step in (*where, *error["loc"]) if step not in ("float", "int", "str") and "[" not in str(step)]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if error["type"] == "value_error":  # from a dataclass's own check, whose message starts with its field
        return f"{key}.{error['ctx']['error']}".lstrip("."), ""
    if error["type"] == "missing":
        return f"{key} is missing", ""
    if error["type"] in ("unexpected_keyword_argument", "extra_forbidden") or "[key]" in error["loc"]:
        return f"{key} is not a parameter. {_suggestion(key)}docs/reference.md lists them", ""
    expected = error["msg"].removeprefix("Input should be ").replace("a valid array", "a list")
    expected = expected.replace("an object", "a section of keys")
    return f"{key} is {json.dumps(error['input'], ensure_ascii=False)}, but must be ", expected


def _suggestion(key: str) -> str:
    """A "Did you mean …?" with the most similar parameter, or nothing if none is close."""
    paths = [name.split(".") for lines in read_yaml(MEANINGS).values() for names in lines for name in names.split()]
    *section, last = key.split(".")
    below = [path[len(section) :] for path in paths if path[: len(section)] == section and path != section]
    # A key that is spelt right may be a level too high, as in train.width.
    found = [rest for rest in below if rest[1:] and rest[-1] == last]
    found += [[name] for name in difflib.get_close_matches(last, {rest[0] for rest in below}, 1, cutoff=0.7)]
    return f"Did you mean {'.'.join([*section, *found[0]])}? " if found else ""
