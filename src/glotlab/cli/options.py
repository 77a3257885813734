"""What the commands that read text share."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from glotlab.decoding import is_text_encoding
from glotlab.errors import InputError, naming
from glotlab.pipeline.params import validate
from glotlab.pipeline.preset_names import Preset, Study
from glotlab.pipeline.presets import preset_values
from glotlab.text.cleaning import CleaningConfig, describe, describe_skipped
from glotlab.text.corpus import clean_file
from glotlab.text.reading import read_corpus
from glotlab.text.spelling import language_of_file

T = TypeVar("T")


def default(name: str, kind: type[T]) -> T:
    """A section of the sample preset, whose method the commands share."""
    values = _sample()
    for key in name.split("."):
        values = values.get(key, {})
    return validate(values, kind, name)


@cache
def _sample() -> Any:
    return preset_values(Preset.sample, Study.order)


def check_encoding(name: str) -> None:
    if not is_text_encoding(name):
        raise InputError(f"--encoding is {name!r}, but must be a text encoding, such as utf-8 or cp1252")


def warn_dropped(file: Path, dropped: Mapping[str, int], skipped: Sequence[str] = ()) -> None:
    if any(dropped.values()):
        print(f"{file}: lines dropped: {describe(dropped)}", file=sys.stderr)
    if skipped:
        print(f"warning: {file}: {describe_skipped(skipped)}", file=sys.stderr)


def file_language(name: str, file: Path, encoding: str, column: str | None) -> str:
    """The language that a corpus is named after, if its spelling matters. The user is told."""
    lines = (line.text for line in read_corpus(file, encoding, column, []))
    with naming(file):
        language, note = language_of_file(name, lines if file.is_file() else [])  # A pipe can be read only once.
    if note:
        print(f"{file}: {note}. To say otherwise, give --language.", file=sys.stderr)
    return language


def read_clean(
    file: Path, encoding: str, config: CleaningConfig, *, column: str | None = None, language: str = ""
) -> dict[int, str]:
    """The cleaned sentences, by their number in the file."""
    check_encoding(encoding)
    cleaned = clean_file(file, encoding, config, column=column, language=language)
    warn_dropped(file, cleaned.dropped, cleaned.skipped)
    return cleaned.sentences
