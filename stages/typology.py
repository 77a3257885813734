"""Tabulate the Grambank that comes with urielplus, or download the releases that `cldf` has no folder for."""

from pathlib import Path

from glotlab.languages.cldf import read_cldf
from glotlab.languages.uriel import packaged_grambank
from glotlab.pipeline.databases import write_database
from glotlab.pipeline.fetch.releases import RELEASES, TypologyConfig, fetch_release
from glotlab.pipeline.files import write_json
from glotlab.pipeline.params import section
from glotlab.pipeline.work.store import WorkStore, project_root

FOLDER = Path("data/typology/default")


def main() -> None:
    if section("typology", TypologyConfig).source == "packaged":
        write_database(FOLDER / "grambank", packaged_grambank())
        origins = {"grambank": "urielplus"}
    else:
        given = section("cldf", dict[str, str])
        origins = {name: release.version for name, release in RELEASES.items() if name not in given}
        for name in origins:
            write_database(FOLDER / name, read_cldf(fetch_release(name, WorkStore(project_root()).downloads), name))
    write_json(FOLDER / "origins.json", origins)  # even if it is empty, since DVC needs the folder
