"""PLS with a whole family held out. Relatives are not independent, so the family is also the unit of the tests."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.findings import NotEnoughData
from glotlab.order.pls import leave_groups_out
from glotlab.seeds import stream

MIN_FAMILIES = 3
EXACT_FAMILIES = 14  # Up to this many, the test tries every change of signs. Beyond, it draws as many at random.
TAIL = 0.025
COMPARISONS = [("vocabulary", "mean_curve"), ("fertility", "mean_curve"), ("vocabulary", "fertility")]


def hold_families_out(
    targets: Mapping[str, pd.DataFrame], measures: pd.DataFrame, families: "pd.Series[str]", components: int, seed: int
) -> dict[str, pd.DataFrame]:
    """Each target has a row a language and a column for each θ. A language with no family stays out.

    A family's error is the mean over its languages, and in `q2` every family counts once: otherwise the largest would
    decide. `q2_languages` counts every language once, against the mean curve of the training languages.
    """
    families = families.dropna()
    sizes = families.value_counts(sort=False)
    if len(sizes) < MIN_FAMILIES or len(families) - sizes.max() <= components:
        raise NotEnoughData(
            f"it needs {MIN_FAMILIES} or more families, with {components + 1} or more languages outside the largest, "
            f"and this run has {len(sizes)} families with {len(families)} languages"
        )
    measures, groups = measures.loc[families.index], families.to_numpy()
    predictions, by_family, rows = [], [], []
    for target, curves in targets.items():
        curves = curves.loc[families.index]
        y, family_curves = curves.to_numpy(float), curves.groupby(groups).mean()
        guesses = {
            "vocabulary": leave_groups_out(measures.to_numpy(float), y, groups, components),
            "fertility": leave_groups_out(measures[["fertility"]].to_numpy(float), y, groups, 1),
            "mean_curve": np.array([family_curves.drop(family).mean() for family in groups]),
        }
        errors = pd.DataFrame({name: ((y - guess) ** 2).mean(axis=1) for name, guess in guesses.items()})
        of_languages = np.array([y[groups != family].mean(axis=0) for family in groups])
        pooled = errors.mean().to_dict() | {"mean_curve": ((y - of_languages) ** 2).mean()}
        errors = errors.groupby(groups, sort=False).mean().rename_axis("family")
        rows += [
            {"target": target, "predictors": predictors, "against": against}
            | skill(errors[predictors].to_numpy(), errors[against].to_numpy(), seed)
            | {"q2_languages": 1 - pooled[predictors] / pooled[against] if pooled[against] else math.nan}
            for predictors, against in COMPARISONS
        ]
        by_family.append(pd.concat([sizes.rename("languages"), errors.add_suffix("_error")], axis=1))
        cells = pd.MultiIndex.from_product([curves.index, curves.columns], names=["language", "theta"])
        predictions.append(pd.DataFrame({name: x.ravel() for name, x in ({"observed": y} | guesses).items()}, cells))
    return {
        "pls_family_baselines": pd.DataFrame(rows),
        "pls_families": pd.concat(by_family, keys=list(targets), names=["target", "family"]).reset_index(),
        "pls_family_predictions": pd.concat(predictions, keys=list(targets), names=["target"]).reset_index(),
    }


def skill(errors: Floats, rival: Floats, seed: int) -> dict[str, float]:
    """Q² = 1 − the sum of the families' errors over the rival's, with a two-sided p and a 95% interval.

    The test changes the signs of the families' differences in error. Changing those of a subset raises their sum
    exactly if that subset's own Q² is negative, so p counts such subsets. The interval is the range of Q² that the same
    test does not reject, and its ends are quantiles of the subsets' Q² (Hartigan 1969). It needs six families.
    """
    count = len(errors)
    counts = {"families": count, "families_better": int((errors < rival).sum())}
    if not rival.all():
        return dict.fromkeys(["q2", "low", "high", "p"], math.nan) | counts
    if count <= EXACT_FAMILIES:
        subsets = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        subsets = stream("family signs", seed).integers(2, size=(2**EXACT_FAMILIES, count))
    subsets = subsets[subsets.any(axis=1)]
    values = np.sort(1 - subsets @ errors / (subsets @ rival))
    cases = len(values) + 1  # The empty subset is the case that was observed.
    p = min(1, 2 * (1 + min((values <= 1e-9).sum(), (values >= -1e-9).sum())) / cases)
    place = math.ceil(TAIL * cases) - 1
    low, high = (values[place - 1], values[-place]) if place else (math.nan, math.nan)
    return {"q2": 1 - errors.sum() / rival.sum(), "low": low, "high": high, "p": p} | counts
