"""Tabulate the Grambank that comes with urielplus, or download the releases that `cldf` has no folder for."""

from glotlab.pipeline.databases import TypologyConfig, write_default_databases
from glotlab.pipeline.params import section


def main() -> None:
    write_default_databases(section("typology", TypologyConfig), section("cldf", dict[str, str]))
