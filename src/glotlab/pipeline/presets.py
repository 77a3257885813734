"""Presets: named sets of values for `params.yaml`.

The command line needs their names. So YAML is imported inside the functions, or it would double the time of `--help`.
"""

import io
from collections.abc import Mapping, MutableMapping
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from glotlab.pipeline.files import write

FOLDER = Path(__file__).parents[1] / "resources" / "presets"


class Preset(StrEnum):
    smoke = "smoke"
    sample = "sample"
    paper = "paper"
    bible = "bible"


class Study(StrEnum):
    order = "order"
    transfer = "transfer"


class Change(NamedTuple):
    key: str
    old: object
    new: object


def preset_values(preset: Preset, study: Study | None = None) -> dict[str, Any]:
    """`sample` has every value that describes a study, and the others have what differs from it.

    An empty section takes out the sample's entries. Which studies run is left alone if only one study is asked for.
    """
    from ruamel.yaml import YAML

    from glotlab.pipeline.params import read_yaml

    values: dict[str, Any] = {}
    for name in Preset.sample, preset:
        content = read_yaml(FOLDER / f"{name}.yaml", YAML())
        if not study and "studies" in content:
            values["studies"] = content["studies"]
        for part in [study] if study else Study:
            _merge(values, content.get(part.value, {}), sample=values)
    return values


def apply_preset(path: Path, preset: Preset, study: Study | None = None) -> list[Change]:
    """Rewrite values in place. Comments stay, and so do the keys that no preset has, which are the user's."""
    from ruamel.yaml import YAML

    from glotlab.pipeline.params import read_yaml

    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    params = read_yaml(path, yaml)
    changes = _merge(params, preset_values(preset, study), sample=preset_values(Preset.sample, study))
    if changes:
        text = io.StringIO()
        yaml.dump(params, text)
        write(path.resolve(), text.getvalue())
    return changes


def _merge(
    into: MutableMapping[str, Any], values: Mapping[str, Any], sample: Mapping[str, Any], prefix: str = ""
) -> list[Change]:
    changes = []
    for key, new in values.items():
        old = into.get(key)
        if isinstance(new, Mapping):
            if not isinstance(old, MutableMapping) or (new and not old):  # Filling `{}` would keep it on one line.
                into[key] = {}
            of_sample = sample.get(key, {})
            gone = [] if new else [entry for entry in of_sample if entry in into[key]]
            changes += [Change(f"{prefix}{key}.{entry}", into[key].pop(entry), None) for entry in gone]
            changes += _merge(into[key], new, of_sample, f"{prefix}{key}.")
        elif key not in into or repr(old) != repr(new):  # Unlike ==, this tells 42.0 from 42, and 1 from true.
            into[key] = new
            changes.append(Change(prefix + key, old, new))
    return changes
