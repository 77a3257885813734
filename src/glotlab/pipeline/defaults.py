"""The settings of the commands and Python functions, which are those of the `sample` preset."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Any, TypeVar

from glotlab.errors import InputError
from glotlab.pipeline.params import validate
from glotlab.pipeline.presets import Preset, Study, preset_values

T = TypeVar("T")


def default(name: str, kind: type[T], changes: Mapping[str, object] | None = None, origin: str = "") -> T:
    """A section or a dotted key of the preset, with `changes` to its dotted keys. Errors name their `origin`."""
    values = _sample()
    for key in name.split("."):
        values = values.get(key, {})
    values = deepcopy(values)
    for dotted, value in (changes or {}).items():
        *sections, last = str(dotted).split(".")
        section = values
        for key in sections:
            if not isinstance(section := section.setdefault(key, {}), dict):
                raise InputError(f"{origin}: {name}.{dotted} is not a parameter")
        section[last] = {**section.get(last, {}), **value} if isinstance(value, Mapping) else value
    return validate(values, kind, name, origin=origin)


@cache
def _sample() -> Any:
    return preset_values(Preset.sample, Study.order)
