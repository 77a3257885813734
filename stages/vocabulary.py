"""Measure each language's vocabulary."""

from dataclasses import asdict

from glotlab.pipeline.files import read_sentences, read_text, write_json
from glotlab.pipeline.params import languages, section
from glotlab.text.tokenizer import encode, parse_tokenizer
from glotlab.text.vocabulary import VocabularyConfig, measure_vocabulary


def main() -> None:
    config, size = section("vocabulary", VocabularyConfig), section("tokenizer.vocab_size", int)
    for language in languages():
        sentences = read_sentences(f"data/corpus/{language}/train.txt")
        tokens = encode(parse_tokenizer(read_text(f"data/tokenizers/{language}/{size}.json")), sentences)
        write_json(f"data/vocabulary/{language}.json", asdict(measure_vocabulary(sentences, tokens, config)))
