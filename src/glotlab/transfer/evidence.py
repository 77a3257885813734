"""Evidence about how alike two languages are, which needs no transfer score: typology, lineage, script and location.

Each database or kind of fact is an `EvidenceSource`. `Evidence` gathers them for the ranker, and `similarity_table`
for `glotlab compare`.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from glotlab.arrays import Floats, Numbers
from glotlab.languages.conventions import PSEUDO_FAMILIES, UNCLASSIFIED
from glotlab.languages.distances import (
    ATTESTED,
    IMPUTED,
    URIEL_PARTS,
    cosines,
    great_circle_km,
    km_between,
    lang2vec_table,
    language_frame,
    uriel_cosines,
    uriel_vectors,
)
from glotlab.languages.names import Language, written_languages
from glotlab.languages.typology import grambank_binary, packaged_grambank
from glotlab.transfer.measures import DECIMALS

FEWEST_GRAMBANK_VALUES = 20  # A cosine over fewer features is mostly noise.
NEIGHBOURHOOD_KM = 3000  # Geographic similarity falls to 1/e at this distance.
HAN_SCRIPTS = {"Hani", "Hant", "Jpan"}
SIMILARITY_COLUMNS = ["first", "second", "measure", "database", "similarity", "closer_than", "median", "evidence"]


class Explanation(NamedTuple):
    """The evidence behind one similarity of two languages."""

    text: str
    figures: Mapping[str, float] = {}  # the numbers in the text, under the names of `EvidenceSource.figures`
    is_known: bool = True  # False if the similarity can be computed, but has no data behind it


class EvidenceSource(ABC):
    """A database, or a kind of fact, that describes languages.

    To add one, write a subclass in this file and list it in `SOURCES`. The ranker then learns from its similarities,
    gives them as reasons, and shows its description of the target. `glotlab compare` lists them too.
    """

    name: ClassVar[str]  # as the output shows it
    measures: ClassVar[tuple[str, ...]] = ()  # the names of its similarities, which no other source may use
    is_typology: ClassVar[bool] = False  # whether the similarities are cosines of typological features
    figures: ClassVar[tuple[str, ...]] = ()  # the numbers that `explain` gives, each a column of `glotlab.compare`

    @abstractmethod
    def describe(self, language: Language) -> str:
        """A few words on what this source knows of the language, or an empty text if it knows nothing."""

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        """[languages, languages] for one of `measures`: higher for more alike, and NaN where either is unknown.

        A value must depend only on its two languages, and not on the others listed. The ranker uses the matrix as a
        kernel, so it must be positive semidefinite with a diagonal of 1, as `languages.distances.cosines` is.
        """
        raise NotImplementedError(f"{self.name} lists the measure {measure!r}, and must compute it")

    def reason(self, measure: str, source: Language, target: Language) -> str:
        """A phrase that says why `source` is more like `target` than most languages are, or an empty text for none."""
        return f"closer {measure} ({self.name})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        """The data behind the similarity of two languages. This is called only where the similarity is not NaN."""
        return Explanation("; ".join(f"{language.code}: {self.describe(language)}" for language in (first, second)))

    def relates(self, language: Language) -> bool:
        """Whether this source knows enough to relate the language to others."""
        return bool(self.measures and self.describe(language))


# Typological evidence


class Grambank(EvidenceSource):
    name = "Grambank"
    measures = ("grammar",)
    is_typology = True
    figures = ("known_for_both", "agreeing")

    def describe(self, language: Language) -> str:
        share = _grambank_shares().get(language.glottocode)
        return f"{share:.0%} of its features" if share else ""

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        glottocodes = [language.glottocode for language in languages]
        return cosines(np.nan_to_num(_centred_grambank().reindex(glottocodes).to_numpy()))

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        """Count Grambank's own features. The cosine uses binary columns, of which some features have two."""
        known, agreeing = _agreement(_grambank_codes()[first.glottocode], _grambank_codes()[second.glottocode])
        figures = {"known_for_both": known, "agreeing": agreeing}
        if known < FEWEST_GRAMBANK_VALUES:
            return Explanation(f"too few features are known for both ({known})", figures, is_known=False)
        return Explanation(f"agree on {agreeing} of {known} features known for both", figures)


class Uriel(EvidenceSource):
    name = "URIEL"
    measures = tuple(URIEL_PARTS)
    is_typology = True
    figures = ("known_for_both", "agreeing", "imputed")

    def describe(self, language: Language) -> str:
        codes, features, _ = lang2vec_table(ATTESTED)
        if language.iso639_3 not in codes:
            return ""
        return f"{_attested(language)} of {len(features)} features attested, the rest imputed"

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        return uriel_cosines([language.iso639_3 for language in languages], IMPUTED, URIEL_PARTS[measure])

    def reason(self, measure: str, source: Language, target: Language) -> str:
        attested = all(_attested(language, URIEL_PARTS[measure]) for language in (source, target))
        shown = "sound inventory" if measure == "inventory" else measure
        return f"closer {shown} ({'URIEL' if attested else 'URIEL, imputed'})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        prefix = URIEL_PARTS[measure]
        own, other = _uriel_values(first.iso639_3, prefix), _uriel_values(second.iso639_3, prefix)
        (known, agreeing), total = _agreement(own, other), len(own)
        figures = {"known_for_both": known, "agreeing": agreeing, "imputed": total - known}
        blank = [language for language in (first, second) if not _attested(language, prefix)]
        if measure != "syntax" and any(language.lineage[:1] == ("Sign Language",) for language in blank):
            return Explanation("URIEL describes speech sounds, not signs", figures, is_known=False)
        if blank:
            codes = " and ".join(language.code for language in blank)
            return Explanation(f"a guess: all {total} features are imputed for {codes}", figures)
        if not known:
            return Explanation(f"a guess: none of the {total} features is attested for both", figures)
        imputed = f"; {total - known} imputed" if known < total else ""
        return Explanation(f"agree on {agreeing} of {known} attested for both{imputed}", figures)

    def relates(self, language: Language) -> bool:
        """A vector that URIEL imputed from nothing but the language's neighbours does not count."""
        return _attested(language) > 0


def _attested(language: Language, prefix: str = "") -> int:
    """How many of URIEL's features with this prefix are attested for the language, rather than imputed."""
    return int(np.count_nonzero(_uriel_values(language.iso639_3, prefix) >= 0))


def _agreement(own: Floats, other: Floats) -> tuple[int, int]:
    """How many features are known for both languages, and on how many of those they agree. Unknown is negative."""
    both = np.minimum(own, other) >= 0
    return int(np.count_nonzero(both)), int(np.count_nonzero(both & (own == other)))


# `glotlab compare` asks about a language once for each pair that it is in, so these look-ups are cached.


@cache
def _uriel_values(code: str, prefix: str) -> Floats:
    return np.asarray(uriel_vectors([code], ATTESTED, prefix)[0])


@cache
def _grambank_codes() -> dict[str, Floats]:
    """By Glottocode, each feature's code as a number, or -1 if it is unknown."""
    codes = packaged_grambank().codes
    return dict(zip(codes.index, codes.replace("", "-1").astype(float).to_numpy(), strict=True))


@cache
def _grambank_shares() -> dict[Hashable, float]:
    """By Glottocode, the share of the binary features that is known."""
    return _centred_grambank().notna().mean(axis=1).to_dict()


@cache
def _centred_grambank() -> pd.DataFrame:
    """By Glottocode, each binary feature minus its mean over the world's languages, and NaN where it is unknown.

    These are urielplus's binary columns as they stand, since decoding them to Grambank's codes would slow `rank` down.
    """
    binary = grambank_binary()
    binary = binary[(binary.to_numpy() >= 0).sum(axis=1) >= FEWEST_GRAMBANK_VALUES]
    values = np.where(binary.to_numpy() >= 0, binary, np.nan)
    return pd.DataFrame(values - np.nanmean(values, axis=0), binary.index)


# Evidence that needs no description of the grammar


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
            # Glottolog groups these by kind, which says nothing of their descent: it would be wrong to call
            # Esperanto unrelated to French, or two pidgins relatives.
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
        return f"nearer ({round(_km_apart(source, target), -1):,.0f} km)"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        km = _km_apart(first, second)
        ancestors = " and ".join(dict.fromkeys(filter(None, [first.located_as, second.located_as])))
        inherited = f", by the location of {ancestors}" if ancestors else ""
        return Explanation(f"{round(km, -1):,.0f} km apart{inherited}", {"km": km})


class Wikipedia(EvidenceSource):
    name = "Wikipedia"

    def describe(self, language: Language) -> str:
        return f"{language.wikipedia_articles:,} articles" if language.wikipedia_articles else ""


def _km_apart(first: Language, second: Language) -> float:
    degrees = np.array([first.latitude, first.longitude, second.latitude, second.longitude], float)
    return float(km_between(*np.radians(degrees)))


def resources(languages: Sequence[Language]) -> Floats:
    """log10 of each language's Wikipedia size, a proxy for its text. Adding 1,000 keeps a tiny one close to none."""
    return np.log10([1000.0 + (language.wikipedia_articles or 0) for language in languages])


def in_pseudo_family(language: Language) -> bool:
    """Whether Glottolog groups the language by its kind, as with sign languages and pidgins, and not by descent."""
    return not PSEUDO_FAMILIES.isdisjoint(language.lineage[:1])


@cache
def _ancestry(language: Language) -> set[str]:
    """Every node of Glottolog's tree from the root down to the language."""
    if not language.glottocode or not UNCLASSIFIED.isdisjoint(language.lineage[:1]):
        return set()
    path = [*language.lineage, language.glottocode]
    return {"/".join(path[: depth + 1]) for depth in range(len(path))}


def _shared_ancestors(first: Language, second: Language) -> list[str]:
    """The common ancestors, from the root down. A branch of the same name in another family does not count."""
    levels = zip(first.lineage, second.lineage, strict=False)
    return [own for own, _ in takewhile(lambda names: names[0] == names[1], levels)]


def _overlaps(sets: list[set[str]]) -> Floats:
    """[sets, sets]: the cosines of the sets' indicator vectors."""
    columns = {member: column for column, member in enumerate(sorted(set().union(*sets)))}
    indicators = np.zeros((len(sets), len(columns)))
    for row, own in zip(indicators, sets, strict=True):
        row[[columns[member] for member in own]] = 1
    return cosines(indicators)


# All the sources together

SOURCES: list[EvidenceSource] = [Grambank(), Uriel(), Lineage(), Script(), Location(), Wikipedia()]
# The similarities that are cosines of typological features.
TYPOLOGY = tuple(measure for source in SOURCES if source.is_typology for measure in source.measures)


class Evidence:
    """Every source's similarities among some languages. Each value depends only on its two languages.

    `pretrained` has the codes of the languages that the encoder was pretrained on. With no encoder, all count as such.
    """

    def __init__(self, languages: Mapping[str, Language], pretrained: Collection[str] | None = None) -> None:
        self.languages = dict(sorted(languages.items()))  # so that no result depends on a file's order
        self.codes = pd.Index(list(self.languages), dtype=object)
        self._index_of = {code: index for index, code in enumerate(self.languages)}
        self._source_of = {measure: source for source in SOURCES for measure in source.measures}
        listed = list(self.languages.values())
        # Each is [languages, languages], higher for more alike, and NaN where either language is unknown.
        self.similarities = {measure: source.similarity(measure, listed) for measure, source in self._source_of.items()}
        self.resources = resources(listed)  # [languages]
        self.is_pretrained = np.array([pretrained is None or one.code in pretrained for one in listed])

    def __sklearn_clone__(self) -> Self:
        """Evidence is never fitted or changed, so the copies of a model can share it."""
        return self

    def ends(self, pairs: pd.DataFrame) -> tuple[Numbers, Numbers]:
        """The indices in `codes` of each pair's source and target."""
        return self.sources_of(pairs), self._indices(pairs["target"])

    def _indices(self, codes: "pd.Series[str]") -> Numbers:
        """Each distinct code is looked up once, since every fit of the ranker asks about all its pairs many times."""
        numbers, distinct = codes.array.factorize(use_na_sentinel=False)
        return np.take(np.array([self._index_of[code] for code in np.asarray(distinct)], np.intp), numbers)

    def sources_of(self, pairs: pd.DataFrame) -> Numbers:
        """The index in `codes` of each pair's source."""
        return self._indices(pairs["source"])

    def target_of(self, pairs: pd.DataFrame) -> int:
        """The index in `codes` of the one target that these pairs share."""
        return self._index_of[pairs["target"].iloc[0]]

    def reason(self, measure: str, source: int, target: int) -> str:
        """A phrase that says how the languages at these two indices in `codes` are alike by the measure."""
        return self._source_of[measure].reason(measure, *(self.languages[self.codes[one]] for one in (source, target)))


def describe_evidence(language: Language) -> dict[str, str]:
    """What each source knows of the language. A source that knows nothing has an empty text."""
    return {source.name: source.describe(language) for source in SOURCES}


def has_typology(language: Language) -> bool:
    return any(source.relates(language) for source in SOURCES if source.is_typology)


def is_blank(language: Language) -> bool:
    """Whether no source knows enough to relate the language to any other."""
    return not any(source.relates(language) for source in reversed(SOURCES))  # The last ones are the fastest.


def blank_notes(evidence: Evidence) -> list[str]:
    blank = [language for language in evidence.languages.values() if is_blank(language)]
    return [
        f"Nothing is known about {language} but its scores: it counts as an average language." for language in blank
    ]


# The table of `glotlab compare`


def reference_languages() -> list[Language]:
    """The natural languages with a Wikipedia of some size: roughly, those that have enough text to be a source."""
    return [language for language in written_languages() if not in_pseudo_family(language)]


def similarity_table(languages: Sequence[Language], reference: Sequence[Language]) -> pd.DataFrame:
    """A row for each pair of `languages` and each measure of `SOURCES`. What is unknown is NaN.

    `closer_than` is the share of the pairs of `reference` languages that are less alike, and `median` is their median.
    Both leave out the pairs for which the measure is unknown.
    """
    measures = [(source, measure) for source in SOURCES for measure in source.measures]
    between = {measure: source.similarity(measure, languages).round(DECIMALS) for source, measure in measures}
    usual = {measure: _known_pairs(source.similarity(measure, reference)) for source, measure in measures}
    medians = {measure: np.median(values) if len(values) else math.nan for measure, values in usual.items()}
    shares = {
        measure: np.searchsorted(values, between[measure]) / (len(values) or 1) for measure, values in usual.items()
    }
    rows = []
    for (i, first), (j, second) in itertools.combinations(enumerate(languages), 2):
        for source, measure in measures:
            if math.isnan(similarity := between[measure][i, j]):
                explanation = _why_unknown(source, first, second)
            else:
                explanation = source.explain(measure, first, second)
            has_percentile = explanation.is_known and len(usual[measure])
            rows.append(
                {
                    "first": first.code,
                    "second": second.code,
                    "measure": measure,
                    "database": source.name,
                    "similarity": similarity if explanation.is_known else math.nan,
                    "closer_than": shares[measure][i, j] if has_percentile else math.nan,
                    "median": medians[measure],
                    "evidence": explanation.text,
                    **explanation.figures,
                }
            )
    figures = dict.fromkeys((name for source in SOURCES for name in source.figures), float)
    return pd.DataFrame(rows, columns=[*SIMILARITY_COLUMNS, *figures]).astype(figures)


def similarity_matrices(table: pd.DataFrame, codes: list[str]) -> dict[str, pd.DataFrame]:
    """A `similarity_table` as a symmetric matrix for each measure, by its title. The diagonal is NaN."""
    matrices = {}
    for (measure, database), rows in table.groupby(["measure", "database"], sort=False):
        half = rows.pivot(index="first", columns="second", values="similarity").reindex(index=codes, columns=codes)
        matrices[measure_title(str(measure), str(database))] = half.fillna(half.T)
    return matrices


def measure_title(measure: str, database: str) -> str:
    is_database = database[0].isupper()  # "Grambank" and "URIEL", but not "script" or "lineage"
    return f"{measure} ({database})" if is_database else measure


def _known_pairs(similarities: Floats) -> Floats:
    """The similarity of each pair for which it is known, in ascending order."""
    values = similarities[np.triu_indices_from(similarities, 1)]
    return np.sort(values[~np.isnan(values)].round(DECIMALS))


def _why_unknown(source: EvidenceSource, first: Language, second: Language) -> Explanation:
    lacking = " or ".join(language.code for language in (first, second) if not source.describe(language))
    return Explanation(f"no {source.name} data for {lacking or 'this pair'}", is_known=False)
