import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from corpora import run
from glotlab.errors import InputError
from glotlab.learners.pico.learner import Transformer
from glotlab.learners.pico.model import ARCHITECTURE
from glotlab.order.checkpoints import Checkpoint, train_checkpoint
from glotlab.order.learning import sentence_sums
from glotlab.order.variants import Variant
from glotlab.text.tokens import encode
from support import clean, sample_lines, scores_of_checkpoint, tasks_of

REVERSE = Variant("reverse", None, 0)


def task_of(variant):
    return tasks_of([variant]).popitem()[1]


@pytest.fixture(scope="module")
def task():
    return task_of(REVERSE)


@pytest.fixture(scope="module")
def folder(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    for name, content in train_checkpoint(*task, "key").items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.slow
@torch.no_grad()
def test_transformers_gives_the_same_log_probabilities(task, folder):
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    llama, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert type(llama).__name__ == "LlamaForCausalLM"
    assert not any(report.values())
    their_tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    sentences = clean(sample_lines("fi", 130))[120:]
    backwards = [" ".join(sentence.split()[::-1]) for sentence in sentences]
    theirs = []
    for sentence in backwards:
        ids = their_tokenizer(sentence, return_tensors="pt").input_ids
        theirs.append(-llama(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None]).numpy().ravel())

    ours = Checkpoint.load(folder)
    nats = Transformer.score(ours.model, encode(ours.tokenizer, backwards))
    np.testing.assert_allclose(nats, np.concatenate(theirs), atol=1e-5)
    by_word = scores_of_checkpoint(task, folder)  # It reverses the test split.
    totals = sentence_sums(by_word, task.corpus.splits["test"].sentence_words)
    np.testing.assert_allclose(totals, [sentence.sum() for sentence in theirs], rtol=1e-5)
    assert ours.record["parameters"] == llama.num_parameters()


def test_variants_share_initial_weights_and_batches_but_seeds_do_not(folder):
    def weights(variant):
        return train_checkpoint(*task_of(variant), "key")["model.safetensors"]

    reverse = (folder / "model.safetensors").read_bytes()
    assert weights(Variant("mallows", -1000.0, 0)) == reverse  # the same order under another name
    assert weights(replace(REVERSE, seed=1)) != reverse


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "permutation.tsv"])
@pytest.mark.parametrize("damage", ["missing", "truncated", "flipped"])
def test_a_damaged_checkpoint_is_named(task, folder, tmp_path, name, damage):
    copy = shutil.copytree(folder, tmp_path / "broken")
    content = (folder / name).read_bytes()
    (copy / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]) if damage == "flipped" else content[:200])
    if damage == "missing":
        (copy / name).unlink()
    with pytest.raises(InputError, match=r"checkpoint .*broken cannot be"):
        scores_of_checkpoint(task, copy)


def test_an_edited_config_is_refused_though_the_weights_would_fit_it(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config, sort_keys=True))  # its layout is free
    Checkpoint.load(copy)
    (copy / "config.json").write_text(json.dumps(config | {"num_attention_heads": 8, "num_key_value_heads": 4}))
    with pytest.raises(InputError, match=r"config\.json is damaged or edited"):
        Checkpoint.load(copy)


def test_a_checkpoint_of_another_architecture_is_refused(folder, monkeypatch):
    monkeypatch.setitem(ARCHITECTURE, "rope_theta", 500.0)
    with pytest.raises(InputError, match=r"its rope_theta is 10000\.0, and this code computes with 500\.0"):
        Checkpoint.load(folder)


def test_a_newer_format_is_refused(folder, tmp_path):
    config = json.loads((folder / "config.json").read_text())
    config["glotlab"]["format"] += 1
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="needs a newer glotlab"):
        Checkpoint.load(tmp_path)


def test_a_checkpoint_of_another_split_is_not_scored(task, folder):
    other = replace(task.corpus, text_sha256={"train": "other"})
    with pytest.raises(InputError, match="from another run: it has another training split"):
        scores_of_checkpoint(task._replace(corpus=other), folder)


def test_the_score_command_gives_each_words_surprisal_in_its_place(folder, tmp_path):
    def score(text, *options):
        (tmp_path / "text.txt").write_text(text)
        output = "\n".join(run("score", folder, tmp_path / "text.txt", *options)[0])
        return pd.read_csv(io.StringIO(output), keep_default_na=False)

    table = score("\nHyvä, null =1+1!\n")
    assert table[["sentence", "position", "word"]].to_numpy().tolist() == [
        [2, 1, "hyvä"],
        [2, 2, "null"],
        [2, 3, "'=1+1"],
    ]
    text = encode(Checkpoint.load(folder).tokenizer, ["=1+1 null hyvä"])  # as this model reads it
    *words, end = map(sum, np.split(Transformer.score(Checkpoint.load(folder).model, text), np.cumsum(text.word_sizes)))
    np.testing.assert_allclose(table["surprisal"], words[::-1], atol=1e-4)
    corrected = Checkpoint.load(folder).word_scores(["hyvä null =1+1"], task_of(REVERSE).permuter).word_surprisal
    np.testing.assert_allclose(table["word_surprisal"], corrected[:3], atol=1e-4)
    np.testing.assert_allclose(score("=1+1 null hyvä", "--as-is", "--end-token")["surprisal"], [*words, end], atol=1e-4)
