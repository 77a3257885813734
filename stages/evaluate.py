"""Compare the predictor behind `glotlab rank` with its baselines, as `glotlab evaluate` does."""

import math
import sys

from glotlab.findings import Findings, NotEnoughData
from glotlab.messages import Interface, using
from glotlab.pipeline.compute.config import RunConfig
from glotlab.pipeline.files import write_metrics
from glotlab.pipeline.params import section
from glotlab.pipeline.results import write_findings
from glotlab.transfer.config import EvaluateConfig
from glotlab.transfer.matrix import MatrixConfig

HEADLINE = {"ranker_ndcg3": "kernel_ranker_ndcg3", "ranker_no_features_ndcg3": "no_features_ndcg3"}


def main() -> None:
    found, matrix = Findings({}), section("matrix", MatrixConfig)
    with found.part("evaluate", "the comparison of rankers"):
        if not section("evaluate", EvaluateConfig).enabled:
            raise NotEnoughData("evaluate.enabled is false")
        from glotlab.api import comparison_from

        with using(Interface.PARAMS):
            comparison = comparison_from(matrix.file, matrix.layout, section("run", RunConfig).count)
        found.tables.update(
            {name: getattr(comparison, name) for name in ("models", "differences", "targets", "predictions")}
        )
        for row in comparison.models.to_dict("records"):
            found.metrics.update({f"{row['model']}_{name}": row[name] for name in ("rho", "r2", "ndcg3", "regret")})
        found.metrics.update(comparison.intervals)
        for note in comparison.notes:
            print(f"note: {note}", file=sys.stderr)
    write_findings("data/evaluate", found)
    write_metrics(
        "metrics/evaluate.json", {shown: found.metrics.get(name, math.nan) for shown, name in HEADLINE.items()}
    )
