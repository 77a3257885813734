"""The ATLAS matrix as a long table."""

from glotlab.run.files import write_table
from glotlab.run.params import section
from glotlab.transfer.atlas import MatrixConfig, atlas_scores


def main() -> None:
    write_table("data/matrix.csv", atlas_scores(section("matrix", MatrixConfig)))
