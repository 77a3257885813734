import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from glotlab.learners.pico import products
from glotlab.learners.pico.attention import positions
from glotlab.learners.pico.batches import Batcher, plan_batches
from glotlab.learners.pico.config import Shape
from glotlab.learners.pico.llama import llama_config, llama_weights
from glotlab.learners.pico.loss import head_loss, head_nats
from glotlab.learners.pico.model import Pico, gradients, weight_sizes
from glotlab.learners.pico.optimizer import AdamW
from glotlab.learners.pico.scoring import token_nats
from glotlab.text.tokens import BOS, EOS
from support import ROOT, TINY, tokens_of

CPU = torch.device("cpu")


def random_model(shape, entries=50):
    """Weights large enough for any leak or slip to show, and gains that are not one."""
    torch.manual_seed(0)
    sizes = weight_sizes(shape, entries).values()
    return Pico(shape, [torch.rand(s) + 0.5 if len(s) == 1 else 1.5 * torch.randn(s) / s[1] ** 0.5 for s in sizes])


def logits(model, ids):
    return (model.states(ids.flatten(), positions(model.shape, ids.shape, CPU))[0] @ model.head.T).view(*ids.shape, -1)


@pytest.fixture(params=["mm", "oneDNN"])
def library(request, monkeypatch):
    """Each library does every product, whatever this processor prefers."""
    if request.param == "oneDNN" and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(products, "PREFER_ONEDNN", request.param == "oneDNN")
    monkeypatch.setattr(products, "ONEDNN_FROM", 0)


@pytest.fixture
def model():
    return random_model(TINY)


@pytest.mark.parametrize(("entries", "parameters"), [(32_000, 50_537_856), (16_000, 38_249_856)])
def test_the_papers_shape_has_its_parameter_count(entries, parameters):
    shape = Shape(12, 384, 12, 4, 1536)
    assert sum(map(np.prod, weight_sizes(shape, entries).values())) == shape.parameters(entries) == parameters


@pytest.mark.parametrize("a_order", "CF")
@pytest.mark.parametrize("b_order", "CF")
def test_a_product_is_numpys_in_any_layout(library, a_order, b_order):
    rng = np.random.default_rng(0)
    for m, k, n in rng.choice([1, 2, 17, 48, 130], (40, 3)):
        a, b, total = (rng.standard_normal(size, np.float32) for size in ((m, k), (k, n), (m, n)))
        expected = a.astype(float) @ b
        factors = torch.from_numpy(np.asarray(a, order=a_order)), torch.from_numpy(np.asarray(b, order=b_order))
        np.testing.assert_allclose(products.product(*factors), expected, atol=1e-4)
        products.product(*factors, added := torch.tensor(total))
        np.testing.assert_allclose(added, expected + total, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [TINY, Shape(1, 48, 3, 1, 192), Shape(3, 12, 2, 2, 7)], ids=str)
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("rows", "time", "spare"), [(7, 41, 0), (3, 5, 9), (1, 600, 0)])
def test_the_gradients_are_autograds_on_transformers_llama(library, shape, precision, rows, time, spare):
    from transformers import LlamaConfig, LlamaForCausalLM

    model, ids = random_model(shape), torch.randint(50, (rows, time + 1))
    inputs, targets, real = ids[:, :-1], ids[:, 1:], torch.arange(time) < torch.randint(2, time + 1, (rows, 1))
    llama = LlamaForCausalLM(LlamaConfig(**llama_config(model)))
    llama.load_state_dict(llama_weights(model))

    def by_autograd(rounded):
        llama.zero_grad()
        with torch.autocast("cpu", enabled=rounded):
            loss = torch.nn.functional.cross_entropy(llama(inputs).logits[real].float(), targets[real])
        loss.backward()
        return loss.item(), {name: weight.grad for name, weight in llama.named_parameters()}

    def errors(found):
        return [((found[name] - right).norm() / right.norm()).item() for name, right in expected.items()]

    padded = (torch.nn.functional.pad(part.flatten(), (0, spare)) for part in (inputs, targets, real / real.sum()))
    loss, found = gradients(model, *padded, positions(shape, (rows, time), CPU), precision)
    (expected_loss, expected), rounded = by_autograd(False), precision == torch.bfloat16
    assert loss.item() == pytest.approx(expected_loss, rel=0.01 if rounded else 1e-6)
    # Rounding errors grow through such large weights, so bfloat16 is held to the size of autocast's own.
    allowed = 3 * max(errors(by_autograd(True)[1])) if rounded else 1e-5
    assert max(errors(llama_weights(Pico(shape, found)))) < allowed
    assert all(gradient.is_contiguous() for gradient in found)  # the fused optimizer ignores strides


def test_no_position_sees_the_future(model):
    ids = torch.randint(50, (3, 12))
    for time in range(1, 12):
        changed = ids.clone()
        changed[:, time:] = (ids[:, time:] + 1) % 50
        before, after = logits(model, ids), logits(model, changed)
        assert torch.equal(before[:, :time], after[:, :time])
        assert not torch.allclose(before[:, time], after[:, time])


def test_no_sentence_sees_another_or_the_padding(library, model):
    rng = np.random.default_rng(0)
    sentences = [rng.integers(2, 50, length).tolist() for length in rng.integers(1, 40, 80)]
    alone = [
        -logits(model, torch.tensor([[BOS, *s]]))[0].log_softmax(-1)[range(len(s) + 1), [*s, EOS]] for s in sentences
    ]
    np.testing.assert_allclose(token_nats(model, tokens_of(sentences)), np.concatenate(alone), atol=3e-5)


def test_a_row_holds_one_sentence():
    inputs, targets, real = Batcher(tokens_of([[5, 6, 7], [8], [9]]))(np.array([2, 0]))
    assert inputs[1].tolist() == [BOS, 5, 6, 7]
    assert inputs[0, :2].tolist() == [BOS, 9]
    assert targets[real].tolist() == [9, EOS, 5, 6, 7, EOS]


@given(st.lists(st.integers(1, 100), min_size=1).map(np.array), st.integers(1, 600), st.integers(0, 9))
def test_a_plan_has_each_sentence_once_within_the_budget(lengths, budget, seed):
    plan = plan_batches(lengths, budget, np.random.default_rng(seed))
    assert sorted(np.concatenate(plan)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * (lengths[batch].max() + 1) <= budget for batch in plan)


@pytest.mark.parametrize(("tokens", "scale"), [(1, 1), (30, 1), (777, 1), (30, 100)])  # the last would overflow exp
def test_the_chunked_loss_is_cross_entropy_with_its_gradients(library, tokens, scale):
    torch.manual_seed(0)
    # In sixteenths, so that the logits are exact in whatever order a library adds.
    states, head = (((16 * scale**0.5 * torch.randn(size, 8)).round() / 16).requires_grad_() for size in (tokens, 11))
    targets, shares = torch.randint(11, (tokens,)), torch.rand(tokens) / tokens
    nats = torch.nn.functional.cross_entropy(states @ head.T, targets, reduction="none")
    expected = nats @ shares, *torch.autograd.grad(nats @ shares, (states, head))
    with torch.no_grad():
        torch.testing.assert_close(head_loss(states, head, targets, shares), expected, rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(head_nats(states, head, targets), nats)


@pytest.mark.slow
def test_the_head_never_holds_all_logits():
    states, head = torch.empty(4096, 384, device="meta"), torch.empty(64_000, 384, device="meta")
    targets, sizes = torch.empty(4096, dtype=torch.long, device="meta"), []

    class Sizes(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if isinstance(result := function(*args, **kwargs or {}), torch.Tensor):
                sizes.append(result.numel())
            return result

    with Sizes():
        head_loss(states, head, targets, states[:, 0])
    assert max(sizes) == 1024 * 64_000


@pytest.mark.slow
def test_the_optimizer_is_torchs_adamw_with_clipping(model):
    twins = [weight.clone().requires_grad_() for weight in model.weights]
    ours = AdamW(model.weights, weight_decay=0.1)
    groups = [{"params": [twin], "weight_decay": 0.1 if twin.ndim == 2 else 0} for twin in twins]
    theirs = torch.optim.AdamW(groups, lr=0.01, betas=(0.9, 0.95))
    for scale in 1, 0.001, 1:  # gradients above and below the clipping norm
        for twin in twins:
            twin.grad = scale * torch.randn_like(twin)
        ours.step([twin.grad.clone() for twin in twins], 0.01)
        torch.nn.utils.clip_grad_norm_(twins, 1.0)
        theirs.step()
    torch.testing.assert_close(list(model.weights), twins)


@pytest.mark.slow
def test_the_model_code_and_its_benchmark_run_on_a_bare_node(tmp_path):
    blocked = ["pandas", "scipy", "sklearn", "pydantic", "ruamel", "mlflow", "dvc", "matplotlib", "transformers"]
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked}))"
    (tmp_path / "sitecustomize.py").write_text(code)
    command = [sys.executable, ROOT / "benchmarks/train.py", "--shape", "sample", "--steps", "2", "--json"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stderr == "warning: transformers is not installed, so there is no baseline\n"
    assert json.loads(done.stdout)["sample"]["tokens"] > 900
