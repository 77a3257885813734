"""The transfer study's headline metrics, and every figure of the paper beside this run's."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from glotlab.findings import Findings
from glotlab.report.papers import TRANSFER, TRANSFER_FEATURES
from glotlab.report.wording import listed

EXPERIMENTS = ["lolo", "tuning", "nested", "holdout", "controls", "selection", "bias"]
VIEWS = {"pooled": "Pooled", "new_target": "New target", "new_source": "New source"}
HEADLINE = {
    "lolo_rho": "lolo/tuned_forest_rho",
    "lolo_r2": "lolo/tuned_forest_r2",
    "nested_rho": "nested/typology_rho",
    "no_features_rho": "lolo/no_features_rho",
    "new_target_rho": "lolo/tuned_forest_new_target_rho",
    "no_features_new_target_rho": "lolo/tuned_forest_new_target_no_features_rho",
    "new_source_rho": "lolo/tuned_forest_new_source_rho",
    "no_features_new_source_rho": "lolo/tuned_forest_new_source_no_features_rho",
    "ndcg3": "lolo/tuned_forest_ndcg3",
    "no_features_ndcg3": "lolo/no_features_ndcg3",
    "shuffled_profiles_p": "controls/shuffled_profiles_typology_p",
}

# These chose settings or features by the scores that they report.
SEARCHED = ("tuning/", "controls/shuffled_wals", "selection/global", "selection/other_folds", "selection/budget")
# These use the forest that the paper tuned on ATLAS.
INHERITED = ("lolo/tuned_forest", "holdout/", "controls/", "selection/")
OPTIMISTIC = "The paper chose the forest's default settings on these scores, so this forest's figures are optimistic."
# Hiding a language moves the training means away from it.
BELOW_CHANCE = "the baseline's ρ is below zero, as it often is on pure noise, so compare with zero instead"


@dataclass(frozen=True)
class Scope:
    """What a run's figures are about."""

    orientation: str  # figure, paper, or own for the user's table
    features: int

    @property
    def is_atlas(self) -> bool:
        return self.orientation != "own"

    def __str__(self) -> str:
        tables = {"figure": "ATLAS as printed", "paper": "ATLAS with rows as sources", "own": "your table"}
        return f"{tables[self.orientation]}, {self.features} features"


PAPERS_SCOPE = Scope("paper", TRANSFER_FEATURES)


def scope_of(scores: pd.DataFrame, findings: Mapping[str, Findings]) -> Scope:
    return Scope(scores["orientation"].iloc[0], len(findings["selection"].tables["importance"]))


def flat(findings: Mapping[str, Findings]) -> dict[str, float]:
    return {f"{stage}/{name}": x for stage, found in findings.items() for name, x in found.metrics.items()}


def baseline_note(lolo: Findings) -> str:
    """A warning, if the baseline is so bad in some view that a model which has learnt nothing can lead it."""
    rho = lolo.tables["accuracy"].groupby("view")["no_features_rho"].first()
    views = [name.lower() for view, name in VIEWS.items() if rho[view] < 0]
    return f"In the {listed(views)} view{'s' * (len(views) > 1)} {BELOW_CHANCE}." if views else ""


def headline(findings: Mapping[str, Findings]) -> dict[str, float]:
    """The tuned forest's figures, each with the baseline's beside it. What was skipped is absent."""
    metrics = flat(findings)
    return {shown: metrics[name] for shown, name in HEADLINE.items() if name in metrics}


def beside_the_paper(findings: Mapping[str, Findings], scope: Scope) -> pd.DataFrame:
    """`note` says why a figure is absent, or is not comparable with the paper's or the baseline's."""
    return pd.DataFrame(_rows(findings, scope)).assign(orientation=scope.orientation, features=scope.features)


def _rows(findings: Mapping[str, Findings], scope: Scope) -> Iterator[dict[str, object]]:
    metrics, is_atlas = flat(findings), scope.is_atlas
    for experiment, figures in TRANSFER.items():
        for name, paper in figures.items():
            stem, measure = name.rsplit("_", 1) if "_" in name else (name, "")
            baseline = f"{'lolo/' if experiment == 'ranking quality' else f'{stem}_'}no_features_{measure}"
            tuned = name.startswith(SEARCHED) or (is_atlas and name.startswith(INHERITED))
            note = f"the paper has {PAPERS_SCOPE}" if is_atlas and paper is not None and scope != PAPERS_SCOPE else ""
            if math.isnan(metrics.get(name, math.nan)):
                note = _absence(name, findings)
            elif metrics.get(f"{stem}_no_features_rho", 0) < 0 and measure == "rho":
                note = "; ".join(filter(None, [note, BELOW_CHANCE]))
            yield {
                "experiment": experiment,
                "metric": name,
                "paper": paper if is_atlas else None,
                "this_run": metrics.get(name),
                "sd": metrics.get(f"{name}_sd"),
                "no_features": metrics.get(baseline),
                "tuned_on_these_folds": tuned,
                "nested": metrics.get(_nested(name)) if tuned and _nested(name) != name else None,
                "note": note,
            }


def _nested(name: str) -> str:
    """The metric that answers the same question with the settings chosen inside each fold."""
    name = name.replace("lolo/tuned_forest", "nested/typology").replace("tuning/", "nested/")
    return name.replace("_grid", "").replace("_sweep", "").replace("_finalists", "")


def _absence(name: str, findings: Mapping[str, Findings]) -> str:
    stage, metric = name.split("/")
    if metric in findings[stage].metrics:
        return "undefined, since the scores or the predictions do not vary"
    for part, reason in findings[stage].skipped.items():
        if stage == "nested" or metric.startswith(
            part.lower().removesuffix(" out").removesuffix(" tests").replace(" ", "_")
        ):
            return reason
    has_wals = "wals_forest_rho" in findings["lolo"].metrics
    if not has_wals and any(word in name for word in ("wals", "grambank", "shared", "blank")):
        return "it needs WALS"
    return "not in this run"
