"""Tabulate the Grambank that comes with urielplus."""

from glotlab.languages.uriel import packaged_grambank
from glotlab.run.files import write_table


def main() -> None:
    for table, content in packaged_grambank()._asdict().items():
        write_table(f"data/typology/packaged/{table}.csv", content.reset_index())
