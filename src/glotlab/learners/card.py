"""The files that tell other people and other tools how to use a checkpoint.

They follow from its config.json and decide no result, so the checkpoint's hashes leave them out.
"""

import json
from collections.abc import Mapping
from typing import Any

from glotlab.text.tokenizer import BOS_TOKEN, EOS_TOKEN

TOKENIZER_CONFIG = {
    "tokenizer_class": "PreTrainedTokenizerFast",
    "bos_token": BOS_TOKEN,
    "eos_token": EOS_TOKEN,
    "pad_token": EOS_TOKEN,
    "padding_side": "right",
    "model_input_names": ["input_ids", "attention_mask"],
    "clean_up_tokenization_spaces": False,
}
CARD = """\
# A glotlab checkpoint: {language}, {order}

This small language model was trained from scratch to measure how word order affects learning. It has {parameters:,}
parameters, and is of no use for generating text. The `glotlab` entry of `config.json` records its data and settings.

## Text must be cleaned first

The model has only seen text that was cleaned in this way, and its surprisal on any other text means nothing:

{cleaning}

{word_order} `glotlab score FOLDER FILE` does all of this to raw text, and prints each word's surprisal.
{transformers}"""
WITH_TRANSFORMERS = """
## With transformers

`AutoModelForCausalLM` and `AutoTokenizer` load this folder. The tokenizer adds the start and end tokens itself, so do
not add them again. It cleans nothing.
"""


def card_files(config: Mapping[str, Any]) -> dict[str, str]:
    record = config["glotlab"]
    variant, cleaning = record["variant"], record["cleaning"]
    order = variant["perturbation"] + ("" if variant["theta"] is None else f" at θ = {variant['theta']:g}")
    steps = [
        f"Unicode is normalized to {cleaning['normalization']}.",
        "Letters are lowercased." if cleaning["lowercase"] else "Case is kept.",
        "Punctuation is removed." if cleaning["strip_punctuation"] else "Punctuation is kept.",
        f"Words are found by glotlab's `{cleaning['rules']}` rules, and have one space between them.",
        f"A line is one sentence, of at most {cleaning['max_words']} words.",
    ]
    word_order = "Its sentences had their original word order."
    if variant["perturbation"] != "original":
        word_order = f"Its sentences then had their {variant['unit']}s reordered, by the perturbation `{order}`."
    card = CARD.format(
        language=record["language"],
        order=order,
        parameters=record["parameters"],
        cleaning="\n".join(f"- {step}" for step in steps),
        word_order=word_order,
        transformers=WITH_TRANSFORMERS if "model_type" in config else "",
    )
    return {"README.md": card, "tokenizer_config.json": json.dumps(TOKENIZER_CONFIG, indent=2) + "\n"}
