"""Clean and split one language's text."""

import sys
from dataclasses import asdict

from glotlab.pipeline.files import write_json, write_lines
from glotlab.pipeline.params import languages, section
from glotlab.text.cleaning import describe
from glotlab.text.corpus import CorpusConfig, load_corpus


def main(language: str) -> None:
    config = section("corpus", CorpusConfig)
    corpus = load_corpus(language, config, languages())
    for name, sentences in corpus.splits.items():
        write_lines(f"data/corpus/{language}/{name}.txt", sentences)
    kept = {name: len(sentences) for name, sentences in corpus.splits.items()}
    lines = sum(kept.values()) + sum(corpus.dropped.values())
    counts = {"lines": lines, "kept": kept, "dropped": corpus.dropped, "split_by": corpus.unit}
    write_json(f"data/corpus/{language}/counts.json", counts | {"cleaning": asdict(config.cleaning)})

    summary = f"kept {sum(kept.values()):,} of {lines:,} lines, split by {corpus.unit}"
    print(f"{language}: {summary}; dropped {describe(corpus.dropped)}", file=sys.stderr)
    if corpus.unit != "file" and kept["train"] < config.split.train:
        print(f"warning: {language} has only {kept['train']:,} training sentences", file=sys.stderr)
