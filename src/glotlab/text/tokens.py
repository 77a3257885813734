"""Tokenized text, and the byte-level BPE that makes it.

`Tokens` records the word boundaries, so words can be reordered without tokenizing again. With a prefix space, a word
has the same tokens wherever it stands. Without one, it has others when it comes first, and `Tokens` has those too.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from glotlab.arrays import Flags, Ints, span_indices, starts
from glotlab.errors import InputError
from glotlab.settings import require

BOS, EOS = 0, 1
# The brackets lie outside the byte alphabet, so no merge of users' text can spell a special token.
BOS_TOKEN, EOS_TOKEN = "⟨s⟩", "⟨/s⟩"
SMALLEST_VOCABULARY = 258
WORD_START = "Ġ"  # The byte-level tokenizer writes the space before each word like this.
WORDS_AT_ONCE = 200  # The tokenizer takes twice as long over words that it is given one by one.


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentences end to end, without start or end tokens: all that a learner sees."""

    ids: Ints  # [tokens]
    lengths: Ints  # [sentences], in tokens


@dataclass(frozen=True, eq=False)
class Tokens(Sentences):
    """Sentences together with their word boundaries."""

    word_sizes: Ints  # [words], in tokens
    sentence_words: Ints  # [sentences], in words
    # Without a prefix space, the same words as they are once moved: a sentence's first word with a leading space, and
    # each other word without its own.
    moved: "Tokens | None" = None
    marker_ids: tuple[int, ...] = ()

    def reordered(self, order: Ints) -> "Tokens":
        """`order` has, for each place, the number of the word that goes there. Words stay within their sentences."""
        ids, begins, sizes = self.ids, starts(self.word_sizes)[order], self.word_sizes[order]
        if self.moved is None:
            return Tokens(ids[span_indices(begins, sizes)], self.lengths, sizes, self.sentence_words)
        is_first = _first_words(self.sentence_words)
        places = np.flatnonzero(is_first != is_first[order])
        begins[places] = len(ids) + starts(self.moved.word_sizes)[order[places]]
        sizes[places] = self.moved.word_sizes[order[places]]
        return _gathered(np.concatenate([ids, self.moved.ids]), begins, sizes, self.sentence_words)

    def sha256(self) -> str:
        parts = self.ids, self.word_sizes, self.sentence_words
        return hashlib.sha256(b"".join(hashlib.sha256(part.astype("<i4").data).digest() for part in parts)).hexdigest()


@dataclass(frozen=True)
class TokenizerConfig:
    vocab_size: int
    prefix_space: bool  # Whether a sentence's first word carries a leading space, like the others.

    def __post_init__(self) -> None:
        require(
            self, "vocab_size", self.vocab_size >= SMALLEST_VOCABULARY, "at least 258: the bytes and two special tokens"
        )


def train_tokenizer(sentences: Sequence[str], config: TokenizerConfig) -> Tokenizer:
    """Train on the sentences. A small corpus may run out of merges before it fills the vocabulary."""
    tokenizer = Tokenizer(models.BPE())
    # ByteLevel's own regex would split words at combining marks, which triples the tokens of Indic scripts.
    words = pre_tokenizers.WhitespaceSplit() if config.prefix_space else pre_tokenizers.Split(" ", "merged_with_next")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=config.prefix_space, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{BOS_TOKEN} $A {EOS_TOKEN}", special_tokens=[(BOS_TOKEN, BOS), (EOS_TOKEN, EOS)]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=config.vocab_size,
        special_tokens=[BOS_TOKEN, EOS_TOKEN],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),  # or characters unseen in training would vanish
        show_progress=False,
    )
    tokenizer.train_from_iterator(sentences, trainer)
    return tokenizer


def shrink(tokenizer: Tokenizer, vocab_size: int) -> Tokenizer:
    """The tokenizer that training would give at a smaller size. BPE is greedy, so it has just the first merges."""
    content = json.loads(tokenizer.to_str())
    model = content["model"]
    model["vocab"] = {token: number for token, number in model["vocab"].items() if number < vocab_size}
    last = max(model["vocab"], key=model["vocab"].get)
    made = ["".join(pair) for pair in model["merges"]]
    if vocab_size < tokenizer.get_vocab_size():
        model["merges"] = model["merges"][: made.index(last) + 1 if len(last) > 1 else 0]
    return Tokenizer.from_str(json.dumps(content))


def train_tokenizers(sentences: Sequence[str], sizes: Collection[int], *, prefix_space: bool = True) -> dict[int, str]:
    """A tokenizer of each size, as JSON. Only the largest is trained, since it contains the others."""
    largest = train_tokenizer(sentences, TokenizerConfig(max(sizes), prefix_space))
    return {size: shrink(largest, size).to_str() for size in sizes}


def parse_tokenizer(text: str) -> Tokenizer:
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"tokenizer.json is damaged: {error}") from error


def with_markers(tokenizer_json: str, markers: Sequence[str]) -> str:
    """The tokenizer with an entry for each marker. A marker is a word of one token, with its leading space."""
    tokenizer = parse_tokenizer(tokenizer_json)
    tokenizer.add_tokens([AddedToken(marker, single_word=True, lstrip=True, normalized=False) for marker in markers])
    return str(tokenizer.to_str())


def markers_of(tokenizer: Tokenizer) -> dict[str, int]:
    return {
        token.content: number for number, token in tokenizer.get_added_tokens_decoder().items() if not token.special
    }


def has_prefix_space(tokenizer: Tokenizer) -> bool:
    [(word, _)] = tokenizer.pre_tokenizer.pre_tokenize_str("a")
    return bool(word.startswith(WORD_START))


@lru_cache(maxsize=1)  # Each split of a corpus needs it.
def word_starts(tokenizer: Tokenizer) -> Flags:
    """A mask of the vocabulary's entries that begin a word. It is shared, so do not change it."""
    mask = np.zeros(tokenizer.get_vocab_size(), bool)
    mask[[number for token, number in tokenizer.get_vocab().items() if token.startswith(WORD_START)]] = True
    mask[list(markers_of(tokenizer).values())] = True
    return mask


def word_counts(sentences: Iterable[str]) -> Ints:
    """The number of words in each cleaned sentence."""
    return np.array([sentence.count(" ") + 1 for sentence in sentences], int)


class NumberedWords(NamedTuple):
    """Cleaned sentences with a number in place of each word, which tokenizers of any size can start from."""

    distinct: list[str]  # by number
    words: Ints  # [words]
    sentence_words: Ints  # [sentences], in words

    @classmethod
    def of(cls, sentences: Sequence[str]) -> "NumberedWords":
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(str.split, sentences))), np.int32)
        return cls(list(numbers), words, word_counts(sentences))


def encode(tokenizer: Tokenizer, sentences: Sequence[str]) -> Tokens:
    """Tokenize cleaned sentences."""
    return encode_words(tokenizer, NumberedWords.of(sentences))


def encode_words(tokenizer: Tokenizer, text: NumberedWords) -> Tokens:
    """Each distinct word goes through the tokenizer once, or twice if there is no prefix space."""
    distinct, words, sentence_words = text
    tokenizer.encode_special_tokens = True  # text that looks like a special token stays text
    lines = [" " + " ".join(distinct[i : i + WORDS_AT_ONCE]) for i in range(0, len(distinct), WORDS_AT_ONCE)]
    encoded = tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    ids = np.fromiter(chain.from_iterable(line.ids for line in encoded), np.int32)
    sizes = np.diff(np.flatnonzero(word_starts(tokenizer)[ids]), append=len(ids)).astype(np.int32)
    markers = markers_of(tokenizer)
    if len(sizes) != len(distinct):
        raise InputError(f"a marker ({' or '.join(markers)}) is part of a longer word of the text. Choose another")
    if has_prefix_space(tokenizer):
        tokens = _gathered(ids, starts(sizes)[words], sizes[words], sentence_words)
        return replace(tokens, marker_ids=tuple(markers.values()))

    # The words without their spaces are numbered after those with them.
    bare = [word.ids for word in tokenizer.encode_batch_fast(distinct, add_special_tokens=False)]
    ids = np.concatenate([ids, np.fromiter(chain.from_iterable(bare), np.int32)])
    sizes = np.concatenate([sizes, np.fromiter(map(len, bare), np.int32)])
    is_first = _first_words(sentence_words)
    as_written, moved = (
        _gathered(ids, starts(sizes)[own], sizes[own], sentence_words)
        for own in (np.where(is_bare, words + len(distinct), words) for is_bare in (is_first, ~is_first))
    )
    return replace(as_written, moved=moved, marker_ids=tuple(markers.values()))


def _gathered(ids: Ints, begins: Ints, word_sizes: Ints, sentence_words: Ints) -> Tokens:
    """The text whose words are these spans of `ids`."""
    lengths = np.add.reduceat(word_sizes, starts(sentence_words), dtype=np.int64)
    return Tokens(ids[span_indices(begins, word_sizes)], lengths, word_sizes, sentence_words)


def _first_words(sentence_words: Ints) -> Flags:
    is_first = np.zeros(sentence_words.sum(), bool)
    is_first[starts(sentence_words)] = True
    return is_first
