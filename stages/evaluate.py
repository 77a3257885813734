"""Compare the model behind `glotlab rank` with its baselines, as `glotlab evaluate` does."""

import math
import sys

from glotlab.findings import Findings, NotEnoughData
from glotlab.messages import Interface, using
from glotlab.pipeline import paths
from glotlab.pipeline.executors import RunConfig
from glotlab.pipeline.files import write_metrics
from glotlab.pipeline.params import section
from glotlab.pipeline.results import write_findings
from glotlab.scores.matrix import MatrixConfig
from glotlab.transfer.config import EvaluateConfig, ForestConfig

HEADLINE = {"ranker_ndcg3": "kernel_ranker_ndcg3", "ranker_no_features_ndcg3": "no_features_ndcg3"}


def main() -> None:
    found, matrix = Findings({}), section("matrix", MatrixConfig)
    with found.part("evaluate", "the comparison of rankers"):
        if not section("evaluate", EvaluateConfig).enabled:
            raise NotEnoughData("evaluate.enabled is false")
        from glotlab.api.evaluate import evaluate_table  # It is slow to import, and the stage may be off.

        threads, forest = section("run", RunConfig).count, section("forest", ForestConfig)
        with using(Interface.PARAMS):
            comparison = evaluate_table(
                matrix.file, matrix.layout, threads=threads, orientation=matrix.orientation, forest=forest
            )
        found = comparison.findings()
        for note in comparison.notes:
            print(f"note: {note}", file=sys.stderr)
    write_findings(paths.findings("evaluate"), found)
    headline = {shown: found.metrics.get(name, math.nan) for shown, name in HEADLINE.items()}
    write_metrics(paths.headline_metrics("evaluate"), headline)
