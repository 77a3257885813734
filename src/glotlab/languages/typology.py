"""A typological database: what each language does, and where it belongs."""

from typing import NamedTuple

import pandas as pd

SEPARATOR = "|"
PLACE_COLUMNS = ["name", "lineage", "latitude", "longitude", "family", "genus"]
# Glottolog has no genera. Its fourth level comes closest to WALS's: an adjusted Rand index of 0.87 on the 1,442
# languages in both databases, against 0.79 for the third. The fifth does as well there, but splits Slavic.
GENUS_DEPTH = 4


class Database(NamedTuple):
    """Both tables are indexed by Glottocode and hold text, empty where nothing is known."""

    codes: pd.DataFrame  # a column for each feature, sorted as text; several codes are joined by SEPARATOR
    places: pd.DataFrame  # PLACE_COLUMNS; the lineage is the ancestors from the root, joined by SEPARATOR


def with_glottolog_groups(places: pd.DataFrame) -> pd.DataFrame:
    """Add `family`, the lineage's root, and `genus`, its group at GENUS_DEPTH or else its last.

    An isolate has no lineage, and is its own family and genus.
    """
    paths = [lineage.split(SEPARATOR) if lineage else [str(own)] for own, lineage in places["lineage"].items()]
    return places.assign(family=[path[0] for path in paths], genus=[path[:GENUS_DEPTH][-1] for path in paths])


def code_set(cell: str) -> frozenset[str]:
    return frozenset(cell.split(SEPARATOR) if cell else ())


def coverage(codes: pd.DataFrame) -> "pd.Series[float]":
    """The share of the features that is known for each language."""
    return (codes != "").mean(axis=1)
