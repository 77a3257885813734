"""Learning curves: validation loss against tokens trained, and the area under it, each beside its control's.

A table of losses has a row for each model and evaluation. A model is paired with the control of its own seed, which had
the same initial weights and the same batches. Intervals are Student's, at 95%, over the seeds.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from glotlab.learners.protocol import HistoryRow
from glotlab.order.curves import POINT, controls_of, model_columns
from glotlab.order.variants import ModelSpec

RUN = ["language", "learner", "vocab_asked"]
ORDER = [*RUN, *POINT, "control"]


def history_table(language: str, histories: Mapping[ModelSpec, Sequence[HistoryRow]]) -> pd.DataFrame:
    models = model_columns(list(histories)).assign(language=language, model=[model.name for model in histories])
    rows = pd.DataFrame([row for own in histories.values() for row in own], columns=list(HistoryRow._fields))
    return pd.concat(
        [models.loc[models.index.repeat(list(map(len, histories.values())))].reset_index(drop=True), rows], axis=1
    )


def with_controls(losses: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """Add each order's control from the point table."""
    controls = controls_of(points)
    return losses.assign(control=[controls.get(name, "original") for name in losses["perturbation"]])


def learning_curves(losses: pd.DataFrame) -> pd.DataFrame:
    """A row for each order and evaluation, with the mean `validation_loss` and its `delta` from the control's."""
    losses = losses.assign(evaluation=losses.groupby([*ORDER, "seed"], dropna=False).cumcount() + 1)
    losses["delta"] = _minus_control(losses, "validation_loss", ["seed", "evaluation"])
    groups = losses.groupby([*ORDER, "evaluation"], sort=False, dropna=False)
    means = [_over_seeds(groups[name], name) for name in ("validation_loss", "delta")]
    return pd.concat([groups.size().rename("seeds"), groups["tokens"].mean(), *means], axis=1).reset_index()


def areas(losses: pd.DataFrame) -> pd.DataFrame:
    """A row for each model. `auc` is the area under its curve over the curve's width, and so a mean loss in nats."""
    models = losses.groupby([*ORDER, "seed"], sort=False, dropna=False)[["tokens", "validation_loss"]]
    table = models.apply(_mean_height).rename("auc").reset_index()
    return table.assign(auc_delta=_minus_control(table, "auc", ["seed"]))


def mean_areas(by_model: pd.DataFrame) -> pd.DataFrame:
    """A row for each order, with the means of `areas` over the seeds."""
    groups = by_model.groupby(ORDER, sort=False, dropna=False)
    means = [_over_seeds(groups[name], name) for name in ("auc", "auc_delta")]
    return pd.concat([groups.size().rename("seeds"), *means], axis=1).reset_index()


def _mean_height(curve: pd.DataFrame) -> float:
    """By the trapezoid rule, from the first evaluation to the last."""
    tokens, loss = curve["tokens"].to_numpy(float), curve["validation_loss"].to_numpy(float)
    return float(np.trapezoid(loss, tokens) / np.ptp(tokens) if len(curve) > 1 else loss[0])


def _minus_control(table: pd.DataFrame, name: str, paired_by: Sequence[str]) -> np.ndarray:
    keys = [*RUN, "control", *paired_by]
    controls = table.loc[table["perturbation"] == table["control"], [*keys, name]]
    return np.asarray(table[name].to_numpy() - table[keys].merge(controls, "left")[name].to_numpy())


def _over_seeds(values: "pd.api.typing.SeriesGroupBy[float, tuple[object, ...]]", name: str) -> pd.DataFrame:
    """The mean and its interval, which is NaN with one seed."""
    mean, margin = values.mean(), values.sem() * stdtrit(values.count() - 1, 0.975)
    return pd.DataFrame({name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin})
