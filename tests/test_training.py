import json
import multiprocessing
import runpy
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from glotlab.errors import InputError
from glotlab.learners.pico import products
from glotlab.learners.pico.hardware import tune_process
from glotlab.learners.pico.scoring import token_nats
from glotlab.learners.pico.training import Trainer, learning_rate
from glotlab.learners.protocol import Diverged
from glotlab.order.variants import Variant
from glotlab.pipeline.params import validate
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.schema import Params
from glotlab.pipeline.work.models import StateFile, checkpoint_keys, train_missing
from glotlab.pipeline.work.store import WorkStore
from glotlab.text.corpus import load_corpus
from glotlab.text.tokenizer import encode, train_tokenizer
from support import EUROPARL, INLINE, ROOT, SAMPLE, TINY, TINY_LEARNER, files_under, params_of, tasks_of, tokens_of

CONFIG = replace(SAMPLE.train, model=TINY, epochs=1, batch_tokens=256, warmup=0.2, evaluations=4, device="cpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(autouse=True)
def as_in_a_worker():
    tune_process()


def trainer_of(text, validation=None, entries=10, seed=0, **changes):
    return Trainer(text, validation or text, entries, replace(CONFIG, **changes), np.random.default_rng(seed))


def finish(trainer):
    while not trainer.finished:
        trainer.advance()
    return trainer


def ragged(count):
    """Sentences of many lengths in which a token predicts the next, and one that is longer than a batch."""
    rng = np.random.default_rng(0)
    return tokens_of([(rng.integers(8) + np.arange(n)) % 8 + 2 for n in [300, *rng.integers(1, 40, count)]])


def test_the_learning_rate_rises_and_falls_linearly():
    rates = [learning_rate(step, 10, replace(CONFIG, learning_rate=9.0)) for step in range(1, 11)]
    assert rates == pytest.approx([4.5, 9, 8, 7, 6, 5, 4, 3, 2, 1])


def test_training_reaches_the_entropy_of_a_known_source():
    # A sentence is x, y, x with x and y uniform over 8 tokens: 2 log 8 nats over four targets.
    pairs = np.random.default_rng(0).integers(2, 10, (13_000, 2)).tolist()
    text, validation = (tokens_of([[x, y, x] for x, y in part]) for part in (pairs[:12_000], pairs[12_000:]))
    trainer = finish(trainer_of(text, validation))
    history = trainer.history()
    assert history[-1].validation_loss == pytest.approx(np.log(8) / 2, abs=0.01)
    assert history[-1].train_loss == pytest.approx(np.log(8) / 2, abs=0.01)
    assert (len(history), history[-1].tokens) == (4, 4 * 12_000)


@pytest.mark.slow
def test_the_sample_model_does_not_depend_much_on_its_seed():
    splits = load_corpus("cs", replace(SAMPLE.corpus, path=str(EUROPARL))).splits
    tokenizer = train_tokenizer(splits["train"], SAMPLE.tokenizer)
    texts = encode(tokenizer, splits["train"]), encode(tokenizer, splits["validation"])
    trainers = (finish(Trainer(*texts, 1000, SAMPLE.train, np.random.default_rng(seed))) for seed in range(3))
    assert np.ptp([trainer.history()[-1].validation_loss for trainer in trainers]) < 0.06


def test_max_steps_ends_training_early():
    history = finish(trainer_of(tokens_of([[2, 3, 4]] * 500), max_steps=3)).history()
    assert [(point.step, point.tokens) for point in history][::2] == [(1, 256), (3, 768)]


def test_a_diverging_model_is_an_error_not_a_number():
    with pytest.raises(Diverged, match="not finite"):
        finish(trainer_of(tokens_of([[2, 3, 4]] * 500), learning_rate=1e30))


def test_a_diverging_variant_is_named_and_the_others_are_kept(tmp_path):
    sound, store = tasks_of([Variant("mallows", theta, 0) for theta in (1.0, 0.0, -1.0)]), WorkStore(tmp_path)
    tasks = sound | tasks_of([Variant("mallows", 0.0, 0)], replace(TINY_LEARNER, learning_rate=1e30))
    named = r"1 of 3 models diverged.*train\.learning_rate\n  fi mallows_0_seed0, 400 entries: the loss"
    with pytest.raises(InputError, match=named):
        train_missing(tasks, store, INLINE, save_minutes=0)
    assert [store.has(key) for key in checkpoint_keys(tasks, store).values()] == [True, False, True]
    assert not list(store.unfinished.iterdir())
    assert train_missing(sound, store, INLINE, save_minutes=5) == 1


def test_a_state_gives_the_same_end_from_any_step():
    text, states = ragged(60), []
    whole = trainer_of(text)
    while not whole.finished:
        whole.advance()
        states.append(whole.state())
    for step, state in enumerate(states, start=1):
        (resumed := trainer_of(text)).restore(state)
        assert resumed.step == step
        assert (finish(resumed).state(), resumed.history()) == (states[-1], whole.history())


def test_a_damaged_or_foreign_state_is_ignored():
    text = ragged(20)
    state = finish(trainer_of(text)).state()
    flipped = state[:-500] + bytes([state[-500] ^ 1]) + state[-499:]
    for bad, changes in (b"", {}), (state[:-1], {}), (flipped, {}), (state, {"precision": "bfloat16"}):
        fresh = (trainer := trainer_of(text, **changes)).state()
        trainer.restore(bad)
        assert (trainer.step, trainer.state()) == (0, fresh)


def test_a_state_that_cannot_be_saved_costs_a_warning(tmp_path, capsys):
    StateFile(tmp_path / "unseen/state", 0).save_if_due(lambda: b"")  # as on a worker with a disk of its own
    assert (files_under(tmp_path), capsys.readouterr().err) == ({}, "")
    (tmp_path / "state").mkdir()
    StateFile(tmp_path / "state", 0).save_if_due(lambda: b"")
    assert "could not be saved" in capsys.readouterr().err


@pytest.mark.slow
def test_training_killed_in_mid_model_resumes_to_the_same_weights(tmp_path, monkeypatch):
    tasks, steps = tasks_of([Variant("original", None, 0)], replace(TINY_LEARNER, epochs=4)), []
    whole, broken = WorkStore(tmp_path / "whole"), WorkStore(tmp_path / "broken")
    update = Trainer.update
    monkeypatch.setattr(Trainer, "update", lambda self: (steps.append(self.step), update(self)))
    train_missing(tasks, whole, INLINE, save_minutes=5)
    all_steps = len(steps)

    process = multiprocessing.get_context("spawn").Process(target=train_missing, args=(tasks, broken, INLINE, 0))
    process.start()
    while process.is_alive() and not list(broken.unfinished.glob("*.safetensors")):
        time.sleep(0.005)
    process.kill()
    process.join()
    assert not broken.folder.exists()

    steps.clear()
    train_missing(tasks, broken, INLINE, save_minutes=5)
    assert steps[0] > 0
    assert len(steps) == all_steps - steps[0]
    assert files_under(broken.folder) == files_under(whole.folder)
    assert not list(broken.unfinished.glob("*.safetensors"))


def test_cuda_is_refused_by_name_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert trainer_of(ragged(1), device="auto").hardware == (torch.device("cpu"), torch.float32, False)
    with pytest.raises(InputError, match=r"train\.device is cuda, but torch .* finds no GPU"):
        trainer_of(ragged(1), device="cuda")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "precision", "compiled", "tolerance"),
    [
        ("cpu", "bfloat16", True, 0.01),
        pytest.param("cuda", "float32", False, 1e-3, marks=needs_gpu),
        pytest.param("cuda", "float32", True, 1e-3, marks=needs_gpu),
        pytest.param("cuda", "bfloat16", False, 0.01, marks=needs_gpu),
        pytest.param("cuda", "bfloat16", True, 0.01, marks=needs_gpu),
    ],
)
def test_each_path_learns_what_the_plain_cpu_does(device, precision, compiled, tolerance):
    text, options = ragged(300), {"model": replace(TINY, layers=1), "learning_rate": 0.003}
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    for seed in range(2):
        plain = finish(trainer_of(text, seed=seed, **options))
        other = finish(trainer_of(text, seed=seed, device=device, precision=precision, compile=compiled, **options))
        assert plain.history()[-1].validation_loss < plain.history()[0].validation_loss - 0.3
        np.testing.assert_allclose(other.history(), plain.history(), atol=tolerance)
        assert {weight.dtype for weight in other.model.weights} == {torch.float32}
        on_cpu = token_nats(other.model.to(torch.device("cpu")), text)
        np.testing.assert_allclose(token_nats(other.model, text), on_cpu, atol=1e-4)  # float32 on both
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == compiled  # for all shapes and both models


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_either_library_learns_the_same(monkeypatch):
    monkeypatch.setattr(products, "ONEDNN_FROM", 0)
    histories = []
    for onednn in False, True:
        monkeypatch.setattr(products, "PREFER_ONEDNN", onednn)
        histories.append(finish(trainer_of(ragged(300), learning_rate=0.003)).history())
    np.testing.assert_allclose(*histories, atol=1e-4)


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_a_step_on_the_gpu_never_waits_for_it(compiled):
    def trainer():
        return trainer_of(ragged(100), device="cuda", compile=compiled)

    finish(trainer())  # compiles, and fills the caches
    watched = trainer()
    torch.cuda.set_sync_debug_mode("error")
    try:
        while not watched.finished:
            watched.update()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert watched.train_losses.isfinite().all()


def test_the_benchmarks_shapes_are_the_presets():
    benchmark = runpy.run_path(ROOT / "benchmarks/train.py")
    assert replace(benchmark["CORPUS"], path=SAMPLE.corpus.path) == SAMPLE.corpus
    for name, shape in benchmark["SHAPES"].items():
        params = validate(params_of(Preset(name)), Params)
        assert (vars(shape[0]), shape[1]) == (vars(params.train), params.tokenizer.vocab_size)


@pytest.mark.slow
def test_the_benchmark_gives_both_sides_the_same_work():
    command = [sys.executable, ROOT / "benchmarks/train.py", "--shape", "sample", "--steps", "20", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    sample = result["sample"]
    assert sample["tokens"] == pytest.approx(sample["baseline_tokens"], rel=0.02)
    assert sample["surprisal"] == pytest.approx(sample["baseline_surprisal"], abs=0.1)
    assert result["speedup"] == pytest.approx(result["baseline_seconds"] / result["seconds"], rel=0.02)
