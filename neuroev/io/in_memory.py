"""Events to and from the arrays of other libraries, with the checks and repairs that files get."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from neuroev.errors import InputError
from neuroev.events import Events
from neuroev.io.arrays import ArraySource
from neuroev.io.findings import Findings
from neuroev.io.layout import ROLES, role_of
from neuroev.io.options import Options, Size
from neuroev.io.reading import collect
from neuroev.io.scan import Scan

RECORD = np.dtype([("x", np.int16), ("y", np.int16), ("t", np.int64), ("p", np.bool_)])


def from_arrays(
    t: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    p: ArrayLike,
    size: Size | None = None,
    *,
    time_unit: str | None = None,
    name: str = "The events",
) -> tuple[Events, Findings]:
    """Raw columns as `Events`: put in order, rid of strays, and with polarity as 0/1. Messages use `name`."""
    columns = {role: np.atleast_1d(values) for role, values in zip(ROLES, (t, x, y, p), strict=True)}
    return _checked(columns, name, Options(size, time_unit=time_unit))


def from_structured(records: NDArray[Any], size: Size | None = None, *, time_unit: str | None = None) -> Events:
    """A structured array with fields t, x, y and p, such as tonic's, as `Events`. Repairs are warned about."""
    events, findings = _checked(np.atleast_1d(records), "The array", Options(size, time_unit=time_unit))
    findings.warn()
    return events


def to_structured(events: Events, dtype: DTypeLike = RECORD, *, signed_polarity: bool = False) -> NDArray[Any]:
    """`events` as a structured array, in tonic's layout by default. `signed_polarity` writes OFF as -1.

    A field that cannot hold its values is refused. Fields other than t, x, y and p are zero.
    """
    records = np.zeros(len(events), dtype)
    p = 2 * events.p.astype(np.int8) - 1 if signed_polarity else events.p
    columns: dict[str, NDArray[Any]] = {"t": events.t, "x": events.x, "y": events.y, "p": p}
    roles = {name: found for name in records.dtype.names or () if (found := role_of(name))}
    if {role for role, _ in roles.values()} != set(ROLES):
        raise InputError(f"The dtype needs fields t, x, y and p, but it is {records.dtype}.")
    for name, (role, unit) in roles.items():
        records[name] = columns[role]
        if unit not in (None, "us") or not np.array_equal(records[name], columns[role]):
            raise InputError(f"The field '{name}' ({records.dtype[name]}) cannot hold {role} as it is.")
    return records


def _checked(arrays: Any, name: str, options: Options) -> tuple[Events, Findings]:
    source = ArraySource(name, "arrays", options)
    source.use(arrays)
    return collect(Scan(source)), source.findings
