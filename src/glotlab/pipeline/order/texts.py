"""What the analysis knows of each language beside its scores: its labels, and where its text came from."""

import pandas as pd

from glotlab.findings import Findings
from glotlab.order.labels import Labels
from glotlab.pipeline import paths
from glotlab.pipeline.files import read_table
from glotlab.pipeline.params import languages, section
from glotlab.pipeline.results import ORDER, write_findings
from glotlab.text.corpus import CorpusConfig


def read_labels() -> Labels:
    """The user's labels, with what they ask the catalogue and Grambank to add."""
    corpus = section("corpus", CorpusConfig)
    return section("labels", Labels).completed({name: corpus.language_of(name) for name in languages()})


def write_texts(labels: Labels) -> None:
    """Each language with its name, labels and any translation's credit, and whether the texts are aligned."""
    corpus = section("corpus", CorpusConfig)
    table = labels.table(languages()).assign(name=pd.Series(labels.names, dtype=object))
    table = table.join(read_table(paths.TRANSLATIONS).set_index("language")).reset_index()
    metrics = {"aligned": float(corpus.split.aligned), "verses": float(corpus.verses is not None)}
    write_findings(ORDER.folder("texts"), Findings(metrics, {"languages": table}))
