"""The word-order study's answers, from per-sentence surprisal and the vocabulary measures."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glotlab.errors import require, require_at_least
from glotlab.order.curves import by_theta, language_curve
from glotlab.order.explanation import PLSConfig, explain
from glotlab.order.statistics import Alternative, NotEnoughData, asymmetries, free_fixed_p, signed_rank_p

METRICS = (
    "delta_irregular_mean",
    "asymmetry_median",
    "asymmetry_p",
    "free_fixed_p",
    "pls_r2",
    "pls_loo_r2",
    "pls_q2",
    "pls_q2_p",
)


@dataclass(frozen=True)
class AnalysisConfig:
    free: tuple[str, ...]
    fixed: tuple[str, ...]
    alternative: Alternative
    resamples: int
    seed: int
    pls: PLSConfig

    def __post_init__(self) -> None:
        both = sorted(set(self.free) & set(self.fixed))
        require(self, "fixed", not both, f"apart from the free languages, and both have {', '.join(both)}")
        require_at_least(self, resamples=40, seed=0)


@dataclass(frozen=True)
class Analysis:
    metrics: dict[str, float] = field(default_factory=lambda: dict.fromkeys(METRICS, math.nan))
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # part → reason

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotEnoughData as reason:
            self.skipped[name] = str(reason)


def analyse(sentences: Sequence[pd.DataFrame], measures: pd.DataFrame, config: AnalysisConfig) -> Analysis:
    """`sentences` has a table for each language, and `measures` is indexed by language."""
    result = Analysis()
    curves = pd.concat([language_curve(s, config.resamples, config.seed) for s in sentences], ignore_index=True)
    surprisal, delta = by_theta(curves, "surprisal"), by_theta(curves, "delta")
    measures = measures.loc[surprisal.index]
    labels = dict.fromkeys(config.free, "free") | dict.fromkeys(config.fixed, "fixed")
    languages = pd.DataFrame(
        {
            "word_order": [labels.get(language) for language in surprisal.index],
            "surprisal_original": surprisal[np.inf],
            "delta_irregular": delta.get(0.0, math.nan),
            "delta_reverse": delta[-np.inf],
            "asymmetry": math.nan,
        }
    )
    result.metrics["delta_irregular_mean"] = languages["delta_irregular"].mean()

    with result.part("the asymmetry test"):
        languages["asymmetry"] = asymmetries(surprisal)
        result.metrics["asymmetry_median"] = languages["asymmetry"].median()
        result.metrics["asymmetry_p"] = signed_rank_p(languages["asymmetry"], config.alternative)

    if unlabelled := [language for language in surprisal.index if language not in labels]:
        result.skipped[f"{', '.join(unlabelled)} in the free/fixed test"] = "not in analysis.free or analysis.fixed"
    with result.part("the free/fixed test"):
        if 0.0 not in delta:
            raise NotEnoughData("permutations.thetas lacks 0")
        # The groups differ in more than their word order, so two such differences stand beside the test.
        compared = languages[["delta_irregular"]].join(measures[["fertility", "words_per_sentence"]])
        p = [free_fixed_p(compared[name], config.free, config.fixed, config.alternative) for name in compared]
        medians = compared.groupby(languages["word_order"]).median().T.add_suffix("_median")
        sizes = {f"{label}_languages": (languages["word_order"] == label).sum() for label in ("fixed", "free")}
        result.tables["free_fixed"] = medians.assign(**sizes, p=p).reset_index(names="measure")
        result.metrics["free_fixed_p"] = p[0]

    with result.part("PLS"):
        free = languages["word_order"].map({"free": 1.0, "fixed": 0.0})
        pls = explain(surprisal, measures, free, config.pls, config.seed)
        baselines = pls.tables["pls_baselines"]
        headline = baselines.query("target == 'surprisal' and predictors == 'vocabulary'").iloc[0]
        result.tables.update(pls.tables)
        result.metrics.update(pls_r2=pls.r2, pls_loo_r2=pls.loo_r2, pls_q2=headline["q2"], pls_q2_p=headline["p"])
        if "free_fixed" not in baselines["predictors"].to_numpy():
            result.skipped["the free/fixed baseline of PLS"] = "it needs both labels, and one on every language"

    result.tables.update(curves=curves, languages=languages.join(measures).reset_index())
    return result
