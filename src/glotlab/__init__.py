"""What makes languages hard to learn, and which languages help each other.

The public interface is the `glotlab` command, `params.yaml`, the pipeline's outputs, and the names in
`__all__`. The modules of this package are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from glotlab.errors import InputError

if TYPE_CHECKING:
    from glotlab.api.curve import curve
    from glotlab.api.explain import explain
    from glotlab.api.freedom import freedom
    from glotlab.api.perturb import perturb
    from glotlab.api.ranking import choose, compare, evaluate, rank
    from glotlab.api.score import score
    from glotlab.api.train import train

__all__ = [
    "InputError",
    "choose",
    "compare",
    "curve",
    "evaluate",
    "explain",
    "freedom",
    "perturb",
    "rank",
    "score",
    "train",
]

_MODULES = {"choose": "ranking", "compare": "ranking", "evaluate": "ranking", "rank": "ranking"}


def __getattr__(name: str) -> object:
    """The functions load on first use, so that importing any part of glotlab does not import pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'glotlab' has no attribute {name!r}")
    return getattr(import_module(f"glotlab.api.{_MODULES.get(name, name)}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
