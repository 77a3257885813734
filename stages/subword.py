"""Compare shuffling subwords with shuffling words."""

from glotlab.order.curves import select
from glotlab.order.experiments import subword_against_word
from glotlab.order.grid import SubwordConfig
from glotlab.order.labels import Labels
from glotlab.run.files import read_table, write_metrics
from glotlab.run.params import section
from glotlab.run.results import write_findings


def main() -> None:
    learner, vocab_size = section("subword", SubwordConfig).learner, section("tokenizer.vocab_size", int)
    points = select(read_table("data/analysis/points.csv"), learner, [vocab_size])
    found = subword_against_word(points, section("labels", Labels), section("analysis.alternative", str))
    write_findings("data/subword", found)
    write_metrics("metrics/subword.json", found.metrics)
