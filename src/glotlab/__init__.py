"""What makes languages hard to learn, and which languages help each other.

The public interface is the `glotlab` command, `params.yaml`, the pipeline's outputs, and three names here: `rank`,
`evaluate` and `InputError`. The modules of this package are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from glotlab.errors import InputError

if TYPE_CHECKING:
    from glotlab.api.evaluate import evaluate
    from glotlab.api.rank import rank

__all__ = ["InputError", "evaluate", "rank"]


def __getattr__(name: str) -> object:
    """The two functions load on first use, so that importing any part of glotlab does not import pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'glotlab' has no attribute {name!r}")
    return getattr(import_module(f"glotlab.api.{name}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
