"""From a search's file and overrides to one table, with its experiments resolved."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuroev.errors import InputError, suggest
from neuroev.experiment.config import Experiment
from neuroev.files import PathLike, check_format_version, expanded, find_toml, presets, read_toml
from neuroev.settings import Component, with_overrides
from neuroev.tune.space import dotted, moved

FORMAT_VERSION = 1
DEFAULT_EXPERIMENT = "example"
# These keys of a search belong to its experiments.
EXPERIMENT_KEYS = Experiment.model_fields.keys() - {"format_version", "name", "description"}

Layer = dict[str, Any]


def resolve(
    source: PathLike | Mapping[str, Any], overrides: Mapping[str, Any], family: type[Component]
) -> tuple[dict[str, Any], str]:
    """The table that a kind validates, and what to call its source in messages."""
    name = "search" if isinstance(source, Mapping) else str(source)
    layers = _layers(dict(source), Path()) if isinstance(source, Mapping) else _read(find_toml("searches", source))
    table: dict[str, Any] = {"experiment": DEFAULT_EXPERIMENT}
    changes = []
    for layer in [*layers, dict(overrides)]:
        own = {key: value for key, value in layer.items() if key.partition(".")[0] not in EXPERIMENT_KEYS}
        changes.append({key: value for key, value in layer.items() if key not in own})
        table = _lay_over(table, own)
    # A field that an override sets is no longer searched.
    space, pinned = table.get("space"), dotted(changes[-1])
    if isinstance(space, Mapping):
        table["space"] = {key: v for key, v in dotted(space, keep_ranges=True).items() if key not in pinned}

    if table.get("kind") not in list(family.built_in):
        opening = "is missing." if "kind" not in table else f"{table['kind']!r} is unknown."
        raise InputError(f"{name}: kind {opening} {suggest(str(table.get('kind')), family.built_in)}")
    keys = {*family.of_kind(table["kind"]).model_fields, *EXPERIMENT_KEYS, "experiment", "kind"} - {"experiments"}
    for key in table.keys() - keys:
        raise InputError(f"{name}: {key}: unknown key. {suggest(key, keys)}")
    bases = table.pop("experiment")
    table["experiments"] = [_experiment(base, changes) for base in (bases if isinstance(bases, list) else [bases])]
    return table, name


def _lay_over(table: Mapping[str, Any], layer: Layer) -> dict[str, Any]:
    """`space` and `experiment` are replaced when given whole, and changed when given by a dotted key."""
    kept = {key: value for key, value in table.items() if key not in layer.keys() & {"space", "experiment"}}
    if "objective" in layer and not isinstance(layer["objective"], Mapping):
        layer = layer | {"objective": {"metric": layer["objective"]}}
    for key in layer:
        if key.startswith("experiment."):
            raise InputError(f"{key}: set an experiment's field by its own name, {key.removeprefix('experiment.')}.")
    _refuse_nested_dimensions(layer)
    base = layer.get("experiment")
    merged = with_overrides(kept, {key: value for key, value in layer.items() if key != "experiment"})
    return merged if base is None else merged | {"experiment": base}


def _refuse_nested_dimensions(layer: Layer) -> None:
    """Merged into one table, whichever came first would be lost."""
    flat = dotted(layer, keep_ranges=True)
    fields = {key.removeprefix("space."): value for key, value in flat.items() if key.startswith("space.")}
    for outer, inner in itertools.permutations(fields, 2):
        if isinstance(fields[outer], list | tuple) and inner.startswith(f"{outer}."):
            raise InputError(
                f"space: {inner} lies inside {outer}, and both vary. "
                f"Give each field of {outer} its own key, such as sensor.profile beside sensor.lux."
            )


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> list[Layer]:
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself. Let it extend a preset or another search.")
    table = {"name": path.stem, "description": "", **read_toml(path)}
    check_format_version(table, FORMAT_VERSION, path)
    return _layers(table, path.parent, (*extended_by, path.resolve()))


def _layers(table: Layer, folder: Path, extended_by: tuple[Path, ...] = ()) -> list[Layer]:
    if "experiment" in table:
        table["experiment"] = _located(table["experiment"], folder)
    if "extends" not in table:
        return [table]
    return [*_read(find_toml("searches", str(table.pop("extends")), folder), extended_by), table]


def _located(base: Any, folder: Path) -> Any:
    """An experiment's file is found beside the search's."""
    if isinstance(base, list):
        return [_located(each, folder) for each in base]
    if isinstance(base, Mapping) and "extends" in base:
        return {**base, "extends": _located(base["extends"], folder)}
    return folder / expanded(base) if isinstance(base, str) and base not in presets("experiments") else base


def _experiment(base: Any, changes: list[Layer]) -> Experiment:
    if isinstance(base, Experiment):
        experiment = base
    elif isinstance(base, Mapping) and "extends" in base:
        experiment = Experiment.load(base["extends"], {key: base[key] for key in base if key != "extends"})
    elif isinstance(base, Mapping):
        experiment = Experiment.parse(with_overrides({}, base), "experiment")
    elif isinstance(base, str | Path):
        experiment = Experiment.load(base)
    else:
        raise InputError(f"experiment: give a preset's name, a TOML file or a table, not {base!r}.")
    for change in changes:
        experiment = moved(experiment, change)
    return experiment
