"""The symmetric analysis: do closer languages help each other more, whatever the direction?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.findings import NotEnoughData
from glotlab.seeds import stream
from glotlab.transfer.accuracy import p_value, rho_and_r2
from glotlab.transfer.design import ends


def mantel_tests(
    pairs: pd.DataFrame, languages: pd.Index, measures: Mapping[str, Floats], permutations: int, seed: int
) -> pd.DataFrame:
    """Pearson's r of each closeness with the mean of the two directions, and a one-sided p from relabelling."""
    if len(pairs) < len(languages) * (len(languages) - 1):
        raise NotEnoughData("they need a score for every pair, in both directions")
    source, target = ends(pairs, languages)
    matrix = np.zeros((len(languages), len(languages)))
    matrix[source, target] = pairs["score"]
    matrix = (matrix + matrix.T) / (np.abs(matrix).max() or 1)
    once = source < target
    source, target = source[once], target[once]
    orders = stream("mantel", seed).permuted(np.tile(np.arange(len(languages)), (permutations, 1)), axis=1)
    observed, relabelled = matrix[source, target], matrix[orders[:, source], orders[:, target]]

    rows = []
    for name, measure in measures.items():
        closeness = measure[once]
        r = rho_and_r2(observed, closeness)[0]
        # Relabelling keeps means and variances, so the product ranks the draws as r does. Rounding keeps ties tied.
        p = p_value(float((observed @ closeness).round(7)), (relabelled @ closeness).round(7))
        rows.append({"measure": name, "r": r, "p": np.nan if np.isnan(r) else p})
    return pd.DataFrame(rows)
