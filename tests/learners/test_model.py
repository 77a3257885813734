"""The plain definition is checked against transformers' Llama, and the CPU engine against the definition."""

import ast
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from glotlab.fingerprints import file_fingerprint
from glotlab.kernel_cache import CPU_FEATURES
from glotlab.learners.pico import autograd, definition, learner
from glotlab.learners.pico.autograd import TorchNetwork, TorchTraining
from glotlab.learners.pico.config import Hardware, Shape
from glotlab.learners.pico.engine import kernels
from glotlab.learners.pico.engine.kernels import multiply
from glotlab.learners.pico.engine.network import EngineNetwork, EngineTraining, aligned
from glotlab.learners.pico.learner import DEFINITION, ENGINE_MIRRORS, Transformer
from glotlab.learners.pico.model import Pico, Progress, llama_config, llama_weights, weight_sizes
from glotlab.learners.schedule import Batch, Batcher, plan_batches, score_in_batches
from glotlab.text.tokens import BOS, EOS
from support import TINY, tokens_of

SHAPES = [TINY, Shape(1, 48, 3, 1, 192), Shape(3, 12, 2, 2, 7)]
BATCH_SIZES = [(7, 41), (3, 5), (1, 600)]
either_network = pytest.mark.parametrize("network", [EngineNetwork, TorchNetwork])


def random_model(shape, vocab_size=50):
    """Weights large enough for any leak or slip to show, and gains that are not one."""
    rng, sizes = np.random.default_rng(0), weight_sizes(shape, vocab_size).values()
    weights = [rng.random(s) + 0.5 if len(s) == 1 else 1.5 * rng.standard_normal(s) / s[1] ** 0.5 for s in sizes]
    return Pico(shape, [weight.astype(np.float32) for weight in weights])


def random_batch(rows, time, vocab_size=50):
    rng = np.random.default_rng(0)
    ids, lengths = rng.integers(vocab_size, size=(rows, time + 1)), rng.integers(1, time + 1, (rows, 1))
    lengths[0] = time
    return Batch(ids[:, :-1], ids[:, 1:], np.arange(time) < lengths)


def plain_gradients(model, batch, bfloat16=False, chunks=1):
    network = TorchNetwork(model)
    with torch.autocast("cpu", enabled=bfloat16):
        loss = definition.loss(network.weights, model.shape, *network.send_batch(batch), chunks)
    loss.backward()
    return loss.item(), [weight.grad.numpy() for weight in network.weights.values()]


def engine_gradients(model, batch):
    network = EngineNetwork(model)
    return network.add_gradients(batch), [weight.gradient for weight in network.weights]


def largest_error(found, expected):
    """The error is relative. Its denominator has a floor, since some gradients are zero but for rounding."""
    pairs = zip(found, expected, strict=True)
    return np.max([np.linalg.norm(x - right) / max(np.linalg.norm(right), 0.01) for x, right in pairs])


@pytest.fixture
def model():
    return random_model(TINY)


@pytest.mark.parametrize(("vocab_size", "parameters"), [(32_000, 50_537_856), (16_000, 38_249_856)])
def test_the_papers_shape_has_its_parameter_count(vocab_size, parameters):
    shape = Shape(12, 384, 12, 4, 1536)
    assert sum(map(np.prod, weight_sizes(shape, vocab_size).values())) == shape.parameters(vocab_size) == parameters


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("size", BATCH_SIZES, ids=str)
def test_the_definition_has_the_gradients_of_transformers_llama(shape, size):
    from transformers import LlamaConfig, LlamaForCausalLM

    model, batch = random_model(shape), random_batch(*size)
    inputs, targets, real = map(torch.tensor, batch)
    llama = LlamaForCausalLM(LlamaConfig(**llama_config(model)))
    llama.load_state_dict({name: torch.tensor(weight) for name, weight in llama_weights(model).items()})

    def llamas(bfloat16):
        llama.zero_grad()
        with torch.autocast("cpu", enabled=bfloat16):
            loss = torch.nn.functional.cross_entropy(llama(inputs).logits[real].float(), targets[real])
        loss.backward()
        return loss.item(), [llama.get_parameter(name).grad.numpy() for name in llama_weights(model)]

    expected_loss, expected = llamas(bfloat16=False)
    # Rounding errors grow through such large weights, so bfloat16 is held to the size of Llama's own.
    for bfloat16, allowed in (False, 1e-5), (True, 3 * largest_error(llamas(bfloat16=True)[1], expected)):
        loss, found = plain_gradients(model, batch, bfloat16)
        assert loss == pytest.approx(expected_loss, rel=0.01 if bfloat16 else 1e-6)
        assert largest_error(llama_weights(Pico(shape, found)).values(), expected) < allowed


@pytest.mark.parametrize("shape", [*SHAPES, Shape(1, 200, 2, 1, 401)], ids=str)
@pytest.mark.parametrize("size", [*BATCH_SIZES, (50, 45)], ids=str)
def test_the_engine_has_the_gradients_of_the_definition_in_float64(shape, size):
    model, batch = random_model(shape), random_batch(*size)
    expected_loss, expected = plain_gradients(
        Pico(shape, [weight.astype(np.float64) for weight in model.weights]), batch
    )
    loss, found = engine_gradients(model, batch)
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    # Where a deep and narrow model magnifies rounding, the engine is held to torch's own error in float32.
    assert largest_error(found, expected) < max(1e-5, 3 * largest_error(plain_gradients(model, batch)[1], expected))


@given(st.tuples(*(st.integers(1, most) for most in (3, 3, 20, 70, 5, 70))), st.integers(2, 600))
def test_the_engine_is_the_definition_at_any_size(sizes, vocab_size):
    kv_heads, group, half_head, feed_forward, rows, time = sizes
    shape = Shape(1, 2 * (half_head + 1) * group * kv_heads, group * kv_heads, kv_heads, feed_forward)
    model, batch = random_model(shape, vocab_size), random_batch(rows, time, vocab_size)
    assert largest_error(engine_gradients(model, batch)[1], plain_gradients(model, batch)[1]) < 1e-4
    for any_of in None, np.arange(vocab_size) % 3 == 0:
        found, expected = (network(model).nats(batch, any_of) for network in (EngineNetwork, TorchNetwork))
        np.testing.assert_allclose(found, expected, atol=3e-5)


@pytest.mark.parametrize("head_scale", [1, 0.01], ids=["clipped", "not clipped"])
@pytest.mark.parametrize("recipe", [{}, {"embedding_rate": 15, "momentum": 0.5}], ids=str)
def test_the_engine_takes_the_steps_of_torchs_adamw(model, head_scale, recipe):
    start = Progress.start(Pico(TINY, [*model.weights[:-2], head_scale * model.weights[-2], model.weights[-1]]), 3)
    length = np.linalg.norm([np.linalg.norm(x) for x in plain_gradients(start.model, random_batch(5, 9))[1]])
    assert (length > 1) == (head_scale == 1)
    config = replace(Transformer.tiny(), **recipe)
    engine, plain = EngineTraining(start, config), TorchTraining(start, config, Hardware.choose(config))
    for step, rate in enumerate([0.01, 0.003, 0.002]):
        for backend in engine, plain:
            backend.update(random_batch(5 + step, 9), rate)
    found, expected = engine.progress(), plain.progress()
    moves = ([a - b for a, b in zip(x.model.weights, start.model.weights, strict=True)] for x in (found, expected))
    assert largest_error(*moves) < 1e-3
    assert largest_error(found.means, expected.means) < 1e-4
    assert largest_error(map(np.sqrt, found.squares), map(np.sqrt, expected.squares)) < 1e-4
    np.testing.assert_allclose(found.losses, expected.losses, rtol=1e-5)


def test_adamws_first_step_moves_the_embeddings_by_their_own_rate_and_shrinks_all_matrices_alike(model):
    config = replace(Transformer.tiny(), weight_decay=0.1)
    (engine := EngineTraining(Progress.start(model, 1), config)).update(random_batch(5, 9), 0.01)
    pairs = zip(engine.progress().model.weights, model.weights, strict=True)
    moves = [np.abs(after - before * (1 - 0.01 * 0.1 * (before.ndim == 2))).max() for after, before in pairs]
    assert moves == pytest.approx([0.15] + [0.01] * (len(moves) - 1), rel=1e-3)


def test_the_engine_is_in_use():
    digest = file_fingerprint(DEFINITION)
    advice = f"definition.py has changed. If all other tests here pass, set ENGINE_MIRRORS in learner.py to {digest}"
    assert digest == ENGINE_MIRRORS, advice


def test_an_edited_definition_replaces_the_engine_and_a_comment_does_not(model, monkeypatch, tmp_path, capsys):
    source, config = DEFINITION.read_text(), Transformer.tiny()
    reworded = ast.parse(source)
    reworded.body[0].value.value = "Another docstring."
    (tmp_path / "reworded.py").write_text(f"# A comment.\n{ast.unparse(reworded)}")
    assert file_fingerprint(tmp_path / "reworded.py") == file_fingerprint(DEFINITION)

    (tmp_path / "definition.py").write_text(f"{source}F.silu = F.gelu\n")
    monkeypatch.setattr(learner, "DEFINITION", tmp_path / "definition.py")
    monkeypatch.setattr(learner, "engine_is_current", learner.engine_is_current.__wrapped__)
    monkeypatch.setattr(definition.F, "silu", definition.F.gelu)
    assert isinstance(learner.start_backend(Progress.start(model, 1), config, Hardware.choose(config)), TorchTraining)
    assert "has been edited" in capsys.readouterr().err
    text = tokens_of([[5, 6, 7]])
    assert np.abs(config.score(model, text) - score_in_batches(EngineNetwork(model).nats, text)).max() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("name", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma")])
def test_the_engine_is_right_with_narrower_vectors(name, features, tmp_path):
    if features and "+avx2" not in CPU_FEATURES:
        pytest.skip("this processor has no AVX2")
    model, batch = random_model(Shape(2, 54, 3, 1, 401), 437), random_batch(7, 41, 437)
    np.savez(tmp_path / "given.npz", *batch, *model.weights)
    code = f"""
import numpy as np
from glotlab.learners.pico.engine.network import Batch, EngineNetwork, Pico
from glotlab.learners.pico.config import Shape
arrays = list(np.load("given.npz").values())
network = EngineNetwork(Pico({model.shape}, arrays[3:]))
network.add_gradients(Batch(*arrays[:3]))
np.savez("found.npz", *(weight.gradient for weight in network.weights))
"""
    environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert largest_error(np.load(tmp_path / "found.npz").values(), plain_gradients(model, batch)[1]) < 1e-5


@pytest.mark.parametrize("a_order", "CF")
@pytest.mark.parametrize("b_order", "CF")
def test_a_product_is_numpys_in_any_layout_and_writes_nothing_else(a_order, b_order):
    rng = np.random.default_rng(0)
    for m, k, n in rng.choice([1, 2, 17, 48, 130, 193, 400], (40, 3)):
        a, b, before = (rng.standard_normal(size, np.float32) for size in ((m, k), (k, n), (m + 9, n + 50)))
        for add in False, True:
            found, expected = before.copy(), before.astype(float)
            multiply(np.asarray(a, order=a_order), np.asarray(b, order=b_order), found[1 : m + 1, 1 : n + 1], add)
            expected[1 : m + 1, 1 : n + 1] = add * expected[1 : m + 1, 1 : n + 1] + a.astype(float) @ b
            np.testing.assert_allclose(found, expected, atol=2e-4)


def test_the_activation_is_right_to_float32_over_its_whole_range():
    gate = np.linspace(-200, 200, 100_001, dtype=np.float32)[None]
    kernels.swiglu(gate, np.ones_like(gate), found := np.empty_like(gate))
    np.testing.assert_allclose(found, gate / (1 + np.exp(-gate.astype(float))), rtol=5e-7, atol=1e-18)


@pytest.mark.parametrize(("tokens", "vocab_size", "scale"), [(1, 11, 1), (777, 11, 1), (30, 11, 100), (3, 64_000, 4)])
def test_the_engines_loss_is_cross_entropy_with_its_gradient(tokens, vocab_size, scale):
    """A scale of 100 would overflow a naive exponential, and a naive sum of 64,000 terms would lose the small ones."""
    torch.manual_seed(0)
    logits, targets = (scale * torch.randn(tokens, vocab_size)).double(), torch.randint(vocab_size, (tokens,))
    found = aligned(logits.numpy().T)
    nats = kernels.cross_entropy(targets.numpy(), found, sums := np.empty((2, tokens), np.float32))
    expected = torch.nn.functional.cross_entropy(logits.requires_grad_(), targets, reduction="sum")
    assert nats == pytest.approx(expected.item(), abs=1e-6 * tokens)
    np.testing.assert_allclose(
        (found / sums[1] / 2).T, torch.autograd.grad(expected / 2, logits)[0], rtol=1e-5, atol=1e-7
    )


def test_the_head_in_chunks_gives_the_same_gradients(model):
    (loss, found), (expected_loss, expected) = (plain_gradients(model, random_batch(7, 41), chunks=n) for n in (4, 1))
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    assert largest_error(found, expected) < 1e-5


def test_the_head_never_holds_all_logits(monkeypatch):
    model, batch, sizes = random_model(TINY, 3000), random_batch(20, 40, 3000), []
    cross_entropy = kernels.cross_entropy
    monkeypatch.setattr(kernels, "cross_entropy", lambda *args: sizes.append(args[1].size) or cross_entropy(*args))
    engine_gradients(model, batch)
    assert max(sizes) == 96 * 3000

    monkeypatch.setitem(autograd.MAX_LOGITS, "cpu", 100 * 3000)
    config, kept = replace(Transformer.tiny(), batch_tokens=800), []
    plain = TorchTraining(Progress.start(model, 1), config, Hardware.choose(config))
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
        plain.update(batch, 0.01)
    assert 0 < max(kept) < 100 * 3000


@either_network
def test_no_position_sees_the_future(network, model):
    inputs, targets, _ = random_batch(3, 40)
    nats_of, real = network(model).nats, np.ones(inputs.shape, bool)
    before = nats_of(Batch(inputs, targets, real)).reshape(3, -1)
    for time in range(1, 40):
        changed = np.where(np.arange(40) < time, inputs, (inputs + 1) % 50)
        after = nats_of(Batch(changed, targets, real)).reshape(3, -1)
        np.testing.assert_array_equal(before[:, :time], after[:, :time])
        assert not np.allclose(before[:, time], after[:, time])


@pytest.mark.parametrize(("network", "tolerance"), [(EngineNetwork, 0), (TorchNetwork, 3e-5)])
def test_no_sentence_sees_another_or_the_padding(network, tolerance, model):
    rng, nats_of = np.random.default_rng(0), network(model).nats
    sentences = [rng.integers(2, 50, length).tolist() for length in rng.integers(1, 70, 80)]
    alone = [
        nats_of(Batch(np.array([[BOS, *s]]), np.array([[*s, EOS]]), np.ones((1, len(s) + 1), bool))) for s in sentences
    ]
    together = score_in_batches(nats_of, tokens_of(sentences))
    np.testing.assert_allclose(together, np.concatenate(alone), rtol=0, atol=tolerance)


@pytest.mark.parametrize("token", [-1, 50])
def test_the_engine_refuses_a_token_outside_the_vocabulary(model, token):
    with pytest.raises(IndexError, match="outside the model's vocabulary of 50"):
        EngineNetwork(model).add_gradients(Batcher(tokens_of([[3, token]]))(np.array([0])))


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
