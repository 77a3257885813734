"""Which fields of a frozen dataclass of settings decide a result, and so belong in its key."""

from dataclasses import fields, is_dataclass
from typing import Any

# Metadata for a field that changes no result, or changes it by rounding alone.
NOT_IN_KEY = {"in_key": "never"}


def deciding(settings: Any) -> Any:
    """The settings as plain values, without the fields that are marked as above."""
    if not is_dataclass(settings):
        return settings
    own = (field for field in fields(settings) if field.metadata != NOT_IN_KEY)
    return {field.name: deciding(getattr(settings, field.name)) for field in own}
