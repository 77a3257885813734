"""The settings of the commands and Python functions, which are those of the `sample` preset."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from glotlab.pipeline.params import validate, with_changes
from glotlab.pipeline.presets import Preset, Study, preset_values

T = TypeVar("T")


def default(name: str, kind: type[T], changes: Mapping[str, object] | None = None, origin: str = "") -> T:
    """A section or a dotted key of the preset, with `changes` to its dotted keys. Errors name their `origin`."""
    values = _sample()
    for key in name.split("."):
        values = values.get(key, {})
    return validate(with_changes(values, changes or {}, f"{origin}: {name}"), kind, name, origin=origin)


@cache
def _sample() -> Any:
    return preset_values(Preset.sample, Study.order)
