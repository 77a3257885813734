"""Packages in which every module is one entry, so that adding a file is all that it takes to add one."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any


def entries(package: ModuleType, attribute: str) -> dict[str, Any]:
    """The value of `attribute` in each module of the package that has it, by the module's name."""
    names = sorted(module.name for module in iter_modules(package.__path__))
    modules = {name: import_module(f"{package.__name__}.{name}") for name in names}
    return {name: getattr(module, attribute) for name, module in modules.items() if hasattr(module, attribute)}
