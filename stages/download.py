"""Fetch Europarl, if `corpus.path` names this stage's output."""

from glotlab.pipeline.order.sources import download_europarl
from glotlab.pipeline.params import languages


def main() -> None:
    download_europarl(languages())
