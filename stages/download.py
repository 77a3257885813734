"""Fetch Europarl, if `corpus.path` names this stage's output."""

from pathlib import Path

from glotlab.pipeline.fetch.download import DOWNLOADS, DownloadConfig, fetch, wanted_files
from glotlab.pipeline.files import link, write_lines
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.work.store import WorkStore, project_root


def main() -> None:
    remotes = {}
    if Path(section("corpus.path", str)) == DOWNLOADS:
        own = section("corpus.files", dict[str, str])
        remotes = wanted_files(section("download", DownloadConfig), [name for name in languages() if name not in own])
    for language, remote in remotes.items():
        link(fetch(remote, WorkStore(project_root()).downloads), DOWNLOADS / f"{language}.zip")
    write_lines(DOWNLOADS / "SHA256SUMS", (f"{remote.digest}  {name}.zip" for name, remote in remotes.items()))
