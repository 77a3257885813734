"""What correlates with a language's ΔS: the free/fixed label, measures of freedom, typology, or the user's numbers?"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from glotlab.arrays import Floats
from glotlab.findings import Findings, NotEnoughData
from glotlab.languages.typology import WORD_ORDER_FEATURES
from glotlab.order.curves import Points
from glotlab.order.grid import Experiment

MIN_LANGUAGES = 4  # With this many, a regression on the covariate and fertility has one degree of freedom.
MIN_EXCEPTIONS = 3  # If fewer languages differ from a feature's usual value, its r is about those languages alone.


@dataclass(frozen=True)
class Covariates(Experiment):
    learner: None = field(default=None, init=False)  # It has no models of its own, and reads every curve.

    def analyse(self, points: Points) -> Findings:
        found = Findings({})
        with found.part("covariates", "the covariates of ΔS"):
            rows = points.curves[points.curves["theta"] == 0]
            if rows.empty:
                raise NotEnoughData("no learner's thetas have 0")
            labels = points.labels.table(points.measures.index)
            free = labels["word_order"].map({"free": 1.0, "fixed": 0.0})
            covariates = points.covariates.assign(free_order=free).dropna(axis=1, how="all")
            usable = [name for name in covariates if covariates[name].count() >= MIN_LANGUAGES]
            uniform = [name for name in usable if name in WORD_ORDER_FEATURES and _is_nearly_uniform(covariates[name])]
            if uniform:
                reason = f"fewer than {MIN_EXCEPTIONS} languages differ from the usual value"
                found.skip("uniform_features", f"Grambank's {', '.join(uniform)}", reason)
            if not (usable := [name for name in usable if name not in uniform]):
                raise NotEnoughData(f"it needs a label, a treebank or a number for {MIN_LANGUAGES} or more languages")
            fertility = points.measures["fertility"]
            found.tables["languages"] = covariates.assign(fertility=fertility).reset_index(names="language")
            deltas = {name: own.set_index("language")["delta"] for name, own in rows.groupby("learner", sort=False)}
            table = pd.DataFrame(
                {"learner": learner, "covariate": name}
                | relate(delta, covariates[name], fertility)
                | relate_families(delta, covariates[name], fertility, labels["family"])
                for learner, delta in deltas.items()
                for name in usable
            )
            # This is Bonferroni's correction, for the covariates of one learner.
            found.tables["correlations"] = table.assign(adjusted_p=(len(usable) * table["partial_p"]).clip(upper=1))
        return found


def _is_nearly_uniform(values: "pd.Series[float]") -> bool:
    return bool(values.count() - values.value_counts().max() < MIN_EXCEPTIONS)


def relate(delta: "pd.Series[float]", covariate: "pd.Series[float]", fertility: "pd.Series[float]") -> dict[str, float]:
    """Pearson's r of ΔS with the covariate, and their partial correlation with fertility held constant.

    ΔS is a mean over tokens, so words of many tokens dilute it, whatever the syntax. Both p-values are two-sided, from
    Student's t, and the 95% intervals are Fisher's. They treat the languages as independent, which relatives are not.
    """
    y, x, z = pd.concat([delta, covariate, fertility], axis=1).dropna().to_numpy(float).T
    plain = _correlation(_residuals(x), _residuals(y), len(x) - 2)
    partial = _correlation(_residuals(x, z), _residuals(y, z), len(x) - 3)
    return {"languages": len(x), **plain, **{f"partial_{name}": value for name, value in partial.items()}}


def relate_families(
    delta: "pd.Series[float]", covariate: "pd.Series[float]", fertility: "pd.Series[float]", families: "pd.Series[str]"
) -> dict[str, float]:
    """The partial correlation again, between the families' means, so that relatives count once."""
    means = pd.concat([delta, covariate, fertility], axis=1, ignore_index=True).dropna().groupby(families).mean()
    found = relate(means[0], means[1], means[2]) if len(means) >= MIN_LANGUAGES else {}
    return {"families": len(means), **{f"family_{key}": found.get(key, math.nan) for key in ("partial_r", "partial_p")}}


def _residuals(values: Floats, *controls: Floats) -> Floats:
    """The residuals of a linear regression on the controls. If they are only rounding error, they are set to zero."""
    design = np.column_stack([np.ones(len(values)), *controls])
    left = values - design @ np.linalg.lstsq(design, values)[0]
    return np.asarray(left * (np.abs(left).max() > 1e-9 * np.abs(values).max()))


def _correlation(x: Floats, y: Floats, degrees: int) -> dict[str, float]:
    """Pearson's r of two vectors of residuals, with `degrees` degrees of freedom."""
    if not (scale := math.sqrt((x @ x) * (y @ y))):
        return dict.fromkeys(["r", "low", "high", "p"], math.nan)
    r = float(np.clip(x @ y / scale, -1 + 1e-15, 1 - 1e-15))
    margin = ndtri(0.975) / math.sqrt(degrees - 1) if degrees > 1 else math.inf
    p = 2 * stdtr(degrees, -abs(r) * math.sqrt(degrees / (1 - r * r)))
    return {"r": r, "low": math.tanh(math.atanh(r) - margin), "high": math.tanh(math.atanh(r) + margin), "p": float(p)}


EXPERIMENT = Covariates
