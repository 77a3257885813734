"""Compare the languages at each vocabulary size."""

from glotlab.order.curves import select
from glotlab.order.experiments import vocabulary_sweep
from glotlab.order.grid import SweepConfig
from glotlab.order.labels import Labels
from glotlab.run.files import read_table, write_metrics
from glotlab.run.params import section
from glotlab.run.results import write_findings


def main() -> None:
    config = section("sweep", SweepConfig)
    points = select(read_table("data/analysis/points.csv"), config.learner, config.vocab_sizes)
    found = vocabulary_sweep(points, section("labels", Labels), section("analysis.alternative", str))
    write_findings("data/sweep", found)
    write_metrics("metrics/sweep.json", found.metrics)
