"""Where the time of a training step goes in the CPU engine, by kernel.

    python benchmarks/profile_step.py [--shape sample|medium|paper]

Each kernel's calls are timed in CPU time. What they leave of the steps' whole time is Python and NumPy, which the
timing makes somewhat more expensive.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from train import SHAPES, Job, texts

from glotlab.learners.devices import keep_freed_memory
from glotlab.learners.pico.engine import kernels, network

STEPS = {"sample": 100, "medium": 10, "paper": 1}
KINDS = {
    "products with weights": (network, ["multiply"]),
    "attention and RoPE": (network, ["attend", "rotate"]),
    "the head's softmax": (kernels, ["cross_entropy"]),
    "SwiGLU": (kernels, ["swiglu", "swiglu_back"]),
    "norms": (kernels, ["norm", "norm_back"]),
    "AdamW and clipping": (kernels, ["adamw", "sum_of_squares"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, default="sample")
    name = parser.parse_args().shape
    config, vocab_size = SHAPES[name]
    config = replace(config, device="cpu", max_steps=1 + STEPS[name])

    keep_freed_memory()
    trainer = Job(*texts("en", vocab_size), vocab_size, config, seed=0).trainer()
    trainer.update()
    spent = Counter[str]()

    def timed(kind: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.thread_time_ns(), kernel(*arguments)
            spent[kind] += time.thread_time_ns() - started
            return result

        return call

    for kind, (module, names) in KINDS.items():
        for kernel in names:
            setattr(module, kernel, timed(kind, getattr(module, kernel)))
    started = time.thread_time_ns()
    while not trainer.finished:
        trainer.update()
    whole = time.thread_time_ns() - started

    spent["Python and NumPy"] = whole - spent.total()
    for kind, own in [*spent.most_common(), ("a step", whole)]:
        print(f"{kind:24} {own / whole:4.0%} {own / (trainer.step - 1) / 1e6:10.3f} ms")


if __name__ == "__main__":
    main()
