"""The section `report` of `params.yaml`."""

import unicodedata
from dataclasses import dataclass

from glotlab.errors import require

LONGEST_NAME = 40


@dataclass(frozen=True)
class ReportConfig:
    names: dict[str, str]  # The name to show for a language, by its code.
    citation: str | None  # The source of the user's own corpus or scores, for the page's credits.

    def __post_init__(self) -> None:
        rule = f"names on one line, of 1 to {LONGEST_NAME} characters"
        require(self, "names", all(map(_is_name, self.names.values())), rule)


def _is_name(name: str) -> bool:
    has_control = any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in name)
    return bool(name.strip()) and len(name) <= LONGEST_NAME and not has_control
