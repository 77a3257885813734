"""Where a run came from, in a form that can be published: its code, and its parameters without the private ones."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import PureWindowsPath

CODE = ["src", "stages", "custom", "dvc.yaml"]
# These keys describe a machine or a person. The citation may hold an address, and only the report's credits show it.
PRIVATE = ("run", "distances.wikipedia.contact", "distances.wikipedia.api", "report.citation")


def commit() -> str:
    """The git commit that the run started from, or an empty string if there is none."""
    return os.environ.get("DVC_EXP_BASELINE_REV") or _git("rev-parse", "--verify", "--quiet", "HEAD").strip()


def edited_code(commit: str) -> list[str]:
    """The source files that differ from that commit."""
    changed = _git("diff", "--name-only", "--relative", "-z", commit, "--", *CODE)
    new = _git("ls-files", "--others", "--exclude-standard", "-z", "--", *CODE)
    return sorted(set((changed + new).split("\0")) - {""})


def flatten(params: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Nested sections as dotted keys, the way DVC shows them."""
    flat: dict[str, object] = {}
    for name, value in params.items():
        key = f"{prefix}{name}"
        flat |= flatten(value, f"{key}.") if isinstance(value, Mapping) and value else {key: value}
    return flat


def public_params(params: Mapping[str, object]) -> dict[str, object]:
    """The parameters by dotted key, without the private ones. A path outside the study is cut to its last name."""
    private = tuple(f"{key}." for key in PRIVATE)
    return {key: _public(value) for key, value in flatten(params).items() if not f"{key}.".startswith(private)}


def params_as_text(params: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """The public parameters as the report shows them, grouped by section."""
    sections: dict[str, dict[str, str]] = {}
    for key, value in public_params(params).items():
        sections.setdefault(key.split(".")[0], {})[key] = _text(value)
    return sections


def _public(value: object) -> object:
    if isinstance(value, list):
        return list(map(_public, value))
    if isinstance(value, Mapping):
        return {key: _public(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    path = PureWindowsPath(value.removeprefix("copy:"))  # This class knows both kinds of slash.
    return f"…/{path.name}" if path.anchor or ".." in path.parts or value.startswith("~") or "://" in value else value


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _git(*arguments: str) -> str:
    try:
        return subprocess.run(["git", *arguments], capture_output=True, check=False).stdout.decode(errors="replace")
    except FileNotFoundError:
        return ""
