"""Check that the GPU learns what the CPU does, and then measure its speed on the paper's shape.

    python benchmarks/check_gpu.py

It needs torch, NumPy, Numba, tokenizers and safetensors, and glotlab need not be installed. With transformers, the
speed is also compared with the baselines of train.py. Every check runs, and the exit status is 1 if any has failed.
"""

import argparse
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))  # A bare node has not installed glotlab.

from glotlab.errors import exit_on_bad_input
from glotlab.learners.devices import device_name
from glotlab.learners.pico.config import Shape, TrainConfig
from glotlab.learners.pico.learner import PicoTrainer, Transformer
from glotlab.learners.protocol import TrainingData
from glotlab.text.tokens import Sentences

CONFIG = TrainConfig(Shape(1, 32, 4, 2, 48), 1, 256, 0.003, 0.2, 0.1, None, 4, None, "cpu", "float32", False, 1, 0.9)
VOCAB_SIZE = 10
TOLERANCES = {"float32": 0.001, "bfloat16": 0.01}  # In nats a token.


def counting_text() -> Sentences:
    """Sentences of many lengths in which a token predicts the next, and one that is longer than a batch."""
    rng = np.random.default_rng(0)
    lengths = np.array([300, *rng.integers(1, 40, 300)])
    return Sentences(np.concatenate([(rng.integers(8) + np.arange(n)) % 8 + 2 for n in lengths]), lengths)


def new_trainer(seed: int = 0, **settings: Any) -> PicoTrainer:
    text = counting_text()
    return PicoTrainer(TrainingData(text, text, VOCAB_SIZE, np.random.default_rng(seed)), replace(CONFIG, **settings))


def learns_what_the_engine_does(**settings: Any) -> None:
    """One compilation must also serve every shape of batch, and both models."""
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    for seed in range(2):
        engine, other = new_trainer(seed).run(), new_trainer(seed, **settings).run()
        assert engine.history()[-1].validation_loss < engine.history()[0].validation_loss - 0.3
        np.testing.assert_allclose(other.history(), engine.history(), rtol=0, atol=TOLERANCES[settings["precision"]])
        assert {weight.dtype.name for weight in other.model.weights} == {"float32"}
        in_training = other.token_nats(other.validation)
        np.testing.assert_allclose(in_training, Transformer.score(other.model, other.validation), atol=1e-4)
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    assert graphs == settings["compile"], f"{graphs} graphs were compiled"


def resumes_from_a_state(**settings: Any) -> None:
    whole, resumed = new_trainer(**settings), new_trainer(**settings)
    for _ in range(10):
        whole.advance()
    resumed.restore(whole.state())
    assert resumed.step == 10
    np.testing.assert_allclose(resumed.run().history(), whole.run().history(), rtol=0, atol=0.001)


def never_waits_in_a_step(**settings: Any) -> None:
    new_trainer(**settings).run()  # This compiles, and fills the caches.
    watched = new_trainer(**settings)
    torch.cuda.set_sync_debug_mode("error")
    try:
        while not watched.finished:
            watched.update()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(watched.train_losses()).all()


CHECKS: dict[str, Callable[[], None]] = {
    f"{precision}{', compiled' * compiled}: {check.__name__.replace('_', ' ')}": partial(
        check, device="cuda", precision=precision, compile=compiled
    )
    for precision in TOLERANCES
    for compiled in (False, True)
    for check in (learns_what_the_engine_does, resumes_from_a_state, never_waits_in_a_step)
}


def passes(name: str) -> bool:
    try:
        CHECKS[name]()
    except Exception:
        traceback.print_exc()
        print(f"FAILED  {name}", flush=True)
        return False
    print(f"passed  {name}", flush=True)
    return True


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    device_name("cuda")
    results = [passes(name) for name in CHECKS]
    benchmark = [sys.executable, str(Path(__file__).with_name("train.py")), "--shape", "paper", "--device", "cuda"]
    measured = subprocess.run(benchmark).returncode == 0
    sys.exit(0 if all(results) and measured else 1)


if __name__ == "__main__":
    with exit_on_bad_input():
        main()
