"""A typological database: what each language does, and where it belongs."""

from typing import NamedTuple

import pandas as pd

SEPARATOR = "|"
PLACE_COLUMNS = ["name", "lineage", "latitude", "longitude"]


class Database(NamedTuple):
    """Both tables are indexed by Glottocode and hold text, empty where nothing is known."""

    codes: pd.DataFrame  # a column a feature, sorted as text; several codes are joined by SEPARATOR
    places: pd.DataFrame  # PLACE_COLUMNS; the lineage is the ancestors from the root, joined by SEPARATOR


def code_set(cell: str) -> frozenset[str]:
    return frozenset(cell.split(SEPARATOR) if cell else ())


def coverage(codes: pd.DataFrame) -> "pd.Series[float]":
    """The share of the features that is known for each language."""
    return (codes != "").mean(axis=1)
