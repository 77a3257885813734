"""Designs: the numbers that describe each directed pair of languages to a model.

`features` and `languages` have a row for each language, indexed by code. `pairs` has the columns source and target.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.languages.distances import great_circle_km
from glotlab.languages.typology import SEPARATOR, code_set


def pairs_among(scores: pd.DataFrame, languages: pd.Index) -> pd.DataFrame:
    """The scores between these languages, source-major in their order."""
    kept = scores[scores["source"].isin(languages) & scores["target"].isin(languages)]
    source, target = ends(kept, languages)
    return kept.iloc[np.lexsort((target, source))].reset_index(drop=True)


def language_numbers(languages: pd.DataFrame, pairs: pd.DataFrame) -> Floats:
    """A design that identifies the source and the target by number, and says nothing else about them."""
    return np.column_stack(ends(pairs, languages.index)).astype(float)


def typology_design(features: pd.DataFrame, pairs: pd.DataFrame) -> NDArray[np.uint8]:
    """[M_source, M_target, Δ].

    M has a column for each code seen in these languages, and a missing value is all zeros. Δ has a column for
    each feature, which is 1 where the code sets differ; missing differs from present.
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


def ends(pairs: pd.DataFrame, languages: pd.Index) -> tuple[Numbers, Numbers]:
    """The places among `languages` of each pair's source and target."""
    place = {language: i for i, language in enumerate(languages.tolist())}
    source, target = (np.array([place[code] for code in pairs[end].tolist()], np.intp) for end in ("source", "target"))
    return source, target


def _one_hot(features: pd.DataFrame) -> list[Flags]:
    """For each feature, [languages, codes], with the codes sorted as text."""
    blocks = []
    for cells in features.to_numpy().T:
        sets = [code_set(cell) for cell in cells]
        codes = sorted(frozenset().union(*sets))
        blocks.append(np.array([[code in own for code in codes] for own in sets], dtype=bool))
    return blocks


def _path_distance(a: list[str], b: list[str]) -> float:
    shared = sum(a[:depth] == b[:depth] for depth in range(1, min(len(a), len(b)) + 1))
    return 1 - 2 * shared / (len(a) + len(b))
