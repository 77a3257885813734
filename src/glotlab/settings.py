"""Helpers for frozen dataclasses of settings: check their values, and list the fields that go into a model's key."""

from dataclasses import fields, is_dataclass
from typing import Any

from glotlab.errors import InputError

# Metadata for a field that changes no result, or changes it by rounding alone.
NOT_IN_KEY = {"in_key": "never"}


def require(config: object, key: str, ok: bool, rule: str) -> None:
    """Refuse a parameter's value. The message starts with the key, so that a caller can prefix its section."""
    if not ok:
        value = getattr(config, key)
        raise InputError(f"{key} is {list(value) if isinstance(value, tuple) else value!r}, but must be {rule}")


def require_at_least(config: object, **minimums: int) -> None:
    """Refuse any of these parameters whose value is below its minimum."""
    for key, minimum in minimums.items():
        require(config, key, getattr(config, key) >= minimum, f"at least {minimum}")


def key_fields(settings: Any) -> Any:
    """The settings as plain values, without the fields that are marked `NOT_IN_KEY`."""
    if not is_dataclass(settings):
        return settings
    own = (field for field in fields(settings) if field.metadata != NOT_IN_KEY)
    return {field.name: key_fields(getattr(settings, field.name)) for field in own}
