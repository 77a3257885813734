"""The typological databases under data/typology. Each is a folder of two tables."""

from collections.abc import Collection
from pathlib import Path

from glotlab.languages.typology import Database, packaged_grambank, read_cldf
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_json, read_table, write_json, write_table
from glotlab.pipeline.store import WorkStore, project_root
from glotlab.pipeline.typology_downloads import RELEASES, TypologyConfig, fetch_release

ORIGINS = paths.DEFAULT_TYPOLOGY / "origins.json"


def write_default_databases(config: TypologyConfig, given: Collection[str]) -> None:
    """Write the packaged Grambank, or else download each release that is not among the user's `given` databases."""
    if config.source == "packaged":
        write_database(paths.DEFAULT_TYPOLOGY / "grambank", packaged_grambank())
        origins = {"grambank": "urielplus"}
    else:
        origins = {name: release.version for name, release in RELEASES.items() if name not in given}
        for name in origins:
            folder = fetch_release(name, WorkStore(project_root()).downloads)
            write_database(paths.DEFAULT_TYPOLOGY / name, read_cldf(folder, name))
    write_json(ORIGINS, origins)  # even if it is empty, since DVC needs the folder


def read_databases(given: Collection[str]) -> dict[str, Database]:
    """The study's databases by name. One that the user has `given` replaces the default."""
    folders = {name: paths.DEFAULT_TYPOLOGY / name for name in read_json(ORIGINS)}
    folders |= {name: paths.TYPOLOGY / name for name in given}
    return {name: _read_database(folders[name]) for name in sorted(folders)}


def write_database(folder: Path, database: Database) -> None:
    for table, content in database._asdict().items():
        write_table(folder / f"{table}.csv", content.reset_index())


def _read_database(folder: Path) -> Database:
    tables = (read_table(folder / f"{table}.csv", as_text=True) for table in Database._fields)
    return Database(*(table.set_index("glottocode") for table in tables))
