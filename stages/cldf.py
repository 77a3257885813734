"""Tabulate Grambank or WALS from the CLDF folder that the parameters give."""

from pathlib import Path

from glotlab.languages.typology import read_cldf
from glotlab.pipeline import paths
from glotlab.pipeline.databases import write_database
from glotlab.pipeline.params import section


def main(name: str) -> None:
    write_database(paths.TYPOLOGY / name, read_cldf(Path(section(f"cldf.{name}", str)), name))
