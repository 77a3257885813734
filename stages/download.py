"""Fetch Europarl, if `corpus.path` names this stage's output."""

from pathlib import Path

from glotlab.pipeline import paths
from glotlab.pipeline.fetch.download import DownloadConfig
from glotlab.pipeline.order.sources import download_europarl
from glotlab.pipeline.params import languages, section


def main() -> None:
    is_wanted = Path(section("corpus.path", str)) == paths.EUROPARL
    own = section("corpus.files", dict[str, str])
    download_europarl(section("download", DownloadConfig), [x for x in languages() if is_wanted and x not in own])
