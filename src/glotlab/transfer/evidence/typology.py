"""Typological evidence: grammar from Grambank, and syntax, phonology and sound inventory from URIEL."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.languages.distances import ATTESTED, IMPUTED, URIEL_PARTS, cosines, uriel_cosines, uriel_vectors
from glotlab.languages.names import Language
from glotlab.languages.packaged import grambank_binary, lang2vec_table
from glotlab.languages.uriel import packaged_grambank
from glotlab.transfer.evidence.source import EvidenceSource, Explanation

FEWEST_GRAMBANK_VALUES = 20  # a cosine over fewer is noise


class Grambank(EvidenceSource):
    name = "Grambank"
    measures = ("grammar",)
    is_typology = True
    figures = ("known_for_both", "agreeing")

    def describe(self, language: Language) -> str:
        table = _centred_grambank()
        if language.glottocode not in table.index:
            return ""
        return f"{np.isfinite(table.loc[language.glottocode].to_numpy()).mean():.0%} of its features"

    def similarity(self, measure: str, languages: Sequence[Language]) -> Floats:
        glottocodes = [language.glottocode for language in languages]
        return cosines(np.nan_to_num(_centred_grambank().reindex(glottocodes).to_numpy()))

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        """The counts are of Grambank's own features, some of which make two of the cosine's binary columns."""
        own, other = packaged_grambank().codes.loc[[first.glottocode, second.glottocode]].to_numpy()
        both = (own != "") & (other != "")
        known, agreeing = int(both.sum()), int((own == other)[both].sum())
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
        on_record = all(_attested(language, URIEL_PARTS[measure]) for language in (source, target))
        shown = "sound inventory" if measure == "inventory" else measure
        return f"closer {shown} ({'URIEL' if on_record else 'URIEL, imputed'})"

    def explain(self, measure: str, first: Language, second: Language) -> Explanation:
        on_record = uriel_vectors([first.iso639_3, second.iso639_3], ATTESTED, URIEL_PARTS[measure])
        is_attested = on_record >= 0
        both, total = is_attested.all(axis=0), on_record.shape[1]
        known, agreeing = int(both.sum()), int((on_record[0] == on_record[1])[both].sum())
        figures = {"known_for_both": known, "agreeing": agreeing, "imputed": total - known}
        blank = [language for language, own in zip((first, second), is_attested, strict=True) if not own.any()]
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
    """How many of URIEL's features are on record for the language, among those whose names have this prefix."""
    return int((uriel_vectors([language.iso639_3], ATTESTED, prefix) >= 0).sum())


@cache
def _centred_grambank() -> pd.DataFrame:
    """By Glottocode, each binary feature minus its mean over the world's languages, and NaN where it is unknown.

    These are urielplus's binary columns as they stand, since decoding them to Grambank's codes would slow `rank` down.
    """
    binary = grambank_binary()
    binary = binary[(binary >= 0).sum(axis=1) >= FEWEST_GRAMBANK_VALUES]
    values = np.where(binary >= 0, binary, np.nan)
    return pd.DataFrame(values - np.nanmean(values, axis=0), binary.index)
