"""The paper's questions about the curves of all languages, and the rank tests that answer them.

Is a reversed order harder than a forward one? Do languages with free word order lose less when shuffled? Does a
language's vocabulary predict its curve (see `pls`)? Do the n-gram's curves predict the transformer's?
"""

import math
from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy  # It loads `scipy.stats`, which is slow, on first use. Stages that only read the settings never do.

from glotlab.findings import Findings, NotEnoughData
from glotlab.order.curves import Points, by_theta
from glotlab.order.grid import Grid
from glotlab.order.labels import Labels
from glotlab.order.pls import PLSConfig, analyse_pls, hold_families_out, pls_targets
from glotlab.settings import require_at_least

HEADLINE = (
    *("delta_irregular_mean", "asymmetry_median", "asymmetry_p", "free_fixed_p", "pls_r2", "pls_loo_r2", "pls_q2"),
    *("pls_family_q2", "pls_family_over_fertility_q2"),
)
# The Q² of the vocabulary measures with a family held out, as (target curve, baseline). Its p-value is `<name>_p`.
FAMILY_METRICS = {
    "pls_family_q2": ("surprisal", "mean_curve"),
    "pls_family_over_fertility_q2": ("surprisal", "fertility"),
    "pls_family_delta_q2": ("delta", "mean_curve"),
    "pls_family_delta_over_fertility_q2": ("delta", "fertility"),
}
METRICS = (*HEADLINE, "pls_q2_p", *(f"{name}{end}" for name in FAMILY_METRICS for end in ("", "_p")))
MIN_TRAIN, MIN_TEST = 500, 100  # A run whose median language has fewer sentences gets no verdicts.
PER_SENTENCE = ("delta_sentence", "delta_sentence_low", "delta_sentence_high")


@dataclass(frozen=True)
class AnalysisConfig:
    learner: str  # Its curves give the headline metrics.
    alternative: Literal["two-sided", "greater", "less"]
    resamples: int
    seed: int
    pls: PLSConfig
    end_token: bool  # Whether it counts in S.

    def __post_init__(self) -> None:
        require_at_least(self, resamples=40, seed=0)


def analyse_learners(points: Points, grid: Grid, config: AnalysisConfig, pool: Executor) -> dict[str, Findings]:
    """Each learner's findings under its name, and how well they agree under `learners`."""
    curves = points.curves
    for learner, curve in grid.items():  # An experiment may have run a θ that is not on its learner's curve.
        on_curve = curves["theta"].isna() | curves["theta"].isin(curve.thetas)
        curves = curves[(curves["learner"] != learner) | on_curve]
    running = {
        str(name): pool.submit(analyse, rows, points.measures, points.labels, config)
        for name, rows in curves.groupby("learner")
    }
    return {name: future.result() for name, future in running.items()} | {"learners": agreement(curves)}


def analyse(curves: pd.DataFrame, measures: pd.DataFrame, labels: Labels, config: AnalysisConfig) -> Findings:
    """`curves` is one learner's rows of the point table, and `measures` is indexed by language."""
    result = Findings.of(*METRICS)
    surprisal, delta = by_theta(curves, "surprisal"), by_theta(curves, "delta")
    measures = measures.loc[surprisal.index]
    languages = labels.table(surprisal.index).assign(
        surprisal_original=surprisal[np.inf],
        delta_irregular=delta.get(0.0, math.nan),
        delta_reverse=delta[-np.inf],
        peak_theta=delta.drop(columns=[np.inf, -np.inf]).idxmax(axis=1),
        asymmetry=math.nan,
    )
    result.metrics["delta_irregular_mean"] = languages["delta_irregular"].mean()

    with result.part("asymmetry", "the asymmetry test"):
        languages["asymmetry"] = asymmetries(surprisal)
        result.metrics["asymmetry_median"] = languages["asymmetry"].median()
        result.metrics["asymmetry_p"] = signed_rank_p(languages["asymmetry"], config.alternative)

    if unlabelled := list(languages.index[languages["word_order"].isna()]):
        left_out = f"{', '.join(unlabelled)} in the free/fixed test"
        result.skip("unlabelled", left_out, "not in labels.free or labels.fixed")
    with result.part("free_fixed", "the free/fixed test"):
        if 0.0 not in delta:
            raise NotEnoughData("its thetas lack 0")
        # The groups differ in more than word order, so fertility and sentence length are tested as confounds.
        compared = languages[["delta_irregular"]].join(measures[["fertility", "words_per_sentence"]])
        p = [free_fixed_p(compared[name], labels.free, labels.fixed, config.alternative) for name in compared]
        medians = compared.groupby(languages["word_order"]).median().T.add_suffix("_median")
        sizes = {f"{label}_languages": (languages["word_order"] == label).sum() for label in ("fixed", "free")}
        result.tables["free_fixed"] = medians.assign(**sizes, p=p).reset_index(names="measure")
        result.metrics["free_fixed_p"] = p[0]

    per_sentence = {name: by_theta(curves, name) for name in PER_SENTENCE if name in curves}
    targets = pls_targets(surprisal, per_sentence.get("delta_sentence"))
    with result.part("pls", "PLS"):
        free = languages["word_order"].map({"free": 1.0, "fixed": 0.0})
        pls = analyse_pls(targets, measures, free, config.pls, config.seed)
        baselines = pls.tables["pls_baselines"]
        headline = baselines.query("target == 'surprisal' and predictors == 'vocabulary'").iloc[0]
        result.tables.update(pls.tables)
        result.metrics.update(pls_r2=pls.r2, pls_loo_r2=pls.loo_r2, pls_q2=headline["q2"], pls_q2_p=headline["p"])
        if "free_fixed" not in baselines["predictors"].to_numpy():
            reason = "it needs both labels, and one on every language"
            result.skip("pls_free_fixed", "the free/fixed baseline of PLS", reason)

    with result.part("pls_families", "PLS with a family held out"):
        families = languages["family"]
        result.tables.update(hold_families_out(targets, measures, families, config.pls.components, config.seed))
        rows = result.tables["pls_family_baselines"].query("predictors == 'vocabulary'")
        tests = rows.set_index(["target", "against"]).to_dict("index")
        for name, key in FAMILY_METRICS.items():
            result.metrics.update({name: tests[key]["q2"], f"{name}_p": tests[key]["p"]})

    at_zero = {name.replace("delta", "delta_irregular"): wide.get(0.0, math.nan) for name, wide in per_sentence.items()}
    result.tables.update(curves=curves, languages=languages.join(measures).assign(**at_zero).reset_index())
    return result


def asymmetries(surprisal: pd.DataFrame) -> "pd.Series[float]":
    """Each language's median of S(−θ) − S(θ), from a table of languages by θ."""
    thetas = surprisal.columns.to_numpy(float)
    paired = thetas[(thetas > 0) & np.isfinite(thetas) & np.isin(-thetas, thetas)]
    if not len(paired):
        raise NotEnoughData("its thetas have no value with both signs")
    differences = surprisal[-paired].to_numpy() - surprisal[paired].to_numpy()
    return pd.Series(np.median(differences, axis=1), surprisal.index)


def signed_rank_p(values: "pd.Series[float]", alternative: str) -> float:
    """Wilcoxon's signed-rank test, exact."""
    if np.count_nonzero(values) < 2:
        raise NotEnoughData("it needs two or more languages with a difference other than zero")
    method = _method(np.append(values.abs(), 0))
    return float(scipy.stats.wilcoxon(values, alternative=alternative, method=method).pvalue)


def signed_rank_sum(values: "pd.Series[float]") -> float:
    """Its sign is the direction of Wilcoxon's test."""
    differences = values[values != 0]
    return float((np.sign(differences) * differences.abs().rank()).sum())


def free_above_fixed(languages: pd.DataFrame, measure: str) -> float:
    """The mean rank of the free-order languages in a measure, minus that of the fixed-order ones."""
    labelled = languages.dropna(subset="word_order")
    ranks = labelled[measure].rank().groupby(labelled["word_order"]).mean()
    return float(ranks["free"] - ranks["fixed"])


def free_fixed_p(values: "pd.Series[float]", free: Collection[str], fixed: Collection[str], alternative: str) -> float:
    """The Mann-Whitney test of free against fixed order, exact. Languages with neither label are left out."""
    groups = [values[values.index.isin(list(label))].to_numpy() for label in (free, fixed)]
    if min(map(len, groups)) < 2:
        raise NotEnoughData(
            "it needs two or more languages in each of labels.free and labels.fixed, "
            f"and this run has {len(groups[0])} and {len(groups[1])}"
        )
    method = _method(np.concatenate(groups))
    return float(scipy.stats.mannwhitneyu(*groups, alternative=alternative, method=method).pvalue)


def _method(values: np.ndarray) -> object:
    """The test's `method`. SciPy's exact tables assume no ties.

    With ties, enumerate the permutations instead, or sample them if there are over a million.
    """
    return "exact" if len(np.unique(values)) == len(values) else scipy.stats.PermutationMethod(10**6, 10**4, rng=0)


def agreement(curves: pd.DataFrame) -> Findings:
    """Compare ΔS at the Mallows θ that both learners ran.

    The original order and reversal are left out: their ΔS is near 0 for any learner, which would inflate r.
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
