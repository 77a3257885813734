"""Compare the perturbations of Kallini et al."""

from glotlab.order.curves import select
from glotlab.order.experiments import impossible_languages
from glotlab.order.grid import ImpossibleConfig
from glotlab.run.files import read_table
from glotlab.run.params import section
from glotlab.run.results import write_findings


def main() -> None:
    config, vocab_size = section("impossible", ImpossibleConfig), section("tokenizer.vocab_size", int)
    points = select(read_table("data/analysis/points.csv"), config.learner, [vocab_size])
    write_findings("data/impossible", impossible_languages(points, config))
