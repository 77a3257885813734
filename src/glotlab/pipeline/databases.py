"""The typological databases under data/typology: the packaged Grambank, or the transfer paper's releases."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from glotlab.languages.typology import Database, packaged_grambank, read_cldf
from glotlab.pipeline import paths
from glotlab.pipeline.downloads import Remote, fetch
from glotlab.pipeline.files import link, read_json, read_table, write_json, write_table
from glotlab.pipeline.store import WorkStore, project_root

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class TypologyConfig:
    source: Literal["packaged", "releases"]  # The copy of Grambank in urielplus, or both databases downloaded.


@dataclass(frozen=True)
class Release:
    repository: str
    version: str
    commit: str
    blobs: dict[str, str]  # Each table's git blob id, as `git ls-tree` lists it at that commit.


RELEASES = {
    "grambank": Release(
        "grambank/grambank",
        "v1.0.3",
        "7ae000cf740f93cdb3e4ec67010668d6795337a9",
        {
            "languages.csv": "bbf13e1f118eca72c703d8606ad4e5a59ccf20fa",
            "parameters.csv": "52ecd8d4e5d3941d9c7fcfbec6e0774a0d61ad0c",
            "values.csv": "9587fd1183a5ae88748d4b1353de4213b7790f2f",
        },
    ),
    "wals": Release(
        "cldf-datasets/wals",
        "v2020.4",
        "3a9efd69074e1ced1da69e31b9aebfd55006eb70",
        {
            "languages.csv": "763b0034e6132019076dc727cb0fff7544431205",
            "parameters.csv": "b1ef8fcf928d419895dd5f2272996a13e1313f52",
            "values.csv": "cac53fdbf78017f366325cb03ae722b6ba7530a2",
        },
    ),
}


def fetch_release(name: str, downloads: Path) -> Path:
    """Return the release's CLDF folder inside `downloads`. Each call fetches the tables that are missing or changed."""
    release = RELEASES[name]
    folder = downloads / f"{name}-{release.version}"
    for table, blob in release.blobs.items():
        url = f"{HOST}/{release.repository}/{release.commit}/cldf/{table}"
        remote = Remote(url, None, blob, "git blob id", name=f"{name}/{table}")
        link(fetch(remote, downloads, local_parameter=f"cldf.{name}"), folder / table)
    return folder


TABLE_FILES = "codes.csv", "places.csv"  # A database's folder has one for each field of `Database`.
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
    write_json(ORIGINS, origins)  # It is written even if it is empty, since DVC needs the folder.


def read_databases(given: Collection[str]) -> dict[str, Database]:
    """The study's databases by name. One that the user has `given` replaces the default."""
    folders = {name: paths.DEFAULT_TYPOLOGY / name for name in read_json(ORIGINS)}
    folders |= {name: paths.TYPOLOGY / name for name in given}
    return {name: _read_database(folders[name]) for name in sorted(folders)}


def write_database(folder: Path, database: Database) -> None:
    for name, table in zip(TABLE_FILES, database, strict=True):
        write_table(folder / name, table.reset_index())


def _read_database(folder: Path) -> Database:
    tables = (read_table(folder / name, as_text=True) for name in TABLE_FILES)
    return Database(*(table.set_index("glottocode") for table in tables))
