"""A checkpoint's folder, whatever its learner: its files, their checksums, and its model card.

The entry `glotlab` of config.json is the checkpoint's record. It says what the model was trained on, and how.
Text to score is cleaned by the spelling of its `language`, unless its `spelling` names another.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glotlab.errors import InputError
from glotlab.learners.protocol import SavedModel
from glotlab.text.tokens import BOS_TOKEN, EOS_TOKEN

FORMAT = 2
CONFIG = "config.json"


def seal(config: dict[str, Any]) -> str:
    """The SHA-256 of all of a config's values but this hash itself. They include the hashes of the other files."""
    values = config | {"glotlab": config["glotlab"] | {"seal": None}}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def config_file(config: Mapping[str, Any], record: Mapping[str, object]) -> bytes:
    """The content of config.json, with this record in the current format."""
    sealed = {**config, "glotlab": {**record, "format": FORMAT}}
    sealed["glotlab"]["seal"] = seal(sealed)
    return (json.dumps(sealed, indent=2) + "\n").encode()


def checkpoint_files(saved: SavedModel, record: Mapping[str, object], extras: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files of a checkpoint's folder, by name."""
    files = {**saved.files, **extras}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return files | {CONFIG: config_file(saved.config, {"parameters": saved.parameters, **record, "sha256": hashes})}


def read_config(folder: Path) -> dict[str, Any]:
    """The content of config.json, once its format and its checksum have been checked."""
    if inside := sorted(folder.glob(f"*/{CONFIG}")):
        raise InputError(f"{folder} holds several checkpoints. Name one, such as {inside[0].parent}")
    try:
        config: dict[str, Any] = json.loads((folder / CONFIG).read_bytes())
        if (found := config["glotlab"]["format"]) > FORMAT:
            raise InputError(f"it has format {found}, and needs a newer glotlab")
        if config["glotlab"]["seal"] != seal(config):
            raise InputError(f"{CONFIG} is damaged or edited")
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a glotlab checkpoint: its {CONFIG} lacks glotlab's record") from error
    except (OSError, ValueError) as error:
        raise InputError(f"the checkpoint {folder} cannot be loaded: {error}") from error
    return config


def read_checkpoint(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Its config, and its other files by name."""
    config, files = read_config(folder), {}
    present = {path.name: path for path in folder.iterdir() if path.is_file()}
    for name, digest in config["glotlab"]["sha256"].items():
        if name not in present:
            raise InputError(f"the checkpoint {folder} cannot be loaded: {name} is missing")
        files[name] = present[name].read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != digest:
            raise InputError(f"the checkpoint {folder} cannot be loaded: {name} is damaged")
    return config, files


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
    """The README and tokenizer_config.json, which tell people and other tools how to use the checkpoint.

    They follow from config.json and affect no result, so the checkpoint's checksums leave them out.
    """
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
