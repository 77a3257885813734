import importlib
import json
import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import time
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from glotlab.errors import InputError
from glotlab.learners.pico import learner
from glotlab.learners.pico.config import Shape, TrainConfig
from glotlab.learners.pico.learner import PicoTrainer
from glotlab.learners.protocol import Diverged, TrainingData
from glotlab.learners.schedule import learning_rate
from glotlab.order.variants import Variant
from glotlab.pipeline.models import model_key
from glotlab.pipeline.params import validate
from glotlab.pipeline.presets import Preset
from glotlab.pipeline.schema import Params
from glotlab.pipeline.store import WorkStore
from glotlab.pipeline.training import StateFile, train_missing
from glotlab.text.corpus import load_corpus
from glotlab.text.tokens import Sentences, encode, train_tokenizer
from support import EUROPARL, INLINE, ROOT, SAMPLE, TINY, TINY_LEARNER, files_under, params_of, tasks_of, tokens_of

CONFIG = TrainConfig(TINY, 1, 256, 0.01, 0.2, 0.1, None, 4, None, "cpu", "auto", "auto", 1, 0.9)
BENCHMARK = [sys.executable, ROOT / "benchmarks/train.py", "--shape", "sample", "--device", "cpu", "--json"]


@pytest.fixture(params=["engine", "definition"])
def either_backend(request, monkeypatch):
    monkeypatch.setattr(learner, "engine_is_current", lambda: request.param == "engine")


def trainer_of(text, validation=None, vocab_size=10, seed=0, **changes):
    return PicoTrainer(
        TrainingData(text, validation or text, vocab_size, np.random.default_rng(seed)), replace(CONFIG, **changes)
    )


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
    trainer = trainer_of(text, validation).run()
    history = trainer.history()
    assert history[-1].validation_loss == pytest.approx(np.log(8) / 2, abs=0.01)
    assert history[-1].train_loss == pytest.approx(np.log(8) / 2, abs=0.01)
    assert (len(history), history[-1].tokens) == (4, 4 * 12_000)


@pytest.mark.slow
def test_the_sample_model_does_not_depend_much_on_its_seed():
    splits = load_corpus("cs", replace(SAMPLE.corpus, path=str(EUROPARL))).splits
    tokenizer = train_tokenizer(splits["train"], SAMPLE.tokenizer)
    texts = encode(tokenizer, splits["train"]), encode(tokenizer, splits["validation"])
    trainers = (
        PicoTrainer(TrainingData(*texts, tokenizer.get_vocab_size(), np.random.default_rng(seed)), SAMPLE.train).run()
        for seed in range(3)
    )
    assert np.ptp([trainer.history()[-1].validation_loss for trainer in trainers]) < 0.06


def test_max_steps_ends_training_early():
    history = trainer_of(tokens_of([[2, 3, 4]] * 500), max_steps=3).run().history()
    assert [(point.step, point.tokens) for point in history][::2] == [(1, 256), (3, 768)]


def test_a_diverging_model_is_an_error_not_a_number(either_backend):
    with pytest.raises(Diverged, match="not finite"):
        trainer_of(tokens_of([[2, 3, 4]] * 500), learning_rate=1e30).run()


def by_key(tasks):
    return {model_key(task): task for task in tasks.values()}


@pytest.mark.parametrize(("sentences", "decay"), [(40, 2), (100, 2), (200, 1), (800, 0.25)])
def test_a_long_epoch_shares_the_decay_of_a_short_one(either_backend, sentences, decay):
    text = tokens_of([[2, 3, 4]] * sentences)  # A batch of 40 tokens holds ten of them.
    scaled = trainer_of(text, batch_tokens=40, weight_decay=2, weight_decay_steps=10).run()
    assert scaled.state() == trainer_of(text, batch_tokens=40, weight_decay=decay).run().state()


def test_a_diverging_variant_is_named_and_the_others_are_kept(tmp_path):
    sound, store = tasks_of([Variant("mallows", theta, 0) for theta in (1.0, 0.0, -1.0)]), WorkStore(tmp_path)
    tasks = sound | tasks_of([Variant("mallows", 0.0, 0)], replace(TINY_LEARNER, learning_rate=1e30))
    named = r"1 of 3 models diverged.*train\.learning_rate\n  fi mallows_0_seed0, 400 entries: the loss"
    with pytest.raises(InputError, match=named):
        train_missing(by_key(tasks), store, INLINE, save_minutes=0)
    assert [store.has(key) for key in by_key(tasks)] == [True, False, True]
    assert not list(store.unfinished.iterdir())
    assert train_missing(by_key(sound), store, INLINE, save_minutes=5) == 1


def test_a_state_gives_the_same_end_from_any_step(either_backend):
    text, states = ragged(60), []
    whole = trainer_of(text)
    while not whole.finished:
        whole.advance()
        states.append(whole.state())
    for step, state in enumerate(states, start=1):
        (resumed := trainer_of(text)).restore(state)
        assert resumed.step == step
        assert (resumed.run().state(), resumed.history()) == (states[-1], whole.history())


def test_a_state_of_the_first_release_resumes_to_its_result(either_backend):
    lengths = np.arange(60) % 9 + 1
    text = Sentences(np.arange(lengths.sum()) % 8 + 2, lengths)
    settings = {"epochs": 2, "batch_tokens": 32, "learning_rate": 0.01, "weight_decay": 0.1, "evaluations": 3}
    trainer = trainer_of(text, model=Shape(1, 8, 2, 1, 6), **settings)
    trainer.restore(state := (ROOT / "tests/formats/state-1.safetensors").read_bytes())
    assert (trainer.step, trainer.state()) == (10, state)
    releases = [(9, 260, 2.36785, 2.079618), (18, 474, 1.926153, 1.830435), (26, 702, 1.816924, 1.760027)]
    np.testing.assert_allclose(trainer.run().history(), releases, rtol=0, atol=1e-5)


def test_a_damaged_or_foreign_state_is_ignored():
    text = ragged(20)
    state = trainer_of(text).run().state()
    flipped = state[:-500] + bytes([state[-500] ^ 1]) + state[-499:]
    foreign = [(state, changes) for changes in ({"precision": "bfloat16"}, {"epochs": 2}, {"vocab_size": 11})]
    for bad, changes in (b"", {}), (state[:-1], {}), (flipped, {}), *foreign:
        fresh = (trainer := trainer_of(text, **changes)).state()
        trainer.restore(bad)
        assert (trainer.step, trainer.state()) == (0, fresh)


def test_a_state_that_cannot_be_saved_costs_a_warning(tmp_path, capsys):
    StateFile(tmp_path / "unseen/state", 0).save_if_due(lambda: b"")  # This worker has a disk of its own.
    assert (files_under(tmp_path), capsys.readouterr().err) == ({}, "")
    (tmp_path / "state").mkdir()
    StateFile(tmp_path / "state", 0).save_if_due(lambda: b"")
    assert "could not be saved" in capsys.readouterr().err


@pytest.mark.slow
def test_training_killed_in_mid_model_resumes_to_the_same_weights(tmp_path, monkeypatch):
    tasks, steps = by_key(tasks_of([Variant("original", None, 0)], replace(TINY_LEARNER, epochs=4))), []
    whole, broken = WorkStore(tmp_path / "whole"), WorkStore(tmp_path / "broken")
    update = PicoTrainer.update
    monkeypatch.setattr(PicoTrainer, "update", lambda self: (steps.append(self.step), update(self)))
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


@pytest.mark.slow
def test_the_cpu_needs_neither_torch_nor_threads_and_repeats_whatever_their_number():
    code = """
import hashlib, sys
from dataclasses import replace
import numpy as np, psutil
from glotlab.learners.pico.learner import Transformer
from glotlab.learners.protocol import TrainingData
from glotlab.text.tokens import Sentences

threads = psutil.Process().num_threads()
learner, text = replace(Transformer.tiny(), device="auto"), Sentences(np.arange(4000) % 300, np.full(100, 40))
saved = learner.save(learner.fit(TrainingData(text, text, 300, np.random.default_rng(0))).model)
print(hashlib.sha256(learner.score(learner.load(saved), text)).hexdigest())
assert "torch" not in sys.modules
assert psutil.Process().num_threads() == threads
"""
    outputs = set()
    for threads in "1", "4":
        names = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
        environment = os.environ | dict.fromkeys(names, threads) | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "Device: cpu\n")
        outputs.add(done.stdout)
    assert len(outputs) == 1


def test_the_benchmarks_shapes_are_the_presets():
    benchmark = runpy.run_path(ROOT / "benchmarks/train.py")
    sizes = SAMPLE.corpus.split.train, SAMPLE.corpus.split.test, SAMPLE.corpus.cleaning.max_words
    assert (benchmark["TRAIN_SENTENCES"], benchmark["TEST_SENTENCES"], benchmark["MAX_WORDS"]) == sizes
    for name in "sample", "paper":
        params, (config, vocab_size) = validate(params_of(Preset(name)), Params), benchmark["SHAPES"][name]
        assert (vars(config), vocab_size) == (vars(params.train), params.tokenizer.vocab_size)


@pytest.mark.slow
def test_the_benchmark_gives_all_sides_the_same_work(monkeypatch, capsys):
    from transformers import LlamaForCausalLM  # noqa: F401

    # Its processes are forked from this one, which spares each of them the import above.
    monkeypatch.setattr(multiprocessing, "get_context", lambda method, get=multiprocessing.get_context: get("fork"))
    monkeypatch.setattr(sys, "argv", [*map(str, BENCHMARK[1:]), "--steps", "20"])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    benchmark = importlib.import_module("train")
    monkeypatch.setattr(benchmark, "TURNS", 2)  # Each turn measures the machine's peak speed again.
    benchmark.main()
    result = json.loads(capsys.readouterr().out)
    sample = result["sample"]
    assert sample["tokens"] == sample["baseline_tokens"] == pytest.approx(sample["plain_tokens"], rel=0.02)
    assert sample["surprisal"] == pytest.approx(sample["baseline_surprisal"], abs=1e-4)
    assert sample["surprisal"] == pytest.approx(sample["plain_surprisal"], abs=0.1)
    assert result["speedup"] == pytest.approx(result["baseline_seconds"] / result["seconds"])
    assert result["plain_speedup"] == pytest.approx(sample["plain_seconds"] / result["seconds"], rel=0.02)


@pytest.mark.slow
def test_the_model_code_and_its_benchmark_run_on_a_bare_node(tmp_path):
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    blocked = {re.match(r"\w+", name)[0] for name in requirements} | {"sklearn", "transformers"}
    # The last two come with torch.
    blocked -= {"torch", "numpy", "numba", "llvmlite", "tokenizers", "safetensors", "filelock", "jinja2"}
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({blocked}))")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT / 'tests'}"}
    done = subprocess.run([*BENCHMARK, "--steps", "2"], env=environment, capture_output=True, text=True)
    assert done.stderr == "warning: transformers is not installed, so there is no baseline\n"
    assert json.loads(done.stdout)["sample"]["tokens"] > 900

    command = [sys.executable, ROOT / "benchmarks/check_gpu.py"]
    done = subprocess.run(command, env=environment | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "finds no GPU" in done.stderr
