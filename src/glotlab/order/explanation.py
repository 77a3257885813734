"""How much of the languages' curves their vocabulary explains, beside simpler explanations."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glotlab.findings import NotEnoughData
from glotlab.order.pls import PLS, explained, leave_one_out, q2, q2_p_value
from glotlab.seeds import stream
from glotlab.settings import require, require_at_least


@dataclass(frozen=True)
class PLSConfig:
    components: int
    permutations: int

    def __post_init__(self) -> None:
        require(self, "components", 1 <= self.components <= 9, "from 1 to 9, the number of measures")
        require_at_least(self, permutations=1)


@dataclass(frozen=True)
class Explanation:
    r2: float
    loo_r2: float
    tables: dict[str, pd.DataFrame]


def pls_targets(surprisal: pd.DataFrame, delta_sentence: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
    """The curves to predict, by name, from tables with a row a language and a column for each θ.

    A curve is the original order and the Mallows points. Reversal is an extra, and stays out.
    """
    surprisal = surprisal.drop(columns=-np.inf)
    targets = {"surprisal": surprisal, "delta": surprisal.drop(columns=np.inf).sub(surprisal[np.inf], axis=0)}
    if delta_sentence is not None:
        targets["delta_sentence"] = delta_sentence.drop(columns=[-np.inf, np.inf])
    return targets


def explain(
    targets: Mapping[str, pd.DataFrame], measures: pd.DataFrame, free: "pd.Series[float]", config: PLSConfig, seed: int
) -> Explanation:
    """The `pls_targets`, `measures` and `free` have a row a language, in one order. `free` is 1, 0 or missing."""
    surprisal = targets["surprisal"]
    if len(surprisal) < config.components + 2:
        raise NotEnoughData(
            f"with components: {config.components} it needs {config.components + 2} or more languages, "
            f"and this run has {len(surprisal)}"
        )
    x, y = measures.to_numpy(float), surprisal.to_numpy(float)
    fits = [PLS.fit(x, y, k) for k in range(1, config.components + 1)]
    fitted = [fit.predict(x) for fit in fits]
    held_out = [leave_one_out(x, y, k) for k in range(1, config.components + 1)]
    names = [f"component_{k}" for k in range(1, config.components + 1)]

    cells = pd.MultiIndex.from_product([surprisal.index, surprisal.columns])
    predictions = {"observed": y.ravel(), "fitted": fitted[-1].ravel(), "held_out": held_out[-1].ravel()}
    languages = pd.DataFrame(fits[-1].scores, surprisal.index, names)
    languages.insert(0, "loo_r2", explained(y, held_out[-1], y.mean(axis=1, keepdims=True), axis=1))
    thetas = [
        pd.DataFrame(
            {
                "components": k + 1,
                "theta": surprisal.columns,
                "r2": explained(y, fitted[k], y.mean(axis=0), axis=0),
                "loo_r2": explained(y, held_out[k], y.mean(axis=0), axis=0),
            }
        )
        for k in range(config.components)
    ]
    return Explanation(
        r2=float(explained(y, fitted[-1], y.mean(), axis=(0, 1))),
        loo_r2=float(explained(y, held_out[-1], y.mean(), axis=(0, 1))),
        tables={
            "pls_predictions": pd.DataFrame(predictions, cells).reset_index(),
            "pls_languages": languages.reset_index(),
            "pls_thetas": pd.concat(thetas, ignore_index=True),
            "pls_loadings": pd.DataFrame(fits[-1].x_loadings, measures.columns, names).reset_index(names="measure"),
            "pls_baselines": _baselines(targets, measures, free, config, seed),
        },
    )


def _baselines(
    targets: Mapping[str, pd.DataFrame], measures: pd.DataFrame, free: "pd.Series[float]", config: PLSConfig, seed: int
) -> pd.DataFrame:
    """Q² and its permutation p-value for each set of predictors. On one predictor, PLS is least squares."""
    predictors = {"vocabulary": measures, "fertility": measures[["fertility"]]}
    if free.notna().all() and free.nunique() == 2:
        predictors["free_fixed"] = free.to_frame()
    order = np.tile(np.arange(len(measures)), (config.permutations, 1))
    shuffles = stream("pls null", seed).permuted(order, axis=1)
    rows = []
    for target, curves in targets.items():
        for name, columns in predictors.items():
            x, y = columns.to_numpy(float), curves.to_numpy(float)
            components = min(config.components, x.shape[1])
            rows.append((target, name, float(q2(x, y, components)), q2_p_value(x, y, components, shuffles)))
    return pd.DataFrame(rows, columns=["target", "predictors", "q2", "p"])
