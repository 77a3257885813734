"""What is known about any language before a score is seen: Grambank, URIEL, lineage, script, place and Wikipedia."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from glotlab.arrays import Floats, Numbers
from glotlab.languages.conventions import PSEUDO_FAMILIES, UNCLASSIFIED
from glotlab.languages.distances import IMPUTED, great_circle_km
from glotlab.languages.names import Language
from glotlab.languages.packaged import grambank_binary, lang2vec_table
from glotlab.transfer.design import ends

URIEL_PARTS = {"syntax": "S_", "phonology": "P_", "inventory": "INV_"}
TYPOLOGY = ("grammar", *URIEL_PARTS)  # the similarities that are cosines of features
FEWEST_GRAMBANK_VALUES = 20  # a cosine over fewer is noise
NEIGHBOURHOOD_KM = 3000  # nearness falls to 1/e at this distance


class Evidence:
    """How alike some languages are. Each measure concerns two languages alone, whatever others are listed."""

    def __init__(self, languages: Mapping[str, Language]) -> None:
        self.languages = languages = dict(sorted(languages.items()))  # so that no result depends on a file's order
        self.codes = pd.Index(list(languages), dtype=object)
        listed = list(languages.values())
        self.km = great_circle_km(language_frame(languages))
        codes, features, values = lang2vec_table(IMPUTED)
        uriel = _rows(values, codes, [language.iso639_3 for language in listed])
        grambank = _rows(_grambank().departures, _grambank().glottocodes, [language.glottocode for language in listed])
        # [languages, languages], higher for more alike, and NaN where either language is unknown.
        self.similarities = {
            "grammar": _cosines(grambank),
            **{part: _cosines(uriel[:, np.char.startswith(features, start)]) for part, start in URIEL_PARTS.items()},
            "lineage": _overlaps([_ancestry(language) for language in listed]),
            "script": _overlaps([{language.script} - {""} for language in listed]),
            "geography": np.exp(-self.km / NEIGHBOURHOOD_KM),
        }
        # A stand-in for how much text there is. The offset keeps a Wikipedia of stubs close to none at all.
        self.resources = np.log10([1000.0 + (language.wikipedia_articles or 0) for language in listed])
        # [languages, columns], for trees. An unknown Grambank feature is neither present nor absent.
        self.traits = np.hstack(
            [grambank > 0, grambank < 0, uriel > 0, self.resources[:, None] > np.arange(4, 7, 0.25)]
        )

    def ends(self, pairs: pd.DataFrame) -> tuple[Numbers, Numbers]:
        """The places in `codes` of each pair's source and target."""
        return ends(pairs, self.codes)

    def target_of(self, pairs: pd.DataFrame) -> int:
        """The place of the one target that these pairs share."""
        return int(self.ends(pairs[:1])[1][0])


def language_frame(languages: Mapping[str, Language]) -> pd.DataFrame:
    return pd.DataFrame([vars(language) for language in languages.values()], list(languages))


def describe_evidence(language: Language) -> dict[str, str]:
    """By kind, what is known of the language. A kind that knows nothing has an empty text."""
    codes, features, _ = lang2vec_table("feature_averages")
    uriel = f"{attested(language)} of {len(features)} features attested, the rest imputed"
    share = _grambank().coverage.get(language.glottocode, 0.0)
    family = language.lineage[0] if language.lineage else "an isolate"
    family += " (a kind, not a family)" if in_pseudo_family(language) else ""
    inherited = f", inherited from {language.located_as}" if language.located_as else ""
    placed = language.latitude is not None and language.longitude is not None
    return {
        "Grambank": f"{share:.0%} of its features" if share else "",
        "URIEL": uriel if language.iso639_3 in codes else "",
        "lineage": family if _ancestry(language) else "",
        "script": language.script,
        "location": f"{language.latitude:.0f}°, {language.longitude:.0f}°{inherited}" if placed else "",
        "Wikipedia": f"{language.wikipedia_articles:,} articles" if language.wikipedia_articles else "",
    }


def has_typology(language: Language) -> bool:
    """A vector that URIEL imputed from nothing but neighbours does not count."""
    return language.glottocode in _grambank().coverage or attested(language) > 0


def is_blank(language: Language) -> bool:
    """Nothing relates the language to any other."""
    placed = language.latitude is not None and language.longitude is not None
    return not (language.script or placed or len(_ancestry(language)) > 1 or has_typology(language))


def blank_notes(evidence: Evidence) -> list[str]:
    blank = [language for language in evidence.languages.values() if is_blank(language)]
    return [
        f"Nothing is known about {language} but its scores: it counts as an average language." for language in blank
    ]


def attested(language: Language, part: str = "") -> int:
    """How many of URIEL's features are on record, of all or of one of URIEL_PARTS."""
    codes, features, values = lang2vec_table("feature_averages")
    own = values[codes == language.iso639_3]
    return int((own[:, np.char.startswith(features, URIEL_PARTS.get(part, ""))] >= 0).sum())


def in_pseudo_family(language: Language) -> bool:
    """Two sign languages or two pidgins are of a kind, which the model may use, but need not be related."""
    return not PSEUDO_FAMILIES.isdisjoint(language.lineage[:1])


def _ancestry(language: Language) -> set[str]:
    """Every node from the root down to the language."""
    if not language.glottocode or not UNCLASSIFIED.isdisjoint(language.lineage[:1]):
        return set()
    path = [*language.lineage, language.glottocode]
    return {"/".join(path[: depth + 1]) for depth in range(len(path))}


def _overlaps(sets: list[set[str]]) -> Floats:
    members = sorted(set().union(*sets))
    return _cosines(np.array([[member in own for member in members] for own in sets], float))


def _cosines(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1)
    lengths[lengths == 0] = np.nan
    return np.asarray(vectors @ vectors.T / np.outer(lengths, lengths))


def _rows(values: Floats | NDArray[np.int8], codes: pd.Index, wanted: list[str]) -> Floats:
    """All zeros for a code that the table lacks."""
    rows = codes.get_indexer(pd.Index(wanted, dtype=object))
    return np.where(rows[:, None] >= 0, values[rows], 0).astype(float)


class _Grambank(NamedTuple):
    departures: Floats  # [languages, columns]: from the world's mean, and 0 where unknown
    glottocodes: pd.Index
    coverage: dict[str, float]  # by Glottocode, the share of the columns that is known


@cache
def _grambank() -> _Grambank:
    """From urielplus's binary columns as they stand: decoding them to Grambank's codes would slow `rank` down."""
    binary = grambank_binary()
    binary = binary[(binary >= 0).sum(axis=1) >= FEWEST_GRAMBANK_VALUES]
    values = np.where(binary >= 0, binary, np.nan)
    shares = dict(zip(binary.index, np.isfinite(values).mean(axis=1), strict=True))
    return _Grambank(np.nan_to_num(values - np.nanmean(values, axis=0)), binary.index.astype(object), shares)
