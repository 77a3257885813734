"""Compare the models with each language left out in turn."""

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_table
from glotlab.pipeline.params import section
from glotlab.pipeline.predictions import caching_executor, read_study
from glotlab.pipeline.results import write_findings
from glotlab.transfer.config import LoloConfig
from glotlab.transfer.experiments.lolo import lolo


def main() -> None:
    with caching_executor("Leaving languages out") as executor:
        found = lolo(read_study(), read_table(paths.DISTANCES), section("lolo", LoloConfig), executor)
    write_findings(paths.findings("lolo"), found)
