"""Where a run came from, in a form that can be published: its code, and its parameters without the private ones."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

CODE = ["src", "stages", "dvc.yaml"]
PRIVATE = ("run", "distances.wikipedia.contact", "distances.wikipedia.api")  # about a machine or a person


def commit() -> str:
    """The one that the run started from, or nothing where git has none."""
    return os.environ.get("DVC_EXP_BASELINE_REV") or _git("rev-parse", "--verify", "--quiet", "HEAD").strip()


def edited_code(commit: str) -> list[str]:
    changed = _git("diff", "--name-only", "--relative", "-z", commit, "--", *CODE)
    new = _git("ls-files", "--others", "--exclude-standard", "-z", "--", *CODE)
    return sorted(set((changed + new).split("\0")) - {""})


def public_params(params: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Section → dotted key → value. Of a path outside the study, only the last name is left."""
    sections = {name: dict(_leaves(content, name)) for name, content in params.items()}
    return {name: values for name, values in sections.items() if values}


def _leaves(content: object, key: str) -> Iterator[tuple[str, str]]:
    if key in PRIVATE:
        return
    if isinstance(content, Mapping) and content:
        for name, value in content.items():
            yield from _leaves(value, f"{key}.{name}")
    else:
        yield key, _text(content)


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    path = PureWindowsPath(value)  # which knows both separators
    return f"…/{path.name}" if path.anchor or ".." in path.parts or value.startswith("~") or "://" in value else value


def _git(*arguments: str) -> str:
    try:
        return subprocess.run(["git", *arguments], capture_output=True, check=False).stdout.decode(errors="replace")
    except FileNotFoundError:
        return ""
