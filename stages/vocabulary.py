"""Measure each language's vocabulary."""

from dataclasses import asdict

from glotlab.pipeline import paths
from glotlab.pipeline.files import read_sentences, read_text, write_json
from glotlab.pipeline.params import languages, section
from glotlab.text.tokenizer import encode, parse_tokenizer
from glotlab.text.vocabulary import VocabularyConfig, measure_vocabulary


def main() -> None:
    config, size = section("vocabulary", VocabularyConfig), section("tokenizer.vocab_size", int)
    for language in languages():
        sentences = read_sentences(paths.split(language, "train"))
        tokens = encode(parse_tokenizer(read_text(paths.tokenizer(language, size))), sentences)
        write_json(paths.vocabulary(language), asdict(measure_vocabulary(sentences, tokens, config)))
