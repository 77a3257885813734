"""Tabulate Grambank or WALS from the CLDF folder that the parameters give."""

from pathlib import Path

from glotlab.languages.cldf import read_cldf
from glotlab.run.files import write_table
from glotlab.run.params import section


def main(name: str) -> None:
    for table, content in read_cldf(Path(section(f"cldf.{name}", str)), name)._asdict().items():
        write_table(f"data/typology/{name}/{table}.csv", content.reset_index())
