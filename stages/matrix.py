"""ATLAS's matrix, or the user's score table, as a long table and its languages."""

import sys

from glotlab.messages import Interface, using
from glotlab.pipeline.files import write_table
from glotlab.pipeline.params import section
from glotlab.transfer.matrix import MatrixConfig, read_matrix


def main() -> None:
    with using(Interface.PARAMS):
        matrix = read_matrix(section("matrix", MatrixConfig))
    for note in matrix.notes:
        print(f"note: {note}", file=sys.stderr)
    write_table("data/matrix/scores.csv", matrix.scores, digits=15)
    write_table("data/matrix/languages.csv", matrix.languages.reset_index())
