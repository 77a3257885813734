"""Clean and split one language's text."""

import sys
from pathlib import Path

from glotlab.run.files import write_json, write_lines
from glotlab.run.params import section
from glotlab.text.corpus import CorpusConfig, load_corpus
from glotlab.text.reading import find_corpus


def main(language: str) -> None:
    config = section("corpus", CorpusConfig)
    corpus = load_corpus(find_corpus(Path(config.path), language), config)
    for name, sentences in corpus.splits.items():
        write_lines(f"data/corpus/{language}/{name}.txt", sentences)
    kept = {name: len(sentences) for name, sentences in corpus.splits.items()}
    lines = sum(kept.values()) + sum(corpus.dropped.values())
    write_json(f"data/corpus/{language}/counts.json", {"lines": lines, "kept": kept, "dropped": corpus.dropped})

    dropped = ", ".join(f"{count:,} {reason}" for reason, count in corpus.dropped.items() if count) or "none"
    print(f"{language}: kept {sum(kept.values()):,} of {lines:,} lines; dropped {dropped}", file=sys.stderr)
    if kept["train"] < config.split.train:
        print(f"warning: {language} has only {kept['train']:,} training sentences", file=sys.stderr)
