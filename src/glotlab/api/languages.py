"""Prepare the user's texts for the routine from text to surprisal, as the first stages of the pipeline do."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from glotlab.api.choices import Perturbation, own_rules
from glotlab.api.texts import OpenTexts, Reading, Texts, open_texts
from glotlab.order.learning import LanguageData
from glotlab.order.repeats import Repeats
from glotlab.pipeline.corpora import all_sentences, load_rule
from glotlab.text.corpus import Corpus, corpus_warnings
from glotlab.text.splitting import SplitConfig
from glotlab.text.tokens import train_tokenizers


@dataclass(frozen=True)
class Preparation:
    reading: Reading
    vocab_size: int
    split: Sequence[int] | None = None
    aligned: bool = False

    def languages(
        self, texts: Texts, perturbations: Mapping[str, Perturbation], *, keyed_by_name: bool = False
    ) -> Iterator[tuple[str, LanguageData]]:
        """Each text by its name, split and with its tokenizer. Its repeats can be drawn until the iteration ends.

        With `split`, random draws are keyed by the language, as in the pipeline. Otherwise they are keyed by the test
        sentences, so that languages share no draw and a file's name changes nothing.
        """
        reading = self.reading
        with open_texts(texts, reading, self.split, aligned=self.aligned) as opened:
            for name, spelling in opened.spellings.items():
                corpus = opened.corpus(name, opened.split)
                if self.split:
                    opened.check_size(name, corpus)
                for warning in corpus_warnings(corpus):
                    reading.note(f"{name} {warning}")
                key = hashlib.sha256("\n".join(corpus.splits["test"]).encode()).hexdigest()[:12]
                if self.split or keyed_by_name:
                    key = spelling or name if len(opened.files) == 1 else name
                read_copy = partial(reading.whole, cleaning=opened.cleaning, language=spelling)
                load = partial(load_rule, language=name, original=partial(all_sentences, opened, name), read=read_copy)
                yield (
                    name,
                    LanguageData(
                        key,
                        corpus.splits,
                        opened.cleaning,
                        train_tokenizers(corpus.splits["train"], [self.vocab_size]),
                        corpus.trees,
                        own_rules(perturbations, load),
                        lambda text, name=name: reading.note(type(text)(f"{name}: {text}")),  # type: ignore[misc]
                        Repeats.in_memory(
                            corpus, partial(self._redrawn, opened, name), opened.split, [self.vocab_size]
                        ),
                        spelling=spelling,
                    ),
                )

    def _redrawn(self, opened: OpenTexts, name: str, split: SplitConfig) -> Corpus:
        """With given sizes, a repeat that holds out larger documents may fall short of them."""
        corpus = opened.corpus(name, split)
        if self.split and (size := len(corpus.splits["train"])) < split.train:
            self.reading.note(f"{name} has only {size:,} training sentences with seed {split.seed}")
        return corpus
