"""ATLAS's matrix, or the user's score table, as a long table and its languages."""

import sys

from glotlab.messages import Interface, using
from glotlab.pipeline import paths
from glotlab.pipeline.files import write_table
from glotlab.pipeline.params import section
from glotlab.scores.matrix import MatrixConfig, read_matrix, study_languages, study_scores


def main() -> None:
    config = section("matrix", MatrixConfig)
    with using(Interface.PARAMS):
        table = read_matrix(config)
    for note in table.notes:
        print(f"note: {note}", file=sys.stderr)
    if table.lower_is_better:
        print("note: Lower is better, so the study's tables and figures have minus the scores.", file=sys.stderr)
    write_table(paths.SCORES, study_scores(table, None if config.file else config.orientation), digits=15)
    write_table(paths.SCORED_LANGUAGES, study_languages(table).reset_index())
