"""`glotlab.freedom`, and the steps that the command shares with it."""

import pandas as pd

from glotlab.api.notes import with_notes
from glotlab.api.texts import Reading, Texts, by_name, parts_of
from glotlab.errors import InputError
from glotlab.order.freedom import measure_freedom
from glotlab.pipeline.params import default
from glotlab.text.cleaning import CleaningConfig


def freedom(treebanks: Texts, *, encoding: str = "utf-8") -> pd.DataFrame:
    """Measure how free a treebank's word order is. `treebanks` is a path, or a mapping from language to path.

    A row is a `language`. `subject_object_entropy` and `head_direction_entropy` run from 0 bits for a fixed order to 1
    for a free one, and `dependency_length` is in words. `sentences`, `transitive_clauses` and `non_projective` are the
    counts behind them. Punctuation is removed first, as it is for the models.
    """
    notes: list[str] = []
    return with_notes(freedom_table(treebanks, Reading(notes.append, encoding=encoding)), notes)


def freedom_table(treebanks: Texts, reading: Reading) -> pd.DataFrame:
    cleaning, rows = default("corpus.cleaning", CleaningConfig), []
    for name, path in by_name(treebanks).items():
        cleaned = (reading.whole(file, cleaning, "") for part in parts_of(path).values() for file in part)
        rows.append({"language": name, **measure_freedom(tree for file in cleaned for tree in file.trees.values())})
        if not rows[-1]["sentences"]:
            raise InputError(f"{path} has no dependency trees. Give a parsed treebank in CoNLL-U")
    return pd.DataFrame(rows)
