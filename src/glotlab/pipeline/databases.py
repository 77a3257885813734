"""A typological database as a folder of two tables."""

from pathlib import Path

from glotlab.languages.typology import Database
from glotlab.pipeline.files import read_table, write_table


def write_database(folder: Path, database: Database) -> None:
    for table, content in database._asdict().items():
        write_table(folder / f"{table}.csv", content.reset_index())


def read_database(folder: Path) -> Database:
    tables = (read_table(folder / f"{table}.csv", as_text=True) for table in Database._fields)
    return Database(*(table.set_index("glottocode") for table in tables))
