"""What is known about the languages beforehand."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from glotlab.errors import require


@dataclass(frozen=True)
class Labels:
    free: tuple[str, ...]
    fixed: tuple[str, ...]
    families: dict[str, str]

    def __post_init__(self) -> None:
        both = sorted(set(self.free) & set(self.fixed))
        require(self, "fixed", not both, f"apart from the free languages, and both have {', '.join(both)}")
        plain = all(re.fullmatch(r"\w[\w '()/-]*", family) for family in self.families.values())
        require(self, "families", plain, "names made of letters, digits, spaces and hyphens")

    def table(self, languages: Iterable[str]) -> pd.DataFrame:
        orders = dict.fromkeys(self.free, "free") | dict.fromkeys(self.fixed, "fixed")
        index = pd.Index(list(languages), name="language")
        columns = {
            "word_order": [orders.get(name) for name in index],
            "family": [self.families.get(name) for name in index],
        }
        return pd.DataFrame(columns, index)
