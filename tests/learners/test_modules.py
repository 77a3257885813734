"""The LSTM, the user's own module and a model of transformers. test_learners.py has what all learners share."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import glotlab
from glotlab.learners.checkpoint import seal
from glotlab.learners.modules import Lstm, OwnModule
from glotlab.learners.protocol import Diverged, TrainingData
from glotlab.learners.torch_modules import ModuleTrainer
from glotlab.order.variants import Variant
from glotlab.pipeline.files import write
from glotlab.pipeline.models import model_key
from glotlab.text.tokens import Sentences
from support import ROOT, SAMPLE, sample_lines, tasks_of, tokens_of
from treebanks import OWN_CODE

TEXT = sample_lines("en", 150)
SMALL = {"vocab_size": 300, "settings": {"epochs": 1, "evaluations": 1, "device": "cpu"}}
GPT2 = {"model_type": "gpt2", "n_layer": 1, "n_embd": 16, "n_head": 2, "n_positions": 512, "vocab_size": 50257}


@pytest.fixture(autouse=True)
def own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(OWN_CODE)
    (tmp_path / "gpt2.json").write_text(json.dumps(GPT2))


def trainer_of(learner):
    text = tokens_of([np.arange(length) % 8 + 2 for length in [*range(1, 30)] * 3])
    return ModuleTrainer(learner.build, TrainingData(text, text, 10, np.random.default_rng(0)), learner)


def test_a_state_gives_the_same_end_from_any_step_even_with_dropout():
    learner, states = replace(Lstm.tiny(), dropout=0.3), []
    whole = trainer_of(learner)
    while not whole.finished:
        whole.advance()
        states.append(whole.state())
    for step, state in enumerate(states, start=1):
        (resumed := trainer_of(learner)).restore(state)
        assert resumed.step == step
        assert (resumed.run().state(), resumed.history()) == (states[-1], whole.history())
    for damaged in b"", states[2][:-1], states[2][:-1] + bytes([states[2][-1] ^ 1]):
        (fresh := trainer_of(learner)).restore(damaged)
        assert fresh.step == 0
    (wider := trainer_of(replace(learner, width=8))).restore(states[2])
    assert wider.step == 0


def test_a_state_in_the_earlier_format_of_modules_resumes_to_its_result():
    lengths = np.arange(60) % 9 + 1
    text = Sentences(np.arange(lengths.sum()) % 8 + 2, lengths)
    learner = replace(Lstm.tiny(), layers=1, width=4, batch_tokens=32, evaluations=3)
    trainer = ModuleTrainer(learner.build, TrainingData(text, text, 10, np.random.default_rng(0)), learner)
    state = (ROOT / "tests/formats/state-lstm-1.safetensors").read_bytes()
    trainer.restore(state[:-1] + bytes([state[-1] ^ 1]))
    assert trainer.step == 0
    trainer.restore(state)
    assert trainer.step == 10
    releases = [(9, 260, 2.315404, 2.285149), (18, 474, 2.269579, 2.254396), (26, 702, 2.251941, 2.244444)]
    np.testing.assert_allclose(trainer.run().history(), releases, rtol=0, atol=1e-5)


def test_a_module_with_bfloat16_and_unused_weights_resumes_to_the_same_weights(tmp_path):
    mixed = """
class Mixed(Bigram):
    def __init__(self, vocab_size):
        super().__init__(vocab_size)
        self.layers.bfloat16()
        self.unused = torch.nn.Linear(2, 2)
"""
    (tmp_path / "model.py").write_text(OWN_CODE + mixed)
    learner = replace(OwnModule.tiny(), source="model.py:Mixed", options={})
    (whole := trainer_of(learner)).advance()
    (resumed := trainer_of(learner)).restore(whole.state())
    assert resumed.step == 1
    assert learner.save(resumed.run().network) == learner.save(whole.run().network)


def test_weights_that_are_slices_of_one_tensor_learn_what_their_copies_do(tmp_path):
    (tmp_path / "model.py").write_text("""
import torch

class Halves(torch.nn.Module):
    def __init__(self, vocab_size, copy):
        super().__init__()
        halves = torch.randn(vocab_size, 16).chunk(2, dim=1)
        self.first, self.second = (torch.nn.Parameter(half.contiguous() if copy else half) for half in halves)

    def forward(self, ids):
        return self.first[ids] @ self.second.T
""")
    learners = [replace(OwnModule.tiny(), source="model.py:Halves", options={"copy": copy}) for copy in (True, False)]
    np.testing.assert_allclose(*(trainer_of(learner).run().history() for learner in learners), atol=1e-5)


def test_the_lstm_counts_its_parameters_and_names_its_divergence():
    learner = Lstm.tiny()
    assert learner.parameters(77) == sum(weight.numel() for weight in learner.build(77).module.parameters())
    with pytest.raises(Diverged, match="not finite"):
        trainer_of(replace(learner, learning_rate=1e30)).run()


def test_a_users_module_is_loaded_only_when_the_user_names_it():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    model = glotlab.train(TEXT, learner="model.py:Bigram", vocab_size=300, settings={"options": {"width": 4}})
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == (threads, state.tolist())
    assert model.checkpoint.record["parameters"] == 9 * 300
    with pytest.raises(glotlab.InputError, match=r"own code, 'model\.py:Bigram', and a checkpoint never makes"):
        glotlab.score(model.save("saved"), TEXT)
    assert glotlab.score("saved", TEXT, module="model.py:Bigram").equals(model.score(TEXT))
    with pytest.raises(glotlab.InputError, match=r"is model\.py:Bigram, and the module given is model\.py:Peeking"):
        glotlab.score("saved", TEXT, module="model.py:Peeking")


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("model.py:Peeking", "Peeking is not causal"),
        ("model.py:reverse", r"model\.py:reverse failed: TypeError"),
        ("absent.py:Bigram", r"absent\.py cannot be read"),
        ("absent.json", r"absent\.json cannot be read"),
    ],
)
def test_a_network_that_cannot_serve_is_refused(learner, message):
    with pytest.raises(glotlab.InputError, match=message):
        glotlab.train(TEXT, learner=learner, **SMALL)


def test_an_edit_to_the_users_network_costs_its_models_and_a_comment_does_not(tmp_path):
    def key(code):
        (tmp_path / "model.py").write_text(code)
        return model_key(
            tasks_of([Variant("original", None, 0)], replace(SAMPLE.module, source="model.py:Bigram")).popitem()[1]
        )

    assert key(OWN_CODE) == key(f'"""My models."""\n{OWN_CODE}# The end.\n') != key(OWN_CODE.replace("=8", "=9"))

    (tmp_path / "blocks").mkdir()
    (tmp_path / "blocks/sizes.py").write_text("from widths import WIDTH\n")
    keys = set()
    for width in 8, 9:
        (tmp_path / "widths.py").write_text(f"import model\nWIDTH = {width}\n")
        keys.add(key(f"import blocks.sizes\n{OWN_CODE}"))
    assert len(keys) == 2


def test_a_checkpoint_does_not_say_where_its_networks_file_was(tmp_path):
    model = glotlab.train(TEXT, learner=f"{tmp_path / 'model.py'}:Bigram", **SMALL)
    assert model.checkpoint.record["module"]["source"] == "model.py:Bigram"
    assert str(tmp_path).encode() not in b"".join(model.files.values())


def test_an_edit_to_a_data_file_in_custom_costs_the_models_of_the_users_network_alone():
    def keys(name="", content=""):
        if name:
            write(f"custom/{name}", content)
        learners = replace(SAMPLE.module, source="custom/model.py:Bigram"), SAMPLE.lstm
        return [model_key(tasks_of([Variant("original", None, 0)], one).popitem()[1]) for one in learners]

    module, lstm = keys("model.py", OWN_CODE)
    for harmless in "rules.py", "README.md", ".DS_Store", "__pycache__/model.cpython-311.pyc":
        assert keys(harmless, "1") == [module, lstm]
    edited = [keys("vectors/sizes.json", content) for content in ("[8]", "[9, 9]")]
    assert len({module, *(own for own, _ in edited)}) == 3
    assert {other for _, other in edited} == {lstm}


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["transformer", "gpt2.json"])
@torch.no_grad()
def test_transformers_loads_the_model_and_its_tokenizer_and_pads_a_batch(learner):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    with torch.enable_grad():
        folder = glotlab.train(TEXT, learner=learner, **SMALL).save("saved")
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    assert (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id) == (0, 1, 1)
    batch = tokenizer(sentences := ["the debate is closed", "thank you"], padding=True, return_tensors="pt")
    log_p = network(**batch).logits[:, :-1].log_softmax(-1).gather(2, batch.input_ids[:, 1:, None])[..., 0]
    ours = glotlab.score(folder, sentences, end_token=True).groupby("sentence")["surprisal"].sum()
    np.testing.assert_allclose(-(log_p * batch.attention_mask[:, 1:]).sum(1), ours, rtol=1e-5)


@pytest.mark.slow
def test_a_checkpoints_configuration_cannot_name_code(tmp_path):
    folder = (model := glotlab.train(TEXT, learner="gpt2.json", **SMALL)).save("saved")
    (folder / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Model: ...")
    config = json.loads((folder / "config.json").read_text())
    config |= {"auto_map": {"AutoModelForCausalLM": "planted.Model"}, "_attn_implementation": "no_such_kernel"}
    config["glotlab"]["seal"] = seal(config)
    (folder / "config.json").write_text(json.dumps(config))
    assert glotlab.score(folder, TEXT[:3]).equals(model.score(TEXT[:3]))
    assert not (tmp_path / "ran").exists()
