"""Measure one language's vocabulary."""

from dataclasses import asdict

from glotlab.run.files import read_sentences, read_text, write_json
from glotlab.run.params import section
from glotlab.text.tokenizer import encode, parse_tokenizer
from glotlab.text.vocabulary import VocabularyConfig, measure_vocabulary


def main(language: str) -> None:
    sentences = read_sentences(f"data/corpus/{language}/train.txt")
    tokenizer = parse_tokenizer(read_text(f"data/tokenizers/{language}/{section('tokenizer.vocab_size', int)}.json"))
    vocabulary = measure_vocabulary(sentences, encode(tokenizer, sentences), section("vocabulary", VocabularyConfig))
    write_json(f"data/vocabulary/{language}.json", asdict(vocabulary))
