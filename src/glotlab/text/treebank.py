"""Dependency trees: read them from CoNLL-U or CoNLL-U Plus, remove words from them, and write them as CoNLL-U."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, compress
from operator import itemgetter
from sys import intern
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_comment_line, parse_id_value

from glotlab.errors import InputError
from glotlab.text.lines import MAX_LINE, listing, numbered, too_long
from glotlab.text.words import INNER_SPACE, is_unspaced, with_spaces

COMMENT = re.compile(r"# ?(sent_id|text|global\.columns) ?=|# ?newdoc\b")
# A word's line, with a head in its seventh field. Spaces in place of its tabs are recognized, so as to be refused.
WORD_LINE = re.compile(r"\d+(\t[^\t]*){5}\t(-?\d*|_)(\t[^\t]*){3}|\d+( +\S+){8} +_\s*$")
NO_VALUE = "_"
SOURCE_ID = "SourceId="  # in the MISC field of a cleaned tree
# If the root is removed as punctuation, one of its dependents replaces it. Words with these relations are chosen last.
FUNCTION_RELATIONS = {"aux", "case", "cc", "clf", "cop", "det", "mark", "punct"}


class Features(dict[str, str]):
    """A word's morphological features, such as {"Number": "Sing"}. Words share them, so they must not be changed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@lru_cache(maxsize=2**14)
def _features(text: str) -> Features:
    return Features(pair.partition("=")[::2] for pair in text.split("|") if pair != NO_VALUE)


class Word(NamedTuple):
    form: str  # with its spaces, if it has any
    token_id: str  # the ID in the treebank, which does not change when other words are removed
    upos: str
    head: int | None  # an index into the sentence's words, from 0, or None for the root
    deprel: str
    lemma: str = ""  # as the treebank has it, or empty
    feats: Features = Features()


# This is `Word._make` without the call of a Python function, which would be half of the cost of a tree rule.
_word: Callable[[Iterable[object]], Word] = partial(tuple.__new__, Word)


@dataclass(frozen=True, slots=True)
class Tree:
    """A sentence, with a tuple for each field of `Word`. An object for each word would take far more memory."""

    sentence_id: str
    forms: tuple[str, ...]  # once cleaned, these are the sentence's `split()`
    token_ids: tuple[str, ...]
    upos: tuple[str, ...]
    heads: tuple[int | None, ...]  # never in a cycle. All are None if the treebank gives no usable heads
    deprels: tuple[str, ...]
    lemmas: tuple[str, ...]
    feats: tuple[str, ...]  # as CoNLL-U writes them

    @property
    def words(self) -> list[Word]:
        forms = map(with_spaces, self.forms) if INNER_SPACE in "".join(self.forms) else self.forms
        lemmas, feats = ["" if lemma == NO_VALUE else lemma for lemma in self.lemmas], map(_features, self.feats)
        return list(
            map(_word, zip(forms, self.token_ids, self.upos, self.heads, self.deprels, lemmas, feats, strict=True))
        )

    @property
    def is_parsed(self) -> bool:
        """Whether the heads form one tree, which they do not in a treebank that is only tokenized or tagged."""
        return self.heads.count(None) == 1

    def with_forms(self, forms: Sequence[str]) -> "Tree":
        """Give each word a new form, and remove the words whose new form is empty.

        A word that loses its head keeps its relation, and depends on its nearest ancestor that is left. If the root
        is removed, the first content word that has no ancestor left becomes the root, and heads the other such words.
        """
        if all(forms):
            return replace(self, forms=tuple(forms))
        kept = list(compress(range(len(forms)), forms))
        new_place = {old: new for new, old in enumerate(kept)}
        heads: list[int | None] = []
        for place in kept:
            head = self.heads[place]
            while head is not None and head not in new_place:
                head = self.heads[head]
            heads.append(None if head is None else new_place[head])
        columns = forms, self.token_ids, self.upos, self.lemmas, self.feats
        deprels = list(compress(self.deprels, forms))
        forms, token_ids, upos, lemmas, feats = [tuple(compress(column, forms)) for column in columns]
        if kept and self.is_parsed and self.heads.index(None) not in new_place:
            orphans = [place for place, head in enumerate(heads) if head is None]
            root = min(orphans, key=lambda place: deprels[place].partition(":")[0] in FUNCTION_RELATIONS)
            heads = [root if head is None else head for head in heads]
            heads[root], deprels[root] = None, "root"
        return Tree(self.sentence_id, forms, token_ids, upos, tuple(heads), tuple(deprels), lemmas, feats)


def describe_unparsed(trees: Sequence[Tree]) -> str:
    """A warning to print after a parsed treebank's name, if some of its sentences have no tree."""
    names = [tree.sentence_id for tree in trees if not tree.is_parsed]
    if len(names) in (0, len(trees)):
        return ""
    return (
        f"has {len(names):,} sentence{'s' * (len(names) > 1)} whose heads form no tree, as with two roots or a cycle "
        f"(sent_id {listing(names)}). Tree perturbations and the measures of freedom leave such sentences out"
    )


def has_cycle(heads: Sequence[int | None]) -> bool:
    first_seen_from: dict[int, int] = {}
    for start in range(len(heads)):
        place: int | None = start
        while place is not None and place not in first_seen_from:
            first_seen_from[place], place = start, heads[place]
        if place is not None and first_seen_from[place] == start:
            return True
    return False


class Token(NamedTuple):
    """The fields of a line that are used here, as text."""

    id: str
    form: str
    upos: str
    head: str
    deprel: str
    lemma: str
    feats: str
    misc: str


_token: Callable[[Iterable[str]], Token] = partial(tuple.__new__, Token)  # as for `_word`


class Sentence(NamedTuple):
    id: str
    document: int
    document_id: str
    words: list[Token]
    multiword: list[Token]  # tokens such as French `du`, which spans `de` and `le`
    written: str  # the running text


def is_treebank(first_lines: Sequence[str]) -> bool:
    content = next((line for line in first_lines if line.strip() and not line.startswith("#")), "")
    starts_with_id = content[:1].isdecimal()  # which a table with a header does not
    return any(COMMENT.match(line) or (starts_with_id and WORD_LINE.match(line)) for line in first_lines)


def read_treebank(lines: Iterable[str]) -> Iterator[tuple[str, str, str, Tree]]:
    """Each sentence's document, by number and by id, and its running text and tree, of which cleaning uses one."""
    words = withheld = 0
    for sentence in conllu_sentences(lines):
        tree = _tree(sentence)
        words, withheld = words + len(tree.forms), withheld + tree.forms.count(NO_VALUE)
        yield str(sentence.document), sentence.document_id, sentence.written, tree
    if withheld > words / 2:
        raise InputError(
            f"the treebank ships without its words: {withheld:,} of its {words:,} forms are `_`, as is usual when "
            "the text has a licence of its own. Its README says how to merge the words in"
        )


def format_tree(tree: Tree) -> str:
    """A cleaned tree as CoNLL-U. The words are numbered anew, and MISC has their IDs in the treebank."""
    root = "0" if tree.is_parsed else NO_VALUE
    rows = (
        f"{number}\t{word.form}\t{word.lemma or NO_VALUE}\t{word.upos}\t_\t{feats}\t"
        f"{root if word.head is None else word.head + 1}\t{word.deprel}\t_\t{SOURCE_ID}{word.token_id}\n"
        for number, (word, feats) in enumerate(zip(tree.words, tree.feats, strict=True), start=1)
    )
    return f"# sent_id = {tree.sentence_id}\n# text = {with_spaces(' '.join(tree.forms))}\n{''.join(rows)}\n"


def parse_trees(lines: Iterable[str]) -> Iterator[Tree]:
    """The trees that `format_tree` wrote."""
    for sentence in conllu_sentences(lines):
        yield replace(
            _tree(sentence),
            forms=tuple(intern(word.form.replace(" ", INNER_SPACE)) for word in sentence.words),
            token_ids=tuple(intern(word.misc.removeprefix(SOURCE_ID)) for word in sentence.words),
        )


def conllu_sentences(lines: Iterable[str]) -> Iterator[Sentence]:
    """Fields are split here, since `conllu` would also split them at two spaces, and accept a truncated line."""
    width, pick = _layout(DEFAULT_FIELDS)
    words: list[Token] = []
    multiword: list[Token] = []
    sentence_id = document_id = written = ""
    count = documents = last_word = last_written = 0
    for number, line in numbered(chain(lines, [""])):
        if not line or line.isspace():
            if written:
                count += 1
                yield Sentence(sentence_id or str(count), documents, document_id, words, multiword, written)
            words, multiword, sentence_id, written, last_word, last_written = [], [], "", "", 0, 0
        elif line[0] == "#":
            comment = dict(parse_comment_line(line))
            if line[1:].lstrip().startswith("newdoc"):
                documents, document_id = documents + 1, line.partition("=")[2].strip()
            sentence_id = comment.get("sent_id") or sentence_id
            if columns := comment.get("global.columns"):
                width, pick = _layout(columns.lower().split())
        else:
            fields = line.rstrip("\r\n").split("\t")
            fields.append(NO_VALUE)
            if len(fields) != width + 1 or not (parsed_id := _parse_id((token := _token(pick(fields))).id)):
                raise InputError(
                    f"line {number} is not CoNLL-U, which has an id and {width - 1} more fields between tabs"
                )
            first, kind, last = parsed_id
            if kind == ".":  # an empty node, which stands for an elided word
                continue
            if kind == "-":
                multiword.append(token)
            elif first <= last_word:
                raise InputError(
                    f"line {number} has the id {first} after {last_word}. End each sentence with a blank line"
                )
            else:
                words.append(token)
                last_word = first
            if first > last_written:  # The word is not inside a multiword token.
                last_written = last
                written += _as_written(token.form, "SpaceAfter=No" in token.misc)
                if len(written) > MAX_LINE:
                    raise too_long(f"the sentence at line {number:,}", "Split it into sentences")


def _layout(columns: Sequence[str]) -> tuple[int, "itemgetter[tuple[int, ...]]"]:
    """The number of columns, and a getter of a Token's fields. A missing one gets the `_` that callers append."""
    if "id" not in columns or "form" not in columns:
        raise InputError("the file is CoNLL-U Plus, but its global.columns lack ID or FORM")
    return len(columns), itemgetter(*(columns.index(name) if name in columns else -1 for name in Token._fields))


@lru_cache(maxsize=4096)
def _parse_id(text: str) -> tuple[int, str, int] | None:
    """An ID such as `3-4` or `4.1` as two numbers and their separator. The ID `3` gives `(3, "", 3)`."""
    try:
        parsed = parse_id_value(text.lstrip("0") if text.isdecimal() and text.strip("0") else text)
    except (ParseException, ValueError):
        return None
    return (parsed, "", parsed) if isinstance(parsed, int) else parsed


@lru_cache(maxsize=2**16)
def _as_written(form: str, no_space_after: bool) -> str:
    """The form and its spacing. In a script with no spaces, tokens get spaces even with `SpaceAfter=No`."""
    joined = no_space_after and not any(map(is_unspaced, form))
    return (" " if any(map(is_unspaced, form[:1])) else "") + form + ("" if joined else " ")


def _tree(sentence: Sentence) -> Tree:
    """The syntactic words, each of which has its own tag and head."""
    columns = zip(*sentence.words, strict=True) if sentence.words else [()] * len(Token._fields)
    ids, forms, upos, head_ids, deprels, lemmas, feats, _ = columns
    places: dict[str, int | None] = {"0": None} | {word_id: place for place, word_id in enumerate(ids)}
    heads = tuple(map(places.get, head_ids))
    if not places.keys() >= set(head_ids) or has_cycle(heads):
        heads = (None,) * len(ids)
    tree = Tree(sentence.id, forms, ids, upos, heads, deprels, tuple(map(intern, lemmas)), tuple(map(intern, feats)))
    return _with_whole_tokens(tree, sentence.multiword) if NO_VALUE in forms else tree


def _with_whole_tokens(tree: Tree, multiword: Sequence[Token]) -> Tree:
    """Some treebanks give the parts of a multiword token no forms. The token is then one word, in place of its head."""
    forms, token_ids = list(tree.forms), list(tree.token_ids)
    for token in multiword:
        first, last = map(int, token.id.split("-"))
        parts = [place for place, word_id in enumerate(tree.token_ids) if first <= int(word_id) <= last]
        if any(tree.forms[place] == NO_VALUE for place in parts):
            top = next(place for place in parts if tree.heads[place] not in parts)
            for place in parts:
                forms[place] = ""
            forms[top], token_ids[top] = token.form, token.id
    return replace(tree, token_ids=tuple(token_ids)).with_forms(forms)
