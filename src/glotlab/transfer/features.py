"""Choose the languages that Grambank describes well enough, and gather their features."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from glotlab.errors import InputError, require
from glotlab.languages.typology import Database, coverage
from glotlab.transfer.design import pairs_among


@dataclass(frozen=True)
class FeaturesConfig:
    coverage_floor: float

    def __post_init__(self) -> None:
        require(self, "coverage_floor", 0 <= self.coverage_floor <= 1, "a share, from 0 to 1")


def above_floor(languages: pd.DataFrame, scores: pd.DataFrame, floor: float) -> pd.DataFrame:
    """The languages whose coverage reaches the floor, and that have a score with another such language."""
    covered = languages[languages["coverage"] >= floor]
    pairs = pairs_among(scores, covered.index)
    return covered[covered.index.isin(pairs["source"]) | covered.index.isin(pairs["target"])]


def can_leave_one_out(pairs: pd.DataFrame) -> bool:
    """Whether every fold has a pair to train on."""
    return len(pairs) > 0 and pd.concat([pairs["source"], pairs["target"]]).value_counts().max() < len(pairs)


def select_languages(
    candidates: pd.DataFrame, scores: pd.DataFrame, databases: Mapping[str, Database], config: FeaturesConfig
) -> pd.DataFrame:
    """Every candidate, sorted by Glottocode, with its coverage and whether it is `included`.

    A language that Grambank lacks has no coverage, and is left out at any floor. Family and genus are WALS's if it
    is given, and empty for the languages that it lacks.
    """
    grambank = databases["grambank"]
    places = grambank.places.assign(coverage=coverage(grambank.codes))
    if "wals" in databases:
        places[["family", "genus"]] = databases["wals"].places[["family", "genus"]].reindex(places.index, fill_value="")
    languages = candidates.sort_values("glottocode", kind="stable").join(places, on="glottocode")
    included = above_floor(languages, scores, config.coverage_floor).index
    languages["included"] = languages.index.isin(included)
    if not can_leave_one_out(pairs_among(scores, included)):
        raise InputError(
            f"features.coverage_floor is {config.coverage_floor}, which leaves {len(included)} languages. Holding "
            "one out needs at least 3, and none may be in every pair: lower the floor. `glotlab evaluate` and the "
            "stage `evaluate` do not need Grambank"
        )
    described = languages.dropna(subset="coverage")
    for column in "latitude", "longitude":
        if len(unplaced := described[pd.to_numeric(described[column], errors="coerce").isna()]):
            raise InputError(f"Grambank's languages.csv gives no {column} for {unplaced['glottocode'].iloc[0]}")
    return languages


def feature_table(languages: pd.DataFrame, databases: Mapping[str, Database]) -> pd.DataFrame:
    """A row for each language that Grambank describes, and a column `database:feature` for each feature."""
    glottocodes = languages.dropna(subset="coverage")["glottocode"]
    blocks = [
        database.codes.reindex(glottocodes, fill_value="").add_prefix(f"{name}:")
        for name, database in databases.items()
    ]
    return pd.concat(blocks, axis=1).set_axis(glottocodes.index)


def database_blocks(features: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The columns of a feature table, by the database that they come from."""
    names = features.columns.str.split(":").str[0]
    return {name: features.loc[:, names == name] for name in names.unique()}
