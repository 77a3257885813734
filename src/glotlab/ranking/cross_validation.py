"""Compare the ranker with its baselines on one score table, holding out each target in turn."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from glotlab.arrays import Floats
from glotlab.errors import InputError
from glotlab.findings import Findings
from glotlab.languages.typology import packaged_grambank
from glotlab.messages import Option
from glotlab.ranking.baselines import FixedRanking, LangRank, fusion, langrank_design
from glotlab.ranking.score_model import ScoreModel
from glotlab.ranking.training_scores import ModelScale
from glotlab.ranking.uncertainty import FEW_TARGETS, calibration_notes
from glotlab.scores.layout import PAIR_FEATURE
from glotlab.scores.score_table import ScoreTable, oriented_pairs
from glotlab.transfer.config import PAPERS_FOREST, ForestConfig
from glotlab.transfer.estimators import NoFeatures
from glotlab.transfer.evaluation import Evaluation, predict_held_out
from glotlab.transfer.evidence import Evidence, blank_notes
from glotlab.transfer.forest_kernels import MOST_ROWS
from glotlab.transfer.measures import QUALITIES, Bootstrap, percentile_interval, target_quality
from glotlab.transfer.protocols import LeaveOneTargetOut, without_script
from glotlab.transfer.transfer_study import forest_evaluation

DEFAULT_NAME = "kernel_ranker"
MODELS = (DEFAULT_NAME, "paper_forest", "no_features", "langrank_uriel", "langrank_features", "fusion")
MODEL = Option("--model", "models")
MEASURES = ["rho", "r2", *QUALITIES]
RESAMPLES = 2000
MIN_TARGETS = 3


class KernelRanker(BaseEstimator):  # type: ignore[misc]
    """`ScoreModel` as a scikit-learn estimator. `X` is a table of pairs without their scores.

    Higher scores are better. With `is_log`, they all have one sign, and the model works on the logs of their sizes.
    """

    def __init__(self, evidence: Evidence, pair_features: Sequence[str] = (), is_log: bool = False) -> None:
        self.evidence, self.pair_features, self.is_log = evidence, pair_features, is_log

    def fit(self, X: pd.DataFrame, y: Floats) -> Self:
        self.scale_ = scale = ModelScale(-1 if y[0] < 0 else 1, self.is_log)
        self.model_ = ScoreModel(self.evidence, X.assign(score=scale.to_model(scale.sign * y)), self.pair_features)
        return self

    def predict(self, X: pd.DataFrame) -> NDArray[np.void]:
        """For each pair, a record of `predicted`, its interval's `low` and `high`, and `is_apart`.

        That says whether the source is significantly worse than its target's first one.
        """
        X = X.reset_index(drop=True)
        rows = pd.concat([self.model_.predict(pairs) for _, pairs in X.groupby("target")]).sort_index()
        mean, margin, scale = rows["predicted"], rows["margin"], self.scale_
        first = rows.loc[mean.groupby(X["target"]).transform("idxmax")].set_axis(rows.index)
        ends = {"predicted": mean, "low": mean - margin, "high": mean + margin}
        found = pd.DataFrame({name: scale.sign * scale.to_user(values) for name, values in ends.items()})
        found["is_apart"] = first["predicted"] - mean > np.maximum(first["gap"], rows["gap"])
        return np.asarray(found.to_records(index=False))


def chosen_models(names: Sequence[str], has_pair_features: bool) -> list[str]:
    """The named models, each once, or with no names all that apply. If the default is among them, it comes first."""
    possible = [name for name in MODELS if has_pair_features or name != "langrank_features"]
    for name in names:
        if name not in MODELS:
            raise InputError(f"{MODEL.name} has {name!r}, but the models are {', '.join(MODELS)}")
        if name not in possible:
            raise InputError(f"{name} learns from pair features. Name their columns with {PAIR_FEATURE}")
    return sorted(dict.fromkeys(names or possible), key=lambda name: name != DEFAULT_NAME)


def compared_models(
    evidence: Evidence,
    pairs: pd.DataFrame,
    pair_features: Sequence[str] = (),
    forest: ForestConfig = PAPERS_FOREST,
    names: Sequence[str] = (),
    is_log: bool = False,
) -> dict[str, Evaluation]:
    """Each of the `chosen_models` on these pairs, with one target held out at a time."""
    scores, (source, target) = pairs[["source", "target", "score"]], evidence.ends(pairs)
    evaluations = {}
    for name in chosen_models(names, bool(pair_features)):
        match name:
            case "kernel_ranker":
                ranker = KernelRanker(evidence, pair_features, is_log)
                evaluation = Evaluation(scores, pairs.drop(columns="score"), ranker)
            case "paper_forest":
                evaluation = forest_evaluation(scores, _grambank_features(evidence), forest)
            case "no_features":
                evaluation = Evaluation(scores, np.column_stack([source, target]), NoFeatures())
            case "langrank_uriel":
                evaluation = Evaluation(scores, langrank_design(evidence, pairs), LangRank())
            case "langrank_features":
                evaluation = Evaluation(scores, langrank_design(evidence, pairs, pair_features), LangRank())
            case "fusion":  # It reads no score, so it is computed once, and a fold learns only its scale.
                evaluation = Evaluation(scores, np.column_stack([target, fusion(evidence, pairs)]), FixedRanking())
        evaluations[name] = replace(evaluation, protocol=LeaveOneTargetOut())
    return evaluations


def _grambank_features(evidence: Evidence) -> pd.DataFrame:
    """Grambank's features, sorted by Glottocode as in the study. They are all unknown for a language that it lacks."""
    glottocodes = pd.Series({code: language.glottocode for code, language in evidence.languages.items()})
    glottocodes = glottocodes.sort_values(kind="stable")
    return packaged_grambank().codes.reindex(glottocodes, fill_value="").set_axis(glottocodes.index)


@dataclass(frozen=True)
class ModelComparison:
    """The held-out accuracy of each model. Scores are in the table's own direction.

    `_low` and `_high` are 95% bootstrap intervals over targets. The first model is the reference, from which the others
    are subtracted. It is the default, unless the user left that out. Only the default has prediction intervals, so
    without it their coverage and width are NaN.
    """

    models: pd.DataFrame  # a row for each model: model, then each of MEASURES with its _low and _high
    differences: pd.DataFrame  # the same columns, for the reference minus each other model on the same resamples
    targets: pd.DataFrame  # a row for each target: target, pairs, and the reference's coverage, width and QUALITIES
    predictions: pd.DataFrame  # model, source, target, score, predicted; and the default's low and high
    intervals: dict[str, float]  # the default's coverage and width over all pairs, and `told_apart_correctly`
    notes: list[str]
    lower_is_better: bool

    def summary(self) -> dict[str, Any]:
        """Everything but the predictions, as values for JSON. An undefined figure is NaN."""
        return {
            "pairs": int(self.targets["pairs"].sum()),
            "lower_is_better": self.lower_is_better,
            "default": DEFAULT_NAME,
            "models": self.models.set_index("model").to_dict("index"),
            "differences": self.differences.set_index("model").to_dict("index"),
            "intervals": self.intervals | {"targets": self.targets.set_index("target").to_dict("index")},
            "notes": self.notes,
        }

    def findings(self) -> Findings:
        """The tables and the main figures, as a study stores them."""
        metrics = {
            f"{row['model']}_{measure}": row[measure]
            for row in self.models.to_dict("records")
            for measure in ("rho", "r2", "ndcg3", "regret")
        }
        tables = {name: getattr(self, name) for name in ("models", "differences", "targets", "predictions")}
        return Findings(metrics | self.intervals, tables)


def cross_validate(
    table: ScoreTable,
    executor: Executor,
    forest: ForestConfig = PAPERS_FOREST,
    names: Sequence[str] = (),
    show_early: Callable[[str], None] | None = None,
) -> ModelComparison:
    """Compare the named models, or all. The forest's seed also seeds the bootstrap, as in the study.

    With `show_early`, LangRank runs last, since it is the slowest, and a line on the other models is shown before it.
    """
    sign, is_log = ModelScale.of(table)
    pairs, evidence = oriented_pairs(table), Evidence(table.languages)
    rankable = _count_rankable_targets(pairs)
    _check_forest_size(len(pairs), chosen_models(names, bool(table.pair_features)), forest)
    evaluations = compared_models(evidence, pairs, table.pair_features, forest, names, is_log)
    last = {name: one for name, one in evaluations.items() if show_early and isinstance(one.model, LangRank)}
    tables = predict_held_out(
        {name: one for name, one in evaluations.items() if name not in last}, executor, task_per_fold=True
    )
    if show_early and tables and last:
        figures = ", ".join(f"{name} {target_quality(rows)['ndcg3'].mean():.3f}" for name, rows in tables.items())
        show_early(f"NDCG@3 so far: {figures}. Now running {' and '.join(last)}.")
    tables |= predict_held_out(last, executor, task_per_fold=True)
    held_out = {name: tables[name].sort_values(["target", "source"], ignore_index=True) for name in evaluations}

    bootstrap = Bootstrap(RESAMPLES, forest.seed)
    measured = {name: _measures(rows, evidence, bootstrap) for name, rows in held_out.items()}
    reference, *others = measured
    leads = {name: measured[reference] - measured[name] for name in others}

    own, has_intervals = held_out[reference], reference == DEFAULT_NAME
    low, high = own.reindex(columns=["low", "high"]).to_numpy().T
    covered = own["score"].between(low - 1e-9 * (high - low), high + 1e-9 * (high - low))
    cover = pd.DataFrame({"coverage": covered if has_intervals else math.nan, "width": high - low}, own.index)
    by_target = cover.groupby(own["target"], sort=False)
    per_target = by_target.mean().join(target_quality(own))
    per_target.insert(0, "pairs", by_target.size())
    intervals = {name: float(cover[name].mean()) for name in cover.columns}

    rows = pd.concat([rows.assign(model=name) for name, rows in held_out.items()], ignore_index=True)
    rows[["score", "predicted"]] *= sign
    # The reference's rows come first, so its intervals line up with them, and the other models get NaN.
    rows = rows.assign(low=pd.Series(low if sign > 0 else -high), high=pd.Series(high if sign > 0 else -low))
    notes = [*blank_notes(evidence), *(calibration_notes(pairs) if has_intervals else [])]
    if untested := len(pairs) - len(own):
        notes.append(
            f"Pairs of one language's two scripts ({untested:,}) are not tested, since a language is never its own "
            "source. Other languages' folds still train on them."
        )
    if rankable < FEW_TARGETS:
        notes.append(f"With only {rankable} targets to rank for, every figure and interval is rough.")
    models = _with_intervals(measured)
    notes += _skill_notes(models.iloc[0])
    return ModelComparison(
        models,
        _with_intervals(leads),
        per_target.reset_index(),
        rows[["model", "source", "target", "score", "predicted", "low", "high"]],
        intervals | {"told_apart_correctly": _told_apart_correctly(own) if has_intervals else math.nan},
        notes,
        table.lower_is_better,
    )


def _told_apart_correctly(rows: pd.DataFrame) -> float:
    """Of the sources outside the first group, the share that truly score below the first source, ties aside."""
    first = rows["score"][rows.groupby("target")["predicted"].transform("idxmax")].to_numpy()
    return float((rows["score"] < first)[rows["is_apart"] & (rows["score"] != first)].mean())


def _count_rankable_targets(pairs: pd.DataFrame) -> int:
    """How many target languages have sources that differ in score. A table that cannot be evaluated is refused."""
    sources, targets = without_script(pairs["source"]), without_script(pairs["target"])
    tested = pairs[sources != targets]
    varied = tested[tested.groupby("target")["score"].transform("nunique") > 1]
    rankable = without_script(varied["target"]).nunique()
    if rankable < MIN_TARGETS:
        raise InputError(
            f"holding a target out needs at least {MIN_TARGETS} targets whose sources differ in score, "
            f"and there {'is' if rankable == 1 else 'are'} {rankable}. `rank` can still use the table"
        )
    for hidden in targets[tested.index].unique():
        if ((sources == hidden) | (targets == hidden)).all():
            raise InputError(f"every pair has {hidden} at one end, so holding it out leaves nothing to train on")
    return rankable


def _check_forest_size(pairs: int, names: Sequence[str], forest: ForestConfig) -> None:
    """Refuse a table that is too large for the forest, before any other model spends time on it."""
    if "paper_forest" in names and forest.engine == "pairs" and pairs > MOST_ROWS:
        others = ", ".join(name for name in MODELS if name in names and name != "paper_forest")
        fix = f"Keep fewer languages, or choose among {others} with {MODEL}" if others else "Keep fewer languages"
        raise InputError(f"the table has {pairs:,} pairs, and paper_forest takes up to {MOST_ROWS:,}. {fix}")


def _skill_notes(reference: "pd.Series[Any]") -> list[str]:
    """Warn when the reference is not shown to beat chance, in which case a lead over a baseline may mean nothing.

    Hiding a target moves the training means away from it. So on pure noise models differ by how far they fall below
    chance, and a paired interval can exclude zero.
    """
    claims = {
        "spearman_low": "order a target's sources better than chance: the 95% interval of its Spearman is not above "
        "zero. So a lead over another model in NDCG@3, Spearman or regret may mean nothing.",
        "rho_low": "predict the scores: the 95% interval of its ρ is not above zero. So a lead in ρ or R² may mean "
        "nothing. On pure noise a baseline's held-out ρ is often negative, and easy to beat.",
    }
    subject = "The default" if reference["model"] == DEFAULT_NAME else reference["model"]
    return [f"{subject} is not shown to {text}" for low, text in claims.items() if not reference[low] > 0]


def _measures(rows: pd.DataFrame, evidence: Evidence, bootstrap: Bootstrap) -> Floats:
    """[1 + resamples, MEASURES]: the figures, and then their bootstrap draws. ρ and R² pool all pairs.

    The targets are resampled in the same order as in the transfer study: by code for ρ and R², and by Glottocode for
    the others. So the same predictions get the same intervals in both.
    """
    (fit,) = bootstrap.fit(rows, ["predicted"], "target", pd.Index(rows["target"].unique()))
    qualities = target_quality(rows)
    qualities = qualities.loc[sorted(qualities.index, key=lambda code: evidence.languages[code].glottocode)]
    return np.column_stack([*fit, *(bootstrap.mean(qualities[name]) for name in QUALITIES)])


def _with_intervals(measured: Mapping[str, Floats]) -> pd.DataFrame:
    rows = []
    for name, values in measured.items():
        row: dict[str, object] = {"model": name}
        for measure, draws in zip(MEASURES, values.T, strict=True):
            row |= zip((measure, f"{measure}_low", f"{measure}_high"), percentile_interval(draws), strict=True)
        rows.append(row)
    ends = ("", "_low", "_high")
    return pd.DataFrame(rows, columns=["model", *(measure + end for measure in MEASURES for end in ends)])
