"""How fast is each order learned, beside its control?"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from glotlab.findings import Findings
from glotlab.order.curves import Points
from glotlab.order.grid import Experiment
from glotlab.order.learning_curves import ORDER, areas, learning_curves, mean_areas, with_controls

OF_ALL_LANGUAGES = [name for name in ORDER if name != "language"]


@dataclass(frozen=True)
class Learning(Experiment):
    learner: None = field(default=None, init=False)  # It has no models of its own, and reads every neural learner's.

    def analyse(self, points: Points) -> Findings:
        if points.losses.empty:
            return Findings({})
        losses = with_controls(points.losses, points.table)
        by_model = areas(losses)
        tables = {"curves": learning_curves(losses), "areas": mean_areas(by_model)}
        return Findings({}, tables | {"mean_curves": _mean_curves(losses), "mean_areas": _mean_areas(by_model)})


def _mean_curves(losses: pd.DataFrame) -> pd.DataFrame:
    """Each seed's curve is averaged over the languages first, so the intervals are still over the seeds.

    A short text can have fewer evaluations than the others. Its curve is then interpolated, from its first to its last.
    """
    of_model = losses.groupby([*ORDER, "seed"], sort=False, dropna=False).ngroup()
    measures, rows = losses[["tokens", "validation_loss"]].to_numpy(float), []
    models = losses.groupby(of_model.to_numpy()).indices.values()
    places = np.linspace(0, 1, max(map(len, models)))
    for own in models:
        curve = [np.interp(places, np.linspace(0, 1, len(own)), values) for values in measures[own].T]
        rows += [(own[0], *point) for point in zip(places, *curve, strict=True)]
    even = pd.DataFrame(rows, columns=["row", "place", "tokens", "validation_loss"])
    even = even.join(losses[[*OF_ALL_LANGUAGES, "seed"]].reset_index(drop=True), on="row")
    means = even.groupby([*OF_ALL_LANGUAGES, "seed", "place"], sort=False, dropna=False, as_index=False).mean()
    return learning_curves(means.assign(language="")).drop(columns="language")


def _mean_areas(by_model: pd.DataFrame) -> pd.DataFrame:
    """As for the curves, the intervals are over the seeds."""
    by_seed = by_model.groupby([*OF_ALL_LANGUAGES, "seed"], sort=False, dropna=False)[["auc", "auc_delta"]].mean()
    return mean_areas(by_seed.reset_index().assign(language="")).drop(columns="language")


EXPERIMENT = Learning
