"""Tabulate Grambank or WALS from the CLDF folder that the parameters give."""

from pathlib import Path

from glotlab.languages.cldf import read_cldf
from glotlab.pipeline.databases import write_database
from glotlab.pipeline.params import section


def main(name: str) -> None:
    write_database(Path("data/typology", name), read_cldf(Path(section(f"cldf.{name}", str)), name))
