"""Which fields of a frozen dataclass of settings decide a result, and so belong in its key."""

from dataclasses import fields, is_dataclass
from typing import Any

# Metadata for a field that changes a result by rounding at most.
ROUNDING_ONLY = {"in_key": "never"}
# Metadata for a field that is newer than the results that users have stored. Its default must be what those were made
# with, and is left out of the key, so that adding the field costs nobody a model.
ADDED_LATER = {"in_key": "unless default"}


def deciding(settings: Any) -> Any:
    """The settings as plain values, without the fields that are marked as above."""
    if not is_dataclass(settings):
        return settings
    return {
        field.name: deciding(getattr(settings, field.name))
        for field in fields(settings)
        if field.metadata != ROUNDING_ONLY
        and not (field.metadata == ADDED_LATER and getattr(settings, field.name) == field.default)
    }
