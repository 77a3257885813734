"""Choose the languages that Grambank describes well enough, and turn their features into designs.

A design is the matrix [pairs, columns] that describes each directed pair of languages to a model. `features` and
`languages` have a row for each language, indexed by code. `pairs` has the columns source and target.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.errors import InputError
from glotlab.languages.distances import great_circle_km
from glotlab.languages.typology import SEPARATOR, Database, code_set, coverage
from glotlab.transfer.config import FeaturesConfig


def pairs_among(scores: pd.DataFrame, languages: pd.Index) -> pd.DataFrame:
    """The scores between these languages, sorted by source and then by target, in the order of `languages`."""
    kept = scores[scores["source"].isin(languages) & scores["target"].isin(languages)]
    source, target = ends(kept, languages)
    return kept.iloc[np.lexsort((target, source))].reset_index(drop=True)


def ends(pairs: pd.DataFrame, languages: pd.Index) -> tuple[Numbers, Numbers]:
    """The indices in `languages` of each pair's source and target."""
    index = {language: i for i, language in enumerate(languages.tolist())}
    source, target = (np.array([index[code] for code in pairs[end].tolist()], np.intp) for end in ("source", "target"))
    return source, target


# Choosing the languages


def above_floor(languages: pd.DataFrame, scores: pd.DataFrame, floor: float) -> pd.DataFrame:
    """The languages whose coverage reaches the floor, and that have a score with another such language."""
    covered = languages[languages["coverage"] >= floor]
    pairs = pairs_among(scores, covered.index)
    return covered[covered.index.isin(pairs["source"]) | covered.index.isin(pairs["target"])]


def can_leave_one_out(pairs: pd.DataFrame) -> bool:
    """Whether every LOLO fold has a pair to train on, which fails if one language is in every pair."""
    return len(pairs) > 0 and pd.concat([pairs["source"], pairs["target"]]).value_counts().max() < len(pairs)


def select_languages(
    candidates: pd.DataFrame, scores: pd.DataFrame, databases: Mapping[str, Database], config: FeaturesConfig
) -> pd.DataFrame:
    """Every candidate, sorted by Glottocode, with its coverage and whether it is `included`.

    A language that Grambank lacks has no coverage, and is left out at any floor. Family and genus are WALS's if it
    is given, and empty for the languages that it lacks.
    """
    grambank = databases["grambank"]
    known = grambank.languages.assign(coverage=coverage(grambank.codes))
    if "wals" in databases:
        known[["family", "genus"]] = (
            databases["wals"].languages[["family", "genus"]].reindex(known.index, fill_value="")
        )
    languages = candidates.sort_values("glottocode", kind="stable").join(known, on="glottocode")
    included = above_floor(languages, scores, config.coverage_floor).index
    languages["included"] = languages.index.isin(included)
    described = languages.dropna(subset="coverage")
    if len(described) < len(languages) and not can_leave_one_out(pairs_among(scores, described.index)):
        raise InputError(
            f"Grambank describes {len(described)} of the {len(languages)} languages in matrix.path, and lacks "
            f"{', '.join(languages.index.difference(described.index))}. The transfer study needs at least 3, of which "
            "none is in every pair. Add such languages, or take transfer out of `studies` and test the ranker on your "
            "table with `glotlab evaluate`, which does not need Grambank"
        )
    if not can_leave_one_out(pairs_among(scores, included)):
        raise InputError(
            f"features.coverage_floor is {config.coverage_floor}, which leaves {len(included)} languages. Holding "
            "one out needs at least 3, and none may be in every pair: lower the floor. `glotlab evaluate` and the "
            "stage `evaluate` do not need Grambank"
        )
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


# Designs


def language_numbers(languages: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """A design that identifies the source and the target by number, and says nothing else about them."""
    return np.column_stack(ends(pairs, languages.index)).astype(float)


def typology_design(features: pd.DataFrame, pairs: pd.DataFrame) -> NDArray[np.uint8]:
    """The paper's design of 0s and 1s: [M_source, M_target, Δ].

    M is a language's one-hot features, with a column for each code seen in these languages. A missing value is all
    zeros. Δ has a column for each feature, which is 1 where the code sets differ. Missing differs from present.
    """
    source, target = ends(pairs, features.index)
    blocks = _one_hot(features)
    profiles = np.hstack(blocks)
    differs = np.stack([(block[:, None] != block).any(axis=2) for block in blocks], axis=2)
    return np.hstack([profiles[source], profiles[target], differs[source, target]]).astype(np.uint8)


def feature_of_column(features: pd.DataFrame) -> Numbers:
    """For each column of `typology_design`, the number of the feature that it comes from."""
    numbers = np.arange(features.shape[1])
    profile = np.repeat(numbers, [block.shape[1] for block in _one_hot(features)])
    return np.concatenate([profile, profile, numbers])


def similarity(features: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """Among the features known for both languages, the share whose code sets overlap; 0 if there are none."""
    source, target = ends(pairs, features.index)
    known, overlapping = np.zeros(len(pairs)), np.zeros(len(pairs))
    for block in _one_hot(features):
        known += block[source].any(axis=1) & block[target].any(axis=1)
        overlapping += (block[source] & block[target]).any(axis=1)
    return (overlapping / np.maximum(known, 1))[:, None]


def pair_measures(features: pd.DataFrame, languages: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """Similarity, genealogical distance, great-circle kilometres, and whether the scripts differ."""
    source, target = ends(pairs, languages.index)
    paths = [
        [*filter(None, lineage.split(SEPARATOR)), glottocode]
        for lineage, glottocode in zip(languages["lineage"], languages["glottocode"], strict=True)
    ]
    genealogy = [_path_distance(paths[s], paths[t]) for s, t in zip(source, target, strict=True)]
    kilometres = great_circle_km(languages)[source, target]
    scripts = languages["script"].to_numpy()
    return np.column_stack([similarity(features, pairs), genealogy, kilometres, scripts[source] != scripts[target]])


def metadata_designs(languages: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, Floats]:
    """Designs of script, family and Wikipedia size, and of all three. Two unknown families or genera do not match."""
    source, target = ends(pairs, languages.index)

    def same(column: str) -> Flags:
        values = languages[column].to_numpy()
        return np.asarray((values[source] == values[target]) & (values[source] != ""))

    designs = {
        "script": np.column_stack([same("script")]).astype(float),
        "family": np.column_stack([same("family"), same("genus")]).astype(float),
        "articles": log_articles(languages, pairs),
    }
    return designs | {"metadata": np.hstack(list(designs.values()))}


def log_articles(languages: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """[pairs, 2]: the logarithm of the number of articles in the source's Wikipedia, and in the target's."""
    articles = languages["wikipedia_articles"].to_numpy(float)
    return np.asarray(np.log1p(articles[np.column_stack(ends(pairs, languages.index))]))


def _one_hot(features: pd.DataFrame) -> list[Flags]:
    """For each feature, [languages, codes], with the codes sorted as text."""
    blocks = []
    for cells in features.to_numpy().T:
        sets = [code_set(cell) for cell in cells]
        codes = sorted(frozenset().union(*sets))
        blocks.append(np.array([[code in own for code in codes] for own in sets], dtype=bool))
    return blocks


def _path_distance(a: list[str], b: list[str]) -> float:
    """1 minus the share of two paths from the root of Glottolog's tree that they have in common."""
    shared = sum(a[:depth] == b[:depth] for depth in range(1, min(len(a), len(b)) + 1))
    return 1 - 2 * shared / (len(a) + len(b))
