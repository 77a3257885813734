"""Measure each pair of languages for the distance baselines: by lang2vec's vectors, and by the words of their text."""

import sys
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.distances import lang2vec_similarities, uriel_distances
from glotlab.pipeline.fetch.texts import DistancesConfig, texts
from glotlab.pipeline.files import read_table, write_table
from glotlab.pipeline.params import section
from glotlab.pipeline.work.store import WorkStore, project_root
from glotlab.text.overlap import lexicons, overlaps

COLUMNS = ["source", "target", "baseline", "measure", "value"]


def pair_rows(baseline: str, measures: Mapping[str, Floats], codes: list[str]) -> list[tuple[object, ...]]:
    """The ordered pairs, source-major, among the languages that have all of the baseline's measures."""
    known = [i for i in range(len(codes)) if not any(np.isnan(matrix[i, i]) for matrix in measures.values())]
    return [
        (codes[source], codes[target], baseline, measure, matrix[source, target])
        for measure, matrix in measures.items()
        for source in known
        for target in known
        if source != target
    ]


def main() -> None:
    config = section("distances", DistancesConfig)
    languages = read_table("data/features/languages.csv", as_text=True).query("included == 'True'")
    codes = list(languages["code"])
    editions = dict(zip(codes, languages["wikipedia"], strict=True))
    found = lexicons(texts(config, editions, WorkStore(project_root()).downloads), config.sizes)

    rows = pair_rows("lang2vec", lang2vec_similarities(languages), codes)
    rows += pair_rows("uriel", uriel_distances(languages), codes)
    for baseline, matrix in overlaps(found).items():
        rows += pair_rows(baseline, {"jaccard": matrix}, list(found))
    pairs = pd.DataFrame(rows, columns=COLUMNS)
    write_table("data/distances/pairs.csv", pairs)
    rows_of_texts = [{"language": code, **lexicon.counts} for code, lexicon in found.items()]
    counts = pd.DataFrame(rows_of_texts) if found else pd.DataFrame(columns=["language"])
    write_table("data/distances/texts.csv", counts)

    lacks = {"lang2vec": "vector", "uriel": "vector or coordinates"}
    for baseline, lack in lacks.items():
        warn(codes, set(pairs.loc[pairs["baseline"] == baseline, "source"]), lack, f"the {baseline} baseline")
    warn(codes, set(found), "text", "the lexical baselines")


def warn(codes: list[str], kept: set[str], lack: str, where: str) -> None:
    if absent := [code for code in codes if code not in kept]:
        print(f"warning: left out of {where}, with no {lack}: {', '.join(absent)}", file=sys.stderr)
