"""Download the CLDF tables of Grambank and WALS, in the releases that the transfer paper used."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from glotlab.pipeline.downloads import Remote, fetch
from glotlab.pipeline.files import link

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
