"""`Experiment`: everything that decides a run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import AfterValidator, Field, model_validator

from neuroev.data.dataset import AnyDataset, Dataset
from neuroev.data.suite import Suite
from neuroev.errors import InputError
from neuroev.experiment.folder import FORMAT_VERSION
from neuroev.files import PathLike, check_format_version, expanded, find_toml, presets, read_toml
from neuroev.models.model import AnyModel, Model
from neuroev.sensors.profile import AnyProfile
from neuroev.sensors.stage import AnyStage
from neuroev.settings import Component, Settings, with_overrides
from neuroev.training.cost import Cost
from neuroev.training.settings import Train

FAMILIES: dict[str, type[Component]] = {"data": Dataset, "model": Model}
PROFILE_KEYS = ("sensor", "camera", "recorded_with")


def _existing_suite(name_or_path: str) -> str:
    try:
        Suite.load(name_or_path)
    except InputError as error:
        raise ValueError(str(error)) from None
    return name_or_path if name_or_path in presets("suites") else str(expanded(name_or_path).resolve())


class Evaluate(Settings):
    # A built-in suite, or a TOML file of your own.
    suite: Annotated[str, AfterValidator(_existing_suite)] = "paper"
    # `validation` never loads test data.
    split: Literal["test", "validation"] = "test"
    # Apart from the experiment's seed, so that all runs meet the same noisy data.
    noise_seed: int = 0
    # Each noisy condition is scored under this many seeds, from `noise_seed` on, and the figures are their mean.
    noise_seeds: Annotated[int, Field(ge=1, le=100)] = 1
    cost: Cost = Cost()


class Experiment(Settings):
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    name: Annotated[str, Field(min_length=1)] = "experiment"
    description: str = ""
    # Drives the starting weights, the order of samples, augmentation and training noise.
    seed: int = 0
    data: AnyDataset
    # A camera that every sample passes through, in training and in evaluation.
    sensor: AnyProfile | None = None
    # Stages between the noise and the model.
    denoisers: tuple[AnyStage, ...] = ()
    model: AnyModel
    train: Train = Train()
    evaluate: Evaluate = Evaluate()

    @model_validator(mode="after")
    def _has_something_to_evaluate(self) -> Self:
        if self.train.epochs == 0 and self.model.learns and self.model.weights is None:
            raise ValueError("train.epochs=0 only evaluates, so it needs model.weights: a run folder or weights file")
        if (self.train.fold or 1) > self.data.folds:
            raise ValueError(f"train.fold is {self.train.fold}, but data.folds is {self.data.folds}")
        if not self.trains and self.data.folds > 1 and self.train.fold is None:
            raise ValueError("data.folds trains a model per fold, but this one trains none. Choose one with train.fold")
        return self

    @property
    def trains(self) -> bool:
        return self.model.learns and self.train.epochs > 0

    @classmethod
    def load(cls, name_or_path: PathLike, overrides: Mapping[str, Any] | None = None) -> Self:
        """A preset or a TOML file, with `overrides` such as `{"train.epochs": 5}` laid over it."""
        table = _read(find_toml("experiments", name_or_path))
        return cls.parse(_lay_over(table, overrides or {}), str(name_or_path))

    def replace(self, overrides: Mapping[str, Any]) -> Self:
        """This experiment with some values changed, checked again."""
        return self.parse(_lay_over(self.to_table(), overrides), self.name)

    def to_toml(self) -> str:
        """Every setting, resolved. `load` reads it back."""
        return tomli_w.dumps(self.to_table())

    def components(self) -> Iterator[Component]:
        """The data set, the model, the suite's stages, and every part inside them."""
        yield from _components_in(self)
        for corruption in Suite.load(self.evaluate.suite).corruptions.values():
            yield from corruption.sensor_at(corruption.levels[0]).stages


def _components_in(value: object) -> Iterator[Component]:
    if isinstance(value, Component):
        yield value
    if isinstance(value, Settings | tuple):
        for part in value:
            yield from _components_in(part)


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file's table, laid over the one that it `extends`."""
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself. Let it extend a preset or another file.")
    table = {"name": path.stem, "description": "", **read_toml(path)}
    check_format_version(table, FORMAT_VERSION, path)
    if "extends" not in table:
        return table
    base = find_toml("experiments", str(table.pop("extends")), relative_to=path.parent)
    return _lay_over(_read(base, (*extended_by, path.resolve())), table)


def _lay_over(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`with_overrides`, less the inherited keys that a new `kind` does not have."""
    changes = with_overrides({}, _with_names_in_tables(overrides))
    inherited = dict(base)
    for section, family in FAMILIES.items():
        old, new = base.get(section), changes.get(section)
        if (
            isinstance(old, Mapping)
            and isinstance(new, Mapping)
            and new.get("kind", old.get("kind")) != old.get("kind")
        ):
            # An unknown kind is reported when the whole table is checked.
            with suppress(ValueError):
                inherited[section] = family.of_kind(new["kind"]).inherit(old)
    return with_overrides(_with_profiles_by_name(inherited, changes), changes)


def _with_names_in_tables(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`sensor=NAME` beside `sensor.lux=5` is one table, in either order."""
    table = {}
    for key, value in overrides.items():
        names_profile = key.rpartition(".")[2] in PROFILE_KEYS and not isinstance(value, Mapping | None)
        is_changed_too = any(other.startswith(f"{key}.") for other in overrides)
        table[f"{key}.profile" if names_profile and is_changed_too else key] = value
    return table


def _with_profiles_by_name(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base`, ready for `changes` to its camera profiles."""
    table = dict(base)
    for key, change in changes.items():
        old = base.get(key)
        if key not in PROFILE_KEYS:
            if isinstance(old, Mapping) and isinstance(change, Mapping):
                table[key] = _with_profiles_by_name(old, change)
        elif isinstance(change, Mapping) and old is not None:
            # Naming another profile starts afresh, or the old camera's figures would override the new one's.
            table[key] = {} if "profile" in change else {"profile": old}
    return table
