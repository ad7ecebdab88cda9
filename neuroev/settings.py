"""Frozen, validated settings, and families of them that a `kind` key chooses from."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from neuroev.errors import InputError, suggest
from neuroev.files import expanded

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

Probability = Annotated[float, Field(ge=0, le=1)]
# Fixed when it is read, so that a later change of working folder changes nothing.
AbsolutePath = Annotated[Path, AfterValidator(lambda path: expanded(path).resolve())]


class _RaisesInputError(ModelMetaclass):
    # Overriding `__init__` would also catch nested models, and lose the dotted path to the bad key.
    def __call__(cls, *args: Any, **fields: Any) -> Any:
        try:
            return super().__call__(*args, **fields)
        except ValidationError as error:
            raise InputError(f"{cls.__name__}: {_explain(error)}") from None


class Settings(BaseModel, metaclass=_RaisesInputError):
    """Immutable values, checked on entry. A bad or unknown one is an `InputError` that names its dotted key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, Mapping):
            for key in table:
                if key not in cls.model_fields:
                    raise _problem(str(key), f"unknown key. {suggest(str(key), cls.model_fields)}")
        return table

    @classmethod
    def parse(cls, table: Mapping[str, Any], source: str) -> Self:
        """Validate a TOML table. `source` names where it came from, for messages."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{source}: {_explain(error)}") from None

    def to_table(self) -> dict[str, Any]:
        """Plain data that TOML can hold and `parse` reads back."""
        return self.model_dump(mode="json", exclude_none=True)


class Component(Settings):
    """One of a family of interchangeable parts: stages, data sets, models.

    In a table, `kind` is a built-in name or a user's `module:Class`, and the other keys are that class's fields.
    Annotate a field as `Annotated[Family, BeforeValidator(Family.from_table), AS_TABLE]`.
    """

    # Each family maps its built-in names to `module:Class`, so that only the chosen module is imported.
    built_in: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def kind(cls) -> str:
        address = f"{cls.__module__}:{cls.__qualname__}"
        return next((name for name, known in cls.built_in.items() if known == address), address)

    @classmethod
    def of_kind(cls, kind: object) -> type[Self]:
        """The class that `kind` names. Raises pydantic's kind of error, so use it while validating."""
        if not isinstance(kind, str) or (kind not in cls.built_in and ":" not in kind):
            opening = "is missing." if kind is None else f"{kind!r} is unknown."
            raise _problem("kind", f"{opening} {suggest(str(kind), cls.built_in)} Your own is 'module:Class'.")
        try:
            found = pkgutil.resolve_name(cls.built_in.get(kind, kind))
        except (ImportError, AttributeError, ValueError) as error:
            raise _problem("kind", f"cannot import '{kind}': {error}.") from error
        found = found if isinstance(found, type) and issubclass(found, cls) else cls.adapter_for(found)
        if found is None:
            raise _problem("kind", f"'{kind}' must be a subclass of {cls.__module__}.{cls.__name__}.")
        return found

    @classmethod
    def adapter_for(cls, outsider: object) -> type[Any] | None:
        """The member of the family that can stand for something outside it, if there is one."""
        return None

    @classmethod
    def from_fields(cls, kind: str, fields: dict[str, Any]) -> Self:
        return cls.model_validate(fields)

    @classmethod
    def from_table(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        fields = dict(table)
        kind = fields.pop("kind", None)
        return cls.of_kind(kind).from_fields(kind, fields)

    @classmethod
    def inherit(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        """What carries over from another kind's table when an override changes the kind to this one."""
        return {key: value for key, value in table.items() if key in cls.model_fields}

    def to_table(self) -> dict[str, Any]:
        return {"kind": self.kind(), **super().to_table()}

    def user_code(self) -> list[Any]:
        """The classes and functions from outside neuroev that decide what this component does."""
        ancestry = (base for base in type(self).__mro__ if issubclass(base, Component))
        return [base for base in ancestry if base.__module__.partition(".")[0] != "neuroev"]


# Calls each value's own `to_table`, which a subclass may extend.
AS_TABLE = PlainSerializer(lambda component: component.to_table())


def with_overrides(table: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `table` with `overrides` laid over it. Keys may be dotted, and tables merge key by key."""
    merged = dict(table)
    for dotted_key, value in overrides.items():
        key, _, rest = dotted_key.partition(".")
        if rest:
            value = {rest: value}
        if isinstance(value, Mapping):
            current = merged.get(key)
            value = with_overrides(current if isinstance(current, Mapping) else {}, value)
        merged[key] = value
    return merged


def _problem(key: str, message: str) -> PydanticCustomError:
    return PydanticCustomError("named_key", "{message}", {"key": key, "message": message})


def _explain(error: ValidationError) -> str:
    return "; ".join(_describe(details).rstrip(".") for details in error.errors()) + "."


def _describe(details: ErrorDetails) -> str:
    path, context = [str(part) for part in details["loc"]], details.get("ctx", {})
    match details["type"]:
        case "named_key":
            path, message = [*path, context["key"]], context["message"]
        case "value_error":
            message = str(context["error"])
        case "missing":
            message = "a value is needed"
        case "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            message = f"{details['input']!r} is unknown. {suggest(str(details['input']), choices)}"
        case _:
            message = f"{details['msg'].removeprefix('Input ')}, not {details['input']!r}"
    return f"{'.'.join(path)}: {message}" if path else message
