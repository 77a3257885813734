"""Evidence that needs no description of a grammar: lineage, script, location, and the size of a Wikipedia."""

from collections.abc import Sequence

import numpy as np

from glotlab.arrays import Flags, Floats
from glotlab.languages.conventions import PSEUDO_FAMILIES, UNCLASSIFIED
from glotlab.languages.distances import cosines, great_circle_km, language_frame
from glotlab.languages.names import Language
from glotlab.transfer.evidence.source import EvidenceSource, MeasuredPair

NEIGHBOURHOOD_KM = 3000  # nearness falls to 1/e at this distance


class Lineage(EvidenceSource):
    name = "lineage"
    measures = ("lineage",)

    def describe(self, language: Language) -> str:
        if not _ancestry(language):
            return ""
        family = language.lineage[0] if language.lineage else "an isolate"
        return f"{family} (a kind, not a family)" if in_pseudo_family(language) else family

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return _overlaps([_ancestry(language) for language in languages])

    def reason(self, measure: str, pair: MeasuredPair) -> str:
        if in_pseudo_family(pair.source) or in_pseudo_family(pair.target):
            return ""
        if not pair.similarity:
            return "unrelated"
        shared = [own for own, other in zip(pair.source.lineage, pair.target.lineage, strict=False) if own == other]
        closeness = "related" if pair.above_average else "only distantly related"
        return f"{closeness} ({shared[-1] if shared else pair.target.name})"

    def relates(self, language: Language) -> bool:
        return len(_ancestry(language)) > 1


class Script(EvidenceSource):
    name = "script"
    measures = ("script",)

    def describe(self, language: Language) -> str:
        return language.script

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return _overlaps([{language.script} - {""} for language in languages])

    def reason(self, measure: str, pair: MeasuredPair) -> str:
        return f"{'same' if pair.similarity else 'another'} script ({pair.source.script})"


class Location(EvidenceSource):
    name = "location"
    measures = ("geography",)

    def describe(self, language: Language) -> str:
        if language.latitude is None or language.longitude is None:
            return ""
        inherited = f", inherited from {language.located_as}" if language.located_as else ""
        return f"{language.latitude:.0f}°, {language.longitude:.0f}°{inherited}"

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return np.exp(-great_circle_km(language_frame(languages)) / NEIGHBOURHOOD_KM)

    def reason(self, measure: str, pair: MeasuredPair) -> str:
        direction = "nearer" if pair.above_average else "farther"
        if ancestor := pair.target.located_as or pair.source.located_as:
            return f"{direction} (by the location of {ancestor})"
        km = great_circle_km(language_frame([pair.source, pair.target]))[0, 1]
        return f"{direction} ({round(km, -1):,.0f} km)"


class Wikipedia(EvidenceSource):
    name = "Wikipedia"

    def describe(self, language: Language) -> str:
        return f"{language.wikipedia_articles:,} articles" if language.wikipedia_articles else ""

    def traits(self, languages: Sequence[Language]) -> Flags:
        return resources(languages)[:, None] > np.arange(4, 7, 0.25)


def resources(languages: Sequence[Language]) -> Floats:
    """A stand-in for how much text there is. The offset keeps a Wikipedia of stubs close to none at all."""
    return np.log10([1000.0 + (language.wikipedia_articles or 0) for language in languages])


def in_pseudo_family(language: Language) -> bool:
    """Two sign languages or two pidgins are of a kind, which the model may use, but they need not be related."""
    return not PSEUDO_FAMILIES.isdisjoint(language.lineage[:1])


def _ancestry(language: Language) -> set[str]:
    """Every node of Glottolog's tree from the root down to the language."""
    if not language.glottocode or not UNCLASSIFIED.isdisjoint(language.lineage[:1]):
        return set()
    path = [*language.lineage, language.glottocode]
    return {"/".join(path[: depth + 1]) for depth in range(len(path))}


def _overlaps(sets: list[set[str]]) -> Floats:
    members = sorted(set().union(*sets))
    return cosines(np.array([[member in own for member in members] for own in sets], float))
