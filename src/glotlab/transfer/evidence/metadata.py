"""Evidence that needs no description of a grammar: lineage, script, location, and the size of a Wikipedia."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from glotlab.arrays import Floats
from glotlab.languages.conventions import PSEUDO_FAMILIES, UNCLASSIFIED
from glotlab.languages.distances import cosines, great_circle_km, language_frame
from glotlab.languages.names import Language
from glotlab.transfer.evidence.source import EvidenceSource, Explanation

NEIGHBOURHOOD_KM = 3000  # nearness falls to 1/e at this distance
HAN_SCRIPTS = {"Hani", "Hant", "Jpan"}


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

    def reason(self, measure: str, source: Language, target: Language) -> str:
        if in_pseudo_family(source) or in_pseudo_family(target):
            return ""
        shared = _shared_ancestors(source, target)
        return f"related ({shared[-1] if shared else target.name})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        if first.glottocode == second.glottocode:
            return Explanation("the same language")
        for language, dialect in (first, second), (second, first):
            if language.name in dialect.lineage[len(language.lineage) :]:
                return Explanation(f"{dialect.code} is classified under {language.name}")
        shared = _shared_ancestors(first, second)
        if kinds := [one for one in (first, second) if in_pseudo_family(one)]:
            # Glottolog files these by their kind, and so says nothing of their descent. Esperanto is not unrelated to
            # French, and two pidgins are not relatives.
            filed = f"both are filed under {shared[-1]}, but " if shared else ""
            return Explanation(f"{filed}{kinds[0].lineage[0]} is a kind, not a family", is_known=False)
        if not shared:
            return Explanation(f"no known relation: {self.describe(first)} and {self.describe(second)}")
        if len(shared) == 1:
            return Explanation(f"different branches of {shared[0]}")
        return Explanation(f"both are {shared[-1]}, within {shared[0]}")

    def relates(self, language: Language) -> bool:
        return len(_ancestry(language)) > 1


class Script(EvidenceSource):
    name = "script"
    measures = ("script",)

    def describe(self, language: Language) -> str:
        return language.script

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return _overlaps([{language.script} - {""} for language in languages])

    def reason(self, measure: str, source: Language, target: Language) -> str:
        return f"same script ({source.script})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        if first.script == second.script:
            return Explanation(f"both {first.script}")
        overlap = ", though they share many Han characters" if {first.script, second.script} <= HAN_SCRIPTS else ""
        return Explanation(f"{first.script} and {second.script}{overlap}")


class Location(EvidenceSource):
    name = "location"
    measures = ("geography",)
    figures = ("km",)

    def describe(self, language: Language) -> str:
        if language.latitude is None or language.longitude is None:
            return ""
        inherited = f", inherited from {language.located_as}" if language.located_as else ""
        return f"{language.latitude:z.0f}°, {language.longitude:z.0f}°{inherited}"

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return np.exp(-great_circle_km(language_frame(languages)) / NEIGHBOURHOOD_KM)

    def reason(self, measure: str, source: Language, target: Language) -> str:
        if ancestor := target.located_as or source.located_as:
            return f"nearer (by the location of {ancestor})"
        km = great_circle_km(language_frame([source, target]))[0, 1]
        return f"nearer ({round(km, -1):,.0f} km)"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        km = float(great_circle_km(language_frame([first, second]))[0, 1])
        ancestors = " and ".join(dict.fromkeys(filter(None, [first.located_as, second.located_as])))
        inherited = f", by the location of {ancestors}" if ancestors else ""
        return Explanation(f"{round(km, -1):,.0f} km apart{inherited}", {"km": km})


class Wikipedia(EvidenceSource):
    name = "Wikipedia"

    def describe(self, language: Language) -> str:
        return f"{language.wikipedia_articles:,} articles" if language.wikipedia_articles else ""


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


def _shared_ancestors(first: Language, second: Language) -> list[str]:
    """From the root down. Two families may each have a branch of the same name, which is not shared."""
    levels = zip(first.lineage, second.lineage, strict=False)
    return [own for own, _ in takewhile(lambda names: names[0] == names[1], levels)]


def _overlaps(sets: list[set[str]]) -> Floats:
    members = sorted(set().union(*sets))
    return cosines(np.array([[member in own for member in members] for own in sets], float))
