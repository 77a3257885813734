"""How far apart languages are, by lang2vec's URIEL vectors and by their coordinates.

`languages` has a row for each language, and the columns iso639_3, latitude and longitude, whose values may be missing.
Each result is [languages, languages] in that order, and NaN in the row and the column of a language that is unknown.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glotlab.arrays import Floats
from glotlab.languages.catalogue import package_file

EARTH_RADIUS_KM = 6371.0
ATTESTED, IMPUTED, FAMILIES = "feature_averages", "feature_predictions", "family_features"  # lang2vec's tables
URIEL_PARTS = {"syntax": "S_", "phonology": "P_", "inventory": "INV_"}  # the prefixes of their features' names
Angles = Floats | float


def language_frame(languages: Iterable[object]) -> pd.DataFrame:
    """The `languages` table that this module takes, from `Language` objects."""
    return pd.DataFrame([vars(language) for language in languages])


def great_circle_km(languages: pd.DataFrame) -> Floats:
    """Great-circle distances. Only the coordinates are read, and they may be numbers or text."""
    lat, lon = (
        np.radians(pd.to_numeric(languages[column], errors="coerce").to_numpy(float, na_value=np.nan))
        for column in ("latitude", "longitude")
    )
    return km_between(lat[:, None], lon[:, None], lat, lon)


def km_between(lat: Angles, lon: Angles, other_lat: Angles, other_lon: Angles) -> Floats:
    """The great-circle distance between places, whose coordinates are in radians."""
    haversine = (
        np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    )
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))  # antipodes can round above 1


def uriel_distances(languages: pd.DataFrame) -> dict[str, Floats]:
    """URIEL's six distances, from 0 to 1: five cosine distances, and the great-circle distance over its maximum.

    The vectors are the imputed ones, since the raw ones have no phonology for half of ATLAS's languages.
    """
    codes = list(languages["iso639_3"])
    return {
        "genetic": 1 - uriel_cosines(codes, FAMILIES),
        "geographic": great_circle_km(languages) / (np.pi * EARTH_RADIUS_KM),
        "syntactic": 1 - uriel_cosines(codes, IMPUTED, URIEL_PARTS["syntax"]),
        "phonological": 1 - uriel_cosines(codes, IMPUTED, URIEL_PARTS["phonology"]),
        "inventory": 1 - uriel_cosines(codes, IMPUTED, URIEL_PARTS["inventory"]),
        "featural": 1 - uriel_cosines(codes, IMPUTED),
    }


def lang2vec_similarities(languages: pd.DataFrame) -> dict[str, Floats]:
    """The cosine of the concatenated vectors of imputed syntax, phonology and inventory."""
    return {"cosine": uriel_cosines(list(languages["iso639_3"]), IMPUTED)}


@cache
def lang2vec_table(table: str) -> tuple[pd.Index, NDArray[np.str_], NDArray[np.int8]]:
    """ISO 639-3 codes, feature names and [codes, features]: 1 for present, 0 for absent and -1 for unknown."""
    with np.load(package_file("lang2vec", f"lang2vec/data/{table}.npz"), allow_pickle=False) as arrays:
        values = arrays["data"][:, :, 0]
        return pd.Index(arrays["langs"], dtype=object), arrays["feats"], (values > 0).astype(np.int8) - (values < 0)


def uriel_vectors(codes: Sequence[str], table: str, prefix: str = "") -> Floats:
    """[codes, features] for ISO 639-3 codes, and for the features whose names have this prefix.

    A value is 1 for present, 0 for absent and -1 for unknown. A language that the table lacks is all NaN.
    """
    known, features, values = lang2vec_table(table)
    rows = known.get_indexer(pd.Index(codes, dtype=object))
    return np.where(rows[:, None] >= 0, values[rows][:, np.char.startswith(features, prefix)], np.nan)


def uriel_cosines(codes: Sequence[str], table: str, prefix: str = "") -> Floats:
    """The cosines of `uriel_vectors`. An isolate's family vector is all zeros: it gets 1 with itself, and else 0."""
    vectors, names = uriel_vectors(codes, table, prefix), np.array(codes, object)
    found = np.where(names[:, None] == names, 1.0, np.nan_to_num(cosines(vectors)))
    known = ~np.isnan(vectors[:, 0])
    return np.where(known[:, None] & known, found, np.nan)


def cosines(vectors: Floats) -> Floats:
    """[rows, rows]: the cosine of each two rows. A row of zeros has no direction, so its cosines are NaN."""
    squares = (vectors**2).sum(axis=1)
    squares[squares == 0] = np.nan
    return np.asarray(vectors @ vectors.T / np.sqrt(np.outer(squares, squares)))
