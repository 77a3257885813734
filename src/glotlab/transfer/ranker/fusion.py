"""An untrained ranking of sources, from the similarities of languages alone."""

import numpy as np
import pandas as pd

from glotlab.arrays import Floats
from glotlab.transfer.evidence.registry import Evidence
from glotlab.transfer.measures.quality import DECIMALS


def fusion(evidence: Evidence, pairs: pd.DataFrame) -> Floats:
    """Each pair's mean percentile, from 0 to 1, over the similarities. No score is read.

    A percentile is taken among the sources that `pairs` has for the same target. Ties share their mean, and an unknown
    similarity counts as the median.
    """
    source, target = evidence.ends(pairs)
    similarities = pd.DataFrame({name: between[source, target] for name, between in evidence.similarities.items()})
    by_target = similarities.round(DECIMALS).groupby(target)
    percentiles = (by_target.rank() - 0.5) / by_target.transform("count")
    return np.asarray(percentiles.fillna(0.5).mean(axis=1))
