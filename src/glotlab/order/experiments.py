"""Three questions beside the main curve. Each takes one learner's rows of the point table."""

import math

import pandas as pd

from glotlab.findings import Findings, NotEnoughData
from glotlab.order.curves import by_theta
from glotlab.order.grid import ImpossibleConfig
from glotlab.order.labels import Labels
from glotlab.order.statistics import free_fixed_p, signed_rank_p

LEVEL = 0.05
SEPARATION = "where the orders separate"
DELTA = ["delta", "delta_low", "delta_high"]


def subword_against_word(points: pd.DataFrame, labels: Labels, alternative: str) -> Findings:
    """How much more it costs to shuffle tokens than whole words, at equal θ."""
    found = Findings.of("subword_extra_mean", "subword_p")
    with found.part("subword", "the subword experiment"):
        _require_rows(points, "subword")
        curves = points[points["perturbation"] == "mallows"]
        word, subword = (by_theta(curves[curves["unit"] == unit], "surprisal") for unit in ("word", "subword"))
        extra = subword - word
        languages = labels.table(extra.index).assign(
            extra_mean=extra.mean(axis=1), extra_uniform=extra.get(0.0, math.nan)
        )
        families = languages.groupby(languages["family"].fillna("unlabelled"), sort=False)
        found.tables["curves"] = curves
        found.tables["languages"] = languages.reset_index()
        found.tables["families"] = (
            families[["extra_mean", "extra_uniform"]].mean().assign(languages=families.size()).reset_index()
        )
        found.metrics["subword_extra_mean"] = languages["extra_mean"].mean()
        with found.part("subword_test", "the subword test"):
            found.metrics["subword_p"] = signed_rank_p(languages["extra_mean"], alternative)
    return found


def vocabulary_sweep(points: pd.DataFrame, labels: Labels, alternative: str) -> Findings:
    """S(original) and ΔS_irreg at each size, and the sizes at which they tell free from fixed order.

    A measure separates from a size on if its test has p < 0.05 there and at every larger size.
    """
    measures = {"surprisal_original": "original_separates_from", "delta_irregular": "irregular_separates_from"}
    found = Findings.of(*measures.values())
    with found.part("sweep", "the vocabulary sweep"):
        _require_rows(points, "sweep")
        rows = points[points["unit"] == "word"]
        key = ["language", "learner", "vocab_asked", "vocab_size", "seeds"]
        original = rows[rows["perturbation"] == "original"][[*key, "surprisal", "bits_per_character"]]
        table = original.merge(rows[rows["theta"] == 0][[*key, *DELTA]]).sort_values("vocab_asked", kind="stable")
        table = table.rename(columns={"surprisal": "surprisal_original", "delta": "delta_irregular"})
        found.tables["languages"] = table = table.join(labels.table(table["language"].unique()), on="language")
        with found.part("sweep_tests", "the sweep's free/fixed tests"):
            found.tables["tests"] = tests = pd.DataFrame(
                {"measure": measure, "vocab_asked": size}
                | at_size.groupby("word_order")[measure].median().add_suffix("_median").to_dict()
                | {"p": free_fixed_p(at_size.set_index("language")[measure], labels.free, labels.fixed, alternative)}
                for measure in measures
                for size, at_size in table.groupby("vocab_asked")
            )
            groups = table.drop_duplicates("language")["word_order"].value_counts()
            sides = 2 if alternative == "two-sided" else 1
            if sides / math.comb(groups.sum(), groups["free"]) >= LEVEL:
                reason = f"{groups['free']} languages against {groups['fixed']} can never give p < 0.05"
                found.skip("separation", SEPARATION, reason)
                return found
            for measure, metric in measures.items():
                descending = tests[tests["measure"] == measure][::-1]
                found.metrics[metric] = descending["vocab_asked"][(descending["p"] < LEVEL).cummin()].min()
    return found


def impossible_languages(points: pd.DataFrame, config: ImpossibleConfig) -> Findings:
    """ΔS of each named perturbation, and its mean and range over the languages."""
    found = Findings.of()
    with found.part("impossible", "the impossible languages"):
        _require_rows(points, "impossible")
        rows = points[points["perturbation"].isin(config.perturbations) & (points["unit"] == config.unit)]
        summary = rows.groupby("perturbation")["delta"].agg(["mean", "min", "max"]).add_prefix("delta_")
        found.tables["languages"] = rows.drop(columns="theta")
        found.tables["summary"] = summary.sort_values("delta_mean").reset_index()
    return found


def _require_rows(points: pd.DataFrame, section: str) -> None:
    if points.empty:
        raise NotEnoughData(f"{section}.learner is null")
