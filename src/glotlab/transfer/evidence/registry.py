"""The sources of evidence, and all that they say together about a set of languages."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd

from glotlab.arrays import Numbers
from glotlab.languages.names import Language
from glotlab.transfer.evidence.metadata import Lineage, Location, Script, Wikipedia, resources
from glotlab.transfer.evidence.source import EvidenceSource
from glotlab.transfer.evidence.typology import Grambank, Uriel

SOURCES: list[EvidenceSource] = [
    Grambank(),
    Uriel(),
    Lineage(),
    Script(),
    Location(),
    Wikipedia(),
]
# The similarities that are cosines of typological features.
TYPOLOGY = tuple(measure for source in SOURCES if source.is_typology for measure in source.measures)


class Evidence:
    """How alike some languages are. Each measure concerns two languages alone, whatever others are listed."""

    def __init__(self, languages: Mapping[str, Language]) -> None:
        self.languages = dict(sorted(languages.items()))  # so that no result depends on a file's order
        self.codes = pd.Index(list(self.languages), dtype=object)
        self._place_of = {code: place for place, code in enumerate(self.languages)}
        self._source_of = {measure: source for source in SOURCES for measure in source.measures}
        listed = list(self.languages.values())
        # Each is [languages, languages], higher for more alike, and NaN where either language is unknown.
        self.similarities = {measure: source.similarity(measure, listed) for measure, source in self._source_of.items()}
        self.resources = resources(listed)  # [languages]

    def __sklearn_clone__(self) -> Self:
        """Evidence is never fitted or changed, so the copies of a model can share it."""
        return self

    def ends(self, pairs: pd.DataFrame) -> tuple[Numbers, Numbers]:
        """The places in `codes` of each pair's source and target."""
        return self._places(pairs["source"]), self._places(pairs["target"])

    def _places(self, codes: "pd.Series[str]") -> Numbers:
        """Each distinct code is looked up once, since every fit of the ranker asks about all its pairs many times."""
        numbers, distinct = codes.array.factorize(use_na_sentinel=False)
        return np.take(np.array([self._place_of[code] for code in np.asarray(distinct)], np.intp), numbers)

    def target_of(self, pairs: pd.DataFrame) -> int:
        """The place of the one target that these pairs share."""
        return int(self.ends(pairs[:1])[1][0])

    def reason(self, measure: str, source: int, target: int) -> str:
        """In words, that the languages at these two places in `codes` are alike by the measure."""
        return self._source_of[measure].reason(measure, *(self.languages[self.codes[one]] for one in (source, target)))


def describe_evidence(language: Language) -> dict[str, str]:
    """What each source knows of the language. A source that knows nothing has an empty text."""
    return {source.name: source.describe(language) for source in SOURCES}


def has_typology(language: Language) -> bool:
    return any(source.relates(language) for source in SOURCES if source.is_typology)


def is_blank(language: Language) -> bool:
    """Whether nothing relates the language to any other."""
    return not any(source.relates(language) for source in SOURCES)


def blank_notes(evidence: Evidence) -> list[str]:
    blank = [language for language in evidence.languages.values() if is_blank(language)]
    return [
        f"Nothing is known about {language} but its scores: it counts as an average language." for language in blank
    ]
