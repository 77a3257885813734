"""A pretrained model as a `WordScorer`, and its scores on each order of a text, for `curve`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glotlab.api.choices import Perturbation, own_rules
from glotlab.api.user_text import TextReader, key_of_draws
from glotlab.arrays import starts
from glotlab.errors import InputError, naming
from glotlab.messages import Routine
from glotlab.order.learning import Scores, end_values, sentence_sums
from glotlab.order.permutations import Permuter, reordered_sentences
from glotlab.order.perturbations import is_by_length_or_sentence
from glotlab.order.perturbed import Perturber
from glotlab.order.rules import tree_rule
from glotlab.order.variants import Variant
from glotlab.order.word_scores import UNMOVED, WordScores
from glotlab.pipeline.hub import model_folder
from glotlab.pipeline.own_rules import load_rule
from glotlab.pipeline.progress import ProgressBar
from glotlab.seeds import stream
from glotlab.text.corpus import check_several_words
from glotlab.text.reading import File
from glotlab.text.tokens import word_counts
from glotlab.text.treebank import describe_unparsed

if TYPE_CHECKING:
    from glotlab.learners.causal_model import CausalModel


@dataclass(frozen=True)
class PretrainedModel:
    """It takes text as it is written, so a word is whatever stands between spaces."""

    network: "CausalModel"
    note: Callable[[str], None]
    _scored: dict[tuple[str, ...], WordScores] = field(default_factory=dict)
    cleaning = None
    spelling = ""
    markers = ()
    permuter = UNMOVED

    @classmethod
    def load(cls, name: str, note: Callable[[str], None]) -> "PretrainedModel":
        """`name` is a folder, or a name on the hub."""
        with naming(f"the model {name}"):
            folder = model_folder(name)
            if is_checkpoint(folder):
                raise InputError(
                    "it is a checkpoint of glotlab's, which knows only cleaned text in its own order. "
                    "Give its whole folder to `score` or `pairs`"
                )
            from glotlab.learners.causal_model import CausalModel  # torch and transformers take seconds to import.

            return cls(CausalModel(folder), cache(note))

    def word_scores(self, sentences: Sequence[str], permuter: Permuter, *, corrected: bool = True) -> WordScores:
        check_moves_words(permuter.variant)
        sentence_words = word_counts(sentences)
        order = permuter.order(sentence_words, "test")
        text, words = self.network.encode(reordered_sentences(sentences, order))
        if text.lengths.max() >= (context := self.network.context):
            self.note(Routine(f"Long texts are scored in windows of {context:,} tokens, which overlap by half."))
        if (text.ids == self.network.tokenizer.unk_token_id).any():
            self.note("the tokenizer does not know some of the text. Its surprisal there is that of any unknown token")
        with ProgressBar("Scoring tokens") as progress:
            progress.add(int((text.lengths + 1).sum()))
            nats, boundary = self.network.score(text, progress.advance, boundaries=corrected)
        return WordScores.of(nats, boundary, order[words], text.lengths, sentence_words)

    def sentence_scores(self, perturber: Perturber, variant: Variant) -> Scores:
        """Its scores on one order of a test split, in the form that a trained model's have."""
        perturbed = perturber(variant)
        texts = tuple(perturbed.permuter.permute_words(perturbed.splits["test"], "test"))
        if texts not in self._scored:  # The original order and reversal are the same for every seed.
            self._scored[texts] = self.word_scores(texts, UNMOVED, corrected=False)
        tokens, nats, _ = self._scored[texts]
        changes = None
        if not is_by_length_or_sentence(variant.perturbation):
            changes = perturber.changes(variant, [text.split() for text in texts])
        sizes = word_counts(texts)
        return Scores(
            self.network.vocab_size,
            perturbed.in_place(sentence_sums(tokens, sizes)),
            perturbed.in_place(sentence_sums(nats, sizes)),
            end_nats=perturbed.in_place(end_values(nats, sizes)),
            control=perturbed.control,
            changes=changes,
        )


def is_checkpoint(folder: Path) -> bool:
    """Whether the folder is for `Checkpoint.load`, which also explains what is wrong with one that is damaged."""
    config = folder / "config.json"
    return folder.is_dir() and (
        not config.is_file() or b'"glotlab":' in config.read_bytes() or (folder / "permutation.tsv").exists()
    )


def check_moves_words(variant: Variant) -> None:
    if variant.unit != "word":
        raise InputError(f"{variant.perturbation} would move subwords, and for a pretrained model only words can move")


def sample_of(text: File, reader: TextReader, perturbations: Mapping[str, Perturbation], most: int) -> Perturber:
    """Up to `most` sentences of a text, or of its own test split, in any order.

    They are drawn by their numbers, so parallel files give the same ones.
    """
    parts = reader.parts(text)
    read = partial(reader.read_as_written, with_trees=True)
    files = [read(file) for file in parts.get("test") or [file for part in parts.values() for file in part]]
    everything = [sentence for file in files for sentence in file.sentences.values()]
    with naming(text):
        check_several_words(sum(sentence.count(" ") + 1 for sentence in everything), len(everything))
    rows = [
        (before + number, sentence, file.trees.get(number))
        for file, before in zip(files, starts(np.array([max(file.sentences) for file in files])), strict=True)
        for number, sentence in file.sentences.items()
    ]
    if any(map(tree_rule, perturbations)) and (unparsed := describe_unparsed([tree for *_, tree in rows if tree])):
        reader.note(f"{text} {unparsed}")
        rows = [row for row in rows if row[2] and row[2].is_parsed]
    numbers = [number for number, *_ in rows]
    draws = stream("sample").random(max(numbers) + 1)[numbers]
    rows = [rows[place] for place in np.sort(np.argsort(draws)[:most])]
    sentences, trees = [sentence for _, sentence, _ in rows], [tree for *_, tree in rows if tree]
    if trees:
        reader.note(Routine(f"{text}: each of a treebank's words, and each punctuation mark, stands between spaces."))

    rules = own_rules(perturbations, partial(load_rule, language="", original=lambda: everything, read=read))
    return Perturber(key_of_draws(sentences), {"test": sentences}, {"test": trees}, rules, str, cache(reader.note))
