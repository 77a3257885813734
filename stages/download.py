"""Fetch Europarl or Bible translations, if `corpus.path` names one of this stage's outputs."""

from glotlab.pipeline.order.sources import download_europarl, download_translations
from glotlab.pipeline.params import languages


def main() -> None:
    download_europarl(languages())
    download_translations(languages())
