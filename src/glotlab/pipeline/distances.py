"""The table of distances between the study's languages, from which the distance baselines learn."""

import sys
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.distances import lang2vec_similarities, uriel_distances
from glotlab.text.vocabulary import Lexicon, overlaps

COLUMNS = ["source", "target", "baseline", "measure", "value"]


def distance_table(languages: pd.DataFrame, lexicons: Mapping[str, Lexicon]) -> pd.DataFrame:
    """A row for each ordered pair and measure, with a warning for the languages that a baseline has to leave out."""
    codes = list(languages["code"])
    rows = _pair_rows("lang2vec", lang2vec_similarities(languages), codes)
    rows += _pair_rows("uriel", uriel_distances(languages), codes)
    for baseline, matrix in overlaps(lexicons).items():
        rows += _pair_rows(baseline, {"jaccard": matrix}, list(lexicons))
    pairs = pd.DataFrame(rows, columns=COLUMNS)

    for baseline, lack in {"lang2vec": "vector", "uriel": "vector or coordinates"}.items():
        _warn(codes, set(pairs.loc[pairs["baseline"] == baseline, "source"]), lack, f"the {baseline} baseline")
    _warn(codes, set(lexicons), "text", "the lexical baselines")
    return pairs


def text_sizes(lexicons: Mapping[str, Lexicon]) -> pd.DataFrame:
    """A row for each language that has text, with the counts that say how much."""
    rows = [{"language": code, **lexicon.counts} for code, lexicon in lexicons.items()]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["language"])


def _pair_rows(baseline: str, measures: Mapping[str, Floats], codes: list[str]) -> list[tuple[object, ...]]:
    """The ordered pairs, source-major, among the languages that have all of the baseline's measures."""
    known = [i for i in range(len(codes)) if not any(np.isnan(matrix[i, i]) for matrix in measures.values())]
    return [
        (codes[source], codes[target], baseline, measure, matrix[source, target])
        for measure, matrix in measures.items()
        for source in known
        for target in known
        if source != target
    ]


def _warn(codes: list[str], kept: set[str], lack: str, where: str) -> None:
    if absent := [code for code in codes if code not in kept]:
        print(f"warning: left out of {where}, with no {lack}: {', '.join(absent)}", file=sys.stderr)
