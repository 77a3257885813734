"""The New Testament of a file of the eBible corpus, which has a line for each verse that its `vref.txt` lists."""

import re
from pathlib import Path

from glotlab.errors import InputError, naming
from glotlab.text.lines import InMemory
from glotlab.text.reading import read_corpus

LINES = 41_899
NEW_TESTAMENT = range(23_213, 31_170)  # From Matthew 1:1 to Revelation 22:21, counting lines from 0.
MERGED = "<range>"  # This stands for a verse that was translated together with the verse before it.
TRANSLATION_ID = re.compile(r"[A-Za-z]{3}[A-Za-z0-9_-]*")  # It starts with its language's ISO 639-3 code.


def new_testament(path: Path, encoding: str) -> InMemory:
    """A line for each verse. It is blank if the verse is missing, is merged into another, or holds another too."""
    with naming(path):
        lines = [line.text.strip() for line in read_corpus(path, encoding)]
        if len(lines) < LINES or any(lines[LINES:]):
            raise InputError(
                f"the file has {len(lines):,} lines, but corpus.verses needs eBible's format: a line for each of the "
                f"{LINES:,} verses of its vref.txt, which is empty where a verse is missing"
            )
        verses = ["" if MERGED in lines[number : number + 2] else lines[number] for number in NEW_TESTAMENT]
        if not any(verses):
            raise InputError("the translation has no verse of the New Testament. Choose another")
    return InMemory(str(path), verses)


def language_of_translation(name: str) -> str:
    """The code in a translation's id, such as `spa` in `spablm`. A language's own code or name stays as it is."""
    if len(name) <= 3 or not TRANSLATION_ID.fullmatch(name):
        return name
    from glotlab.languages.names import lookup  # This takes half a second, which the usual codes are spared.

    return name if lookup(name) else name[:3].lower()
