"""Whether stored settings are the same as others, across versions that add settings."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from neuroev.settings import Settings

MOST_DIFFERENCES_NAMED = 5


def keys_at_default(value: object, prefix: str = "") -> Iterator[str]:
    """The dotted key of each setting that holds its default, if that is not None. List items go by position."""
    parts: Mapping[Any, Any] = {}
    if isinstance(value, Settings):
        parts = dict(value)
        for name, field in type(value).model_fields.items():
            # A plug-in's default may follow from other fields, or be an array. Neither can be compared.
            with suppress(ValueError):
                if parts[name] is not None and parts[name] == field.get_default(call_default_factory=True):
                    yield prefix + name
    elif isinstance(value, Mapping | list | tuple):
        parts = value if isinstance(value, Mapping) else dict(enumerate(value))
    for name, part in parts.items():
        yield from keys_at_default(part, f"{prefix}{name}.")


def with_added_settings(older: Any, newer: Any, at_default: Collection[str], prefix: str = "") -> Any:
    """The table `older`, with the settings that it lacks and that `newer` holds `at_default`.

    A new setting's default must do what was done before it existed. Parsing `older` would fill in the same values,
    but it would also import the plug-ins that a stored file names.
    """
    if isinstance(older, list) and isinstance(newer, list):
        shared = enumerate(zip(older, newer, strict=False))
        return [with_added_settings(*pair, at_default, f"{prefix}{i}.") for i, pair in shared] + older[len(newer) :]
    if not (isinstance(older, Mapping) and isinstance(newer, Mapping)) or older.get("kind") != newer.get("kind"):
        return older
    added = {key: value for key, value in newer.items() if key not in older and prefix + key in at_default}
    return {
        key: with_added_settings(older[key], newer.get(key), at_default, f"{prefix}{key}.") for key in older
    } | added


def kinds_named(table: Any) -> Iterator[str]:
    """Each `kind` in a table, at any depth."""
    if isinstance(table, Mapping) and "kind" in table:
        yield str(table["kind"])
    if isinstance(table, Mapping | list):
        for value in table.values() if isinstance(table, Mapping) else table:
            yield from kinds_named(value)


def deciding_settings(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A run's settings by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= deciding_settings(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    # Wording and worker count change no result.
    return {key: value for key, value in flat.items() if key not in ("description", "train.workers")}


def describe_differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """Empty where the two, each by dotted key, are the same."""
    keys = sorted(key for key in {*stored, *wanted} if stored.get(key) != wanted.get(key))
    return "; ".join(f"{key} was {stored.get(key)!r}, now {wanted.get(key)!r}" for key in keys[:MOST_DIFFERENCES_NAMED])
