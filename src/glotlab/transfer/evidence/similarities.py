"""Each similarity of each pair of some languages, with its evidence and its place among other pairs."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.names import Language, written_languages
from glotlab.transfer.evidence import registry
from glotlab.transfer.evidence.metadata import in_pseudo_family
from glotlab.transfer.evidence.source import EvidenceSource, Explanation
from glotlab.transfer.measures.quality import DECIMALS

COLUMNS = ["first", "second", "measure", "database", "similarity", "closer_than", "median", "evidence"]


def reference_languages() -> list[Language]:
    """The natural languages with a Wikipedia of some size: roughly, those that have enough text to be a source."""
    return [language for language in written_languages() if not in_pseudo_family(language)]


def similarity_table(languages: Sequence[Language], reference: Sequence[Language]) -> pd.DataFrame:
    """A row for each pair of `languages` and each measure of the registry. What is unknown is NaN.

    `closer_than` is the share of the pairs of `reference` languages that are less alike, and `median` is their median.
    Both leave out the pairs for which the measure is unknown.
    """
    measures = [(source, measure) for source in registry.SOURCES for measure in source.measures]
    between = {measure: source.similarity(measure, languages).round(DECIMALS) for source, measure in measures}
    usual = {measure: _known_pairs(source.similarity(measure, reference)) for source, measure in measures}
    medians = {measure: np.median(values) if len(values) else math.nan for measure, values in usual.items()}
    rows = []
    for (i, first), (j, second) in itertools.combinations(enumerate(languages), 2):
        for source, measure in measures:
            if np.isnan(similarity := between[measure][i, j]):
                explanation = _why_unknown(source, first, second)
            else:
                explanation = source.explain(measure, first, second)
            has_place = explanation.is_known and len(usual[measure])
            rows.append(
                {
                    "first": first.code,
                    "second": second.code,
                    "measure": measure,
                    "database": source.name,
                    "similarity": similarity if explanation.is_known else math.nan,
                    "closer_than": np.mean(usual[measure] < similarity) if has_place else math.nan,
                    "median": medians[measure],
                    "evidence": explanation.text,
                    **explanation.figures,
                }
            )
    figures = dict.fromkeys((name for source in registry.SOURCES for name in source.figures), float)
    return pd.DataFrame(rows, columns=[*COLUMNS, *figures]).astype(figures)


def _known_pairs(similarities: Floats) -> Floats:
    values = similarities[np.triu_indices_from(similarities, 1)]
    return values[~np.isnan(values)].round(DECIMALS)


def _why_unknown(source: EvidenceSource, first: Language, second: Language) -> Explanation:
    lacking = " or ".join(language.code for language in (first, second) if not source.describe(language))
    return Explanation(f"no {source.name} data for {lacking or 'this pair'}", is_known=False)
