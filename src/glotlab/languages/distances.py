"""How far apart languages are, by lang2vec's URIEL vectors and by their coordinates.

`languages` has a row a language and the columns iso639_3, latitude and longitude, any of which may be missing. Each
result is [languages, languages] in that order, and NaN in the row and the column of a language that is unknown.
"""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.packaged import lang2vec_table

EARTH_RADIUS_KM = 6371.0
IMPUTED, FAMILIES = "feature_predictions", "family_features"


def great_circle_km(languages: pd.DataFrame) -> Floats:
    """Reads only the coordinates, which may be numbers or text."""
    lat, lon = (
        np.radians(pd.to_numeric(languages[column], errors="coerce").to_numpy(float, na_value=np.nan))
        for column in ("latitude", "longitude")
    )
    haversine = (
        np.sin((lat[:, None] - lat) / 2) ** 2
        + np.cos(lat[:, None]) * np.cos(lat) * np.sin((lon[:, None] - lon) / 2) ** 2
    )
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))  # antipodes can round above 1


def uriel_distances(languages: pd.DataFrame) -> dict[str, Floats]:
    """URIEL's six, from 0 to 1: the share of the way to the antipode, and cosine distances for the other five.

    The vectors are the imputed ones, since the raw ones have no phonology for half of ATLAS's languages.
    """
    return {
        "genetic": 1 - _cosines(languages, FAMILIES),
        "geographic": great_circle_km(languages) / (np.pi * EARTH_RADIUS_KM),
        "syntactic": 1 - _cosines(languages, IMPUTED, "S_"),
        "phonological": 1 - _cosines(languages, IMPUTED, "P_"),
        "inventory": 1 - _cosines(languages, IMPUTED, "INV_"),
        "featural": 1 - _cosines(languages, IMPUTED),
    }


def lang2vec_similarities(languages: pd.DataFrame) -> dict[str, Floats]:
    """One cosine, of imputed syntax, phonology and inventory end to end. `uriel_distances` has the three apart."""
    return {"cosine": _cosines(languages, IMPUTED)}


def _cosines(languages: pd.DataFrame, table: str, prefix: str = "") -> Floats:
    codes, features, data = lang2vec_table(table)
    rows = codes.get_indexer(pd.Index(languages["iso639_3"], dtype=object))
    vectors = data[rows][:, np.char.startswith(features, prefix)].astype(float)
    squares = vectors.sum(axis=1)
    squares[rows < 0] = np.nan
    # An isolate belongs to no family: its vector is all zeros, and like no other.
    cosines = np.asarray(vectors @ vectors.T / np.sqrt(np.maximum(np.outer(squares, squares), 1)))
    cosines[(rows[:, None] == rows) & (rows >= 0)] = 1
    return cosines
