"""Where the time of a training step goes on the CPU, by kind of operation.

    python benchmarks/profile_step.py [--shape sample|paper]

The operations' times come from torch's profiler. What they leave of the steps' whole time is Python and dispatch, which
the profiler makes somewhat dearer.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace

import torch
from train import SHAPES, Job, texts

from glotlab.learners.pico.hardware import tune_process

KINDS = {
    "products with weights": ["mm", "addmm_", "_linear_pointwise"],
    "attention's products": ["bmm", "baddbmm"],
    "exponentials": ["exp2_", "sigmoid"],
    "AdamW and clipping": ["_fused_adamw_", "_foreach_norm", "linalg_vector_norm"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, default="sample")
    name = parser.parse_args().shape
    config, vocab_size = SHAPES[name]
    config = replace(config, device="cpu", max_steps=150 if name == "sample" else 2)

    tune_process()
    trainer = Job(*texts("en", vocab_size), vocab_size, config, seed=0).trainer()
    trainer.update()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        started = time.perf_counter()
        while not trainer.finished:
            trainer.update()
        microseconds = 1e6 * (time.perf_counter() - started)

    kind_of = {operation: kind for kind, operations in KINDS.items() for operation in operations}
    spent = Counter[str]()
    for event in profile.key_averages():
        spent[kind_of.get(event.key.split("::")[-1], "other passes over arrays")] += event.self_cpu_time_total
    spent["Python and dispatch"] = round(microseconds - spent.total())
    for kind, own in spent.most_common():
        print(f"{kind:26} {own / microseconds:4.0%}")


if __name__ == "__main__":
    main()
