"""What several test files share."""

from pathlib import Path

import numpy as np

from glotlab.lm.config import Shape
from glotlab.run.params import validate
from glotlab.run.presets import Preset, preset_values
from glotlab.run.schema import Params
from glotlab.text.tokens import Tokens

ROOT = Path(__file__).resolve().parents[1]
EUROPARL = ROOT / "src/glotlab/resources/europarl-sample"
TINY = Shape(layers=2, width=32, heads=4, kv_heads=2, feed_forward=48)


def params_of(preset):
    return preset_values(preset) | {"cldf": {}, "run": {"workers": "auto"}}


SAMPLE = validate(params_of(Preset.sample), Params)


def tokens_of(sentences):
    """Lists of ids as Tokens, a token a word."""
    ids = np.concatenate(sentences)
    return Tokens(ids, np.ones_like(ids), np.array([len(sentence) for sentence in sentences]))


def sentences_of(tokens):
    return [part.tolist() for part in np.split(tokens.ids, np.cumsum(tokens.lengths)[:-1])]


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
