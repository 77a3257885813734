"""What every corpus format gives: a line for each sentence, before any cleaning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.messages import Option
from glotlab.text.trees import Tree

COLUMN = Option("--column", "column", "corpus.column")
MAX_LINE = 1_000_000  # characters. A longer line arrives in pieces, so that it never fills the memory


class Line(NamedTuple):
    document: str  # its name within the file
    text: str
    tree: Tree | None = None  # only a treebank has one


@dataclass(frozen=True, eq=False)
class InMemory:
    """Sentences that a program gives in place of a file."""

    name: str
    sentences: Sequence[str]

    def __str__(self) -> str:
        return self.name


File = Path | InMemory


class ColumnNeeded(InputError):
    """The file has columns, and the column that holds the text was not named."""

    def __init__(self, kind: str, columns: Iterable[str], asked: str | None) -> None:
        names = list(columns)
        self.kind, listed = kind, ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
        problem = f"the file is {kind}" + ("" if asked is None else f", which has no single column {asked!r}")
        super().__init__(f"{problem}. Give {COLUMN} the column that holds the text: {listed}")


def numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Number the lines from 1, and refuse one that is over the limit."""
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE and len(line.rstrip("\r\n")) > MAX_LINE:
            raise too_long(f"line {number:,}", "Give a sentence a line")
        yield number, line


def too_long(place: str, fix: str) -> InputError:
    return InputError(f"{place} is over the limit of {MAX_LINE:,} characters. {fix}")
