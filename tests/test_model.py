import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from glotlab.errors import InputError
from glotlab.lm.batches import IGNORED, Batcher, plan_batches
from glotlab.lm.config import Shape
from glotlab.lm.loss import head_loss
from glotlab.lm.model import Pico
from glotlab.lm.optimizer import AdamW
from glotlab.lm.scoring import token_nats
from glotlab.lm.training import learning_rate, train
from glotlab.text.corpus import load_corpus
from glotlab.text.tokenizer import encode, train_tokenizer
from glotlab.text.tokens import BOS, EOS
from support import EUROPARL, SAMPLE, TINY, tokens_of

CONFIG = replace(SAMPLE.train, model=TINY, epochs=1, batch_tokens=256, warmup=0.2, evaluations=4)


@pytest.fixture
def model():
    torch.manual_seed(0)  # torch's own initial weights are large enough for any leak to show
    return Pico(TINY, 50)


@pytest.mark.parametrize(("entries", "parameters"), [(32_000, 50_537_856), (16_000, 38_249_856)])
def test_the_papers_shape_has_its_parameter_count(entries, parameters):
    with torch.device("meta"):
        model = Pico(Shape(12, 384, 12, 4, 1536), entries)
    assert sum(weight.numel() for weight in model.parameters()) == model.shape.parameters(entries) == parameters


@torch.no_grad()
def test_no_position_sees_the_future(model):
    ids = torch.randint(50, (3, 12))
    for time in range(1, 12):
        changed = ids.clone()
        changed[:, time:] = (ids[:, time:] + 1) % 50
        before, after = model(ids), model(changed)
        assert torch.equal(before[:, :time], after[:, :time])
        assert not torch.allclose(before[:, time], after[:, time])


@torch.no_grad()
def test_no_sentence_sees_another_or_the_padding(model):
    rng = np.random.default_rng(0)
    sentences = [rng.integers(2, 50, length).tolist() for length in rng.integers(1, 40, 80)]
    alone = [
        -model(torch.tensor([[BOS, *s]]))[0].log_softmax(-1)[range(len(s) + 1), [*s, EOS]].numpy() for s in sentences
    ]
    np.testing.assert_allclose(token_nats(model, tokens_of(sentences)), np.concatenate(alone), atol=1e-5)


def test_a_row_holds_one_sentence():
    inputs, targets = Batcher(tokens_of([[5, 6, 7], [8], [9]]))(np.array([2, 0]))
    assert inputs[1].tolist() == [BOS, 5, 6, 7]
    assert inputs[0, :2].tolist() == [BOS, 9]
    assert targets.tolist() == [[9, EOS, IGNORED, IGNORED], [5, 6, 7, EOS]]


@given(st.lists(st.integers(1, 100), min_size=1).map(np.array), st.integers(1, 600), st.integers(0, 9))
def test_a_plan_has_each_sentence_once_within_the_budget(lengths, budget, seed):
    plan = plan_batches(lengths, budget, np.random.default_rng(seed))
    assert sorted(np.concatenate(plan)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * (lengths[batch].max() + 1) <= budget for batch in plan)


def test_the_fused_loss_is_cross_entropy_with_its_gradients():
    torch.manual_seed(0)
    inputs, targets = [torch.randn(size, 8, requires_grad=True) for size in (30, 11)], torch.randint(11, (30,))
    ours = head_loss(*inputs, targets) / 30
    theirs = torch.nn.functional.cross_entropy(inputs[0] @ inputs[1].T, targets)
    torch.testing.assert_close([ours, torch.autograd.grad(ours, inputs)], [theirs, torch.autograd.grad(theirs, inputs)])


def test_the_optimizer_is_torchs_adamw_with_clipping(model):
    twin = copy.deepcopy(model)
    ours = AdamW(model, weight_decay=0.1)
    groups = [{"params": [p], "weight_decay": 0.1 if p.ndim == 2 else 0} for p in twin.parameters()]
    theirs = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    for scale in 1, 0.001, 1:  # gradients above and below the clipping norm
        for weight, other in zip(model.parameters(), twin.parameters(), strict=True):
            assert weight.grad is None
            weight.grad = scale * torch.randn_like(weight)
            other.grad = weight.grad.clone()
        ours.step(0.01)
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
        theirs.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_the_learning_rate_rises_and_falls_linearly():
    rates = [learning_rate(step, 10, replace(CONFIG, learning_rate=9.0)) for step in range(1, 11)]
    assert rates == pytest.approx([4.5, 9, 8, 7, 6, 5, 4, 3, 2, 1])


def test_training_reaches_the_entropy_of_a_known_source():
    # A sentence is x, y, x with x and y uniform over 8 tokens: 2 log 8 nats over four targets.
    pairs = np.random.default_rng(0).integers(2, 10, (13_000, 2)).tolist()
    text, validation = (tokens_of([[x, y, x] for x, y in part]) for part in (pairs[:12_000], pairs[12_000:]))
    _, history = train(text, validation, 10, CONFIG, np.random.default_rng(0))
    assert history[-1].validation_loss == pytest.approx(np.log(8) / 2, abs=0.01)
    assert (len(history), history[-1].tokens) == (4, 4 * 12_000)


@pytest.mark.slow
def test_the_sample_model_does_not_depend_on_its_luck():
    splits = load_corpus("cs", replace(SAMPLE.corpus, path=str(EUROPARL))).splits
    tokenizer = train_tokenizer(splits["train"], SAMPLE.tokenizer)
    text, validation = encode(tokenizer, splits["train"]), encode(tokenizer, splits["validation"])
    histories = [train(text, validation, 1000, SAMPLE.train, np.random.default_rng(seed))[1] for seed in range(3)]
    assert np.ptp([history[-1].validation_loss for history in histories]) < 0.06


def test_max_steps_ends_training_early():
    text = tokens_of([[2, 3, 4]] * 500)
    _, history = train(text, text, 5, replace(CONFIG, max_steps=3), np.random.default_rng(0))
    assert [(point.step, point.tokens) for point in history][::2] == [(1, 256), (3, 768)]


def test_a_diverging_model_is_an_error_not_a_number():
    text = tokens_of([[2, 3, 4]] * 500)
    with pytest.raises(InputError, match="not finite"):
        train(text, text, 5, replace(CONFIG, learning_rate=1e30), np.random.default_rng(0))


def test_the_model_code_runs_on_a_bare_node():
    blocked = ["pandas", "scipy", "sklearn", "pydantic", "ruamel", "mlflow", "dvc", "matplotlib", "transformers"]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); import glotlab.lm.training, glotlab.lm.checkpoint"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
