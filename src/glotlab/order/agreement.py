"""How well the n-gram learner's curves predict the transformer's."""

import math

import numpy as np
import pandas as pd

from glotlab.findings import Findings, NotEnoughData


def agreement(curves: pd.DataFrame) -> Findings:
    """Compare ΔS at the Mallows θ that both learners ran.

    The original order and reversal stay out: near zero for any learner, they would flatter the correlation.
    `ngram_loo_r2` predicts each language from a line through the origin, fitted on the other languages.
    """
    found = Findings.of("ngram_r", "ngram_irregular_r", "ngram_loo_r2")
    with found.part("agreement", "the comparison of the learners"):
        wide = curves.dropna(subset="theta").pivot(index=["language", "theta"], columns="learner", values="delta")
        both = wide.reindex(columns=["ngram", "transformer"]).dropna().rename_axis(columns=None).reset_index()
        if both["language"].nunique() < 3:
            raise NotEnoughData("it needs both learners at one θ or more, in three languages or more")
        products = both.assign(xy=both["ngram"] * both["transformer"], xx=both["ngram"] ** 2)[["xy", "xx"]]
        others = products.sum() - products.groupby(both["language"]).transform("sum")
        both["held_out"] = both["ngram"] * others["xy"] / others["xx"]
        found.tables["agreement"] = both
        found.tables["agreement_languages"] = pd.DataFrame(
            {"language": language, "r": _correlation(rows)} for language, rows in both.groupby("language")
        )
        found.metrics.update(
            ngram_r=_correlation(both),
            ngram_irregular_r=_correlation(both[both["theta"] == 0]),
            ngram_loo_r2=1
            - np.mean((both["transformer"] - both["held_out"]) ** 2) / both["transformer"].to_numpy().var(),
        )
    return found


def _correlation(rows: pd.DataFrame) -> float:
    return rows["ngram"].corr(rows["transformer"]) if len(rows) > 2 else math.nan
