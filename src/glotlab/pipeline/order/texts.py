"""What the analysis knows of each language beside its scores: its labels, and where its text came from."""

from pathlib import Path

import pandas as pd

from glotlab.findings import Findings
from glotlab.languages.names import lookup
from glotlab.order.labels import Labels
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_table
from glotlab.pipeline.order.sources import CREDIT_COLUMNS
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import ORDER, write_findings
from glotlab.text.corpus import CorpusConfig


def read_labels() -> Labels:
    """The user's labels, with what they ask the catalogue and Grambank to add."""
    corpus = section("corpus", CorpusConfig)
    return section("labels", Labels).completed({name: corpus.language_of(name) for name in languages()})


def write_texts(labels: Labels) -> None:
    """Each language's labels, its name in the catalogue and any translation's credit; and whether texts are aligned."""
    corpus = section("corpus", CorpusConfig)
    found = [lookup(corpus.language_of(name)) if labels.catalogue else None for name in languages()]
    table = labels.table(languages()).assign(name=[one.language.name if one else "" for one in found])
    is_downloaded = Path(corpus.path) == paths.EBIBLE
    credits = read_table(paths.TRANSLATIONS) if is_downloaded else pd.DataFrame(columns=CREDIT_COLUMNS)
    table = table.join(credits.set_index("language")).reset_index()
    metrics = {"aligned": float(corpus.split.aligned), "verses": float(corpus.verses is not None)}
    write_findings(ORDER.folder("texts"), Findings(metrics, {"languages": table}))
