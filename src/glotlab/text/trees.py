"""A treebank's sentence: its words with their tags and heads, and how it stays a tree when words are removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from glotlab.text.words import with_spaces

# Relations that make a poor root, when the root was punctuation and one of its dependents must take its place.
FUNCTION_RELATIONS = {"aux", "case", "cc", "clf", "cop", "det", "mark", "punct"}


class Word(NamedTuple):
    form: str  # with its spaces, if it has any
    token_id: str  # the ID in the treebank, which does not change when other words are removed
    upos: str
    head: int | None  # an index into the sentence's words, from 0, or None for the root
    deprel: str


@dataclass(frozen=True, slots=True)
class Tree:
    """The fields of `Word`, a tuple each, which takes far less memory than an object for each word would."""

    sentence_id: str
    forms: tuple[str, ...]  # once cleaned, these are the sentence's `split()`
    token_ids: tuple[str, ...]
    upos: tuple[str, ...]
    heads: tuple[int | None, ...]  # never in a cycle. All are None if the treebank gives no usable heads
    deprels: tuple[str, ...]

    @property
    def words(self) -> list[Word]:
        return list(map(Word, map(with_spaces, self.forms), self.token_ids, self.upos, self.heads, self.deprels))

    @property
    def is_parsed(self) -> bool:
        """Whether the heads form one tree, which they do not in a treebank that is only tokenized or tagged."""
        return self.heads.count(None) == 1

    def with_forms(self, forms: Sequence[str]) -> "Tree":
        """Give each word a new form, and remove the words whose new form is empty.

        A word that loses its head keeps its relation, and depends on its nearest ancestor that is left. If the root
        is removed, the first content word that has no ancestor left becomes the root, and heads the other such words.
        """
        kept = [place for place, form in enumerate(forms) if form]
        if len(kept) == len(forms):
            return replace(self, forms=tuple(forms))
        new_place = {old: new for new, old in enumerate(kept)}
        heads: list[int | None] = []
        for place in kept:
            head = self.heads[place]
            while head is not None and head not in new_place:
                head = self.heads[head]
            heads.append(None if head is None else new_place[head])
        forms, token_ids, upos, deprels = (
            [column[place] for place in kept] for column in (forms, self.token_ids, self.upos, self.deprels)
        )
        if kept and self.is_parsed and self.heads.index(None) not in new_place:
            orphans = [place for place, head in enumerate(heads) if head is None]
            root = min(orphans, key=lambda place: deprels[place].partition(":")[0] in FUNCTION_RELATIONS)
            heads = [root if head is None else head for head in heads]
            heads[root], deprels[root] = None, "root"
        return Tree(self.sentence_id, tuple(forms), tuple(token_ids), tuple(upos), tuple(heads), tuple(deprels))


def has_cycle(heads: Sequence[int | None]) -> bool:
    first_seen_from: dict[int, int] = {}
    for start in range(len(heads)):
        place: int | None = start
        while place is not None and place not in first_seen_from:
            first_seen_from[place], place = start, heads[place]
        if place is not None and first_seen_from[place] == start:
            return True
    return False
