"""Grambank's features of word order, as numbers."""

from collections.abc import Mapping

from glotlab.languages.uriel import packaged_grambank

YES_OR_NO = {"0": 0.0, "1": 1.0}
# Of two orders, the second is 1 and having both lies halfway. The code 0 says that the language lacks such words.
EITHER_ORDER = {"1": 0.0, "3": 0.5, "2": 1.0}

# Each feature's description says what the number 1 stands for.
FEATURES = {
    "GB136": ("fixed order of core arguments", YES_OR_NO),
    "GB134": ("one order in main and subordinate clauses", YES_OR_NO),
    "GB130": ("verb before intransitive subject", EITHER_ORDER),
    "GB131": ("verb-initial order", YES_OR_NO),
    "GB132": ("verb-medial order", YES_OR_NO),
    "GB133": ("verb-final order", YES_OR_NO),
    "GB024": ("noun before numeral", EITHER_ORDER),
    "GB025": ("noun before demonstrative", EITHER_ORDER),
    "GB065": ("noun before possessor", EITHER_ORDER),
    "GB193": ("noun before adjective", EITHER_ORDER),
    "GB203": ("noun before ‘all’", EITHER_ORDER),
}


def word_order_features(glottocodes: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """By feature, a number for each language of which Grambank knows it. Nothing is imputed."""
    codes = packaged_grambank().codes
    known = codes.loc[codes.index.isin(list(glottocodes.values())), list(FEATURES)].to_dict("index")
    rows = {name: known[glottocode] for name, glottocode in glottocodes.items() if glottocode in known}
    return {
        feature: {name: numbers[row[feature]] for name, row in rows.items() if row[feature] in numbers}
        for feature, (_, numbers) in FEATURES.items()
    }
