"""Train and analyse models at each rung of the scale ladder, which is a size of the training text."""

import pandas as pd

from glotlab.order.analysis import AnalysisConfig
from glotlab.order.grid import LadderConfig
from glotlab.order.ladder import analyse_ladder
from glotlab.pipeline import paths
from glotlab.pipeline.analysis import read_labels
from glotlab.pipeline.ladder import ladder_points
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import write_findings


def main() -> None:
    ladder, analysis = section("ladder", LadderConfig), section("analysis", AnalysisConfig)
    points = pd.concat(ladder_points(languages(), ladder, analysis, section("tokenizer.vocab_size", int)))
    found = analyse_ladder(points, ladder.learner, read_labels())
    write_findings(paths.findings("ladder"), found)
