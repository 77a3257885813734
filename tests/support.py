"""What several test files share."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np

from glotlab.lm.config import Shape
from glotlab.run.params import validate
from glotlab.run.presets import Preset, preset_values
from glotlab.run.schema import Params
from glotlab.text.cleaning import Cleaner
from glotlab.text.tokens import Sentences

ROOT = Path(__file__).resolve().parents[1]
EUROPARL = ROOT / "src/glotlab/resources/europarl-sample"
TINY = Shape(layers=2, width=32, heads=4, kv_heads=2, feed_forward=48)


def params_of(preset):
    values = preset_values(preset) | {"cldf": {}, "run": {"workers": "auto"}}
    values["corpus"]["files"] = {}
    return values


SAMPLE = validate(params_of(Preset.sample), Params)


def tokens_of(sentences):
    return Sentences(np.concatenate(sentences), np.array([len(sentence) for sentence in sentences]))


def sentences_of(tokens):
    return [part.tolist() for part in np.split(tokens.ids, np.cumsum(tokens.lengths)[:-1])]


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sample_lines(language, count):
    return gzip.decompress((EUROPARL / f"{language}.txt.gz").read_bytes()).decode().split("\n")[:count]


def clean(lines, config=SAMPLE.corpus.cleaning):
    cleaner = Cleaner(config)
    sentences = list(filter(None, map(cleaner, lines)))
    cleaner.check()
    return sentences


def glotlab(*arguments, cwd=None):
    command = [Path(sys.executable).with_name("glotlab"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def conllu(lines):
    """Lines as CoNLL-U, with a token a word."""
    rows = (["\t".join([str(i), word, *"_" * 8]) for i, word in enumerate(line.split(), 1)] for line in lines)
    return "".join("\n".join(sentence) + "\n\n" for sentence in rows)
