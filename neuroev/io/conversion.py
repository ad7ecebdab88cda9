"""Columns of any number type, with times in any unit, as the columns of `Events`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import MAX_SIDE_PX, MAX_TIME_US, Columns, polarity_bits
from neuroev.io.clock import unwrap
from neuroev.io.layout import ROLES, TELLING_COUNT
from neuroev.io.options import NANOSECONDS_IN, how_to_set
from neuroev.io.source import Source

# Whole-number times of this size are dates from 2008 to 2039, counted in a unit other than microseconds.
_EPOCH_MS = 1.2e12, 2.2e12
_EPOCH_S = 1.2e9, 2.2e9
_LEAST_EPOCH_NS = 1e17
_MOST_EPOCH_S = 1e10
# A date in seconds is also half an hour in microseconds, but hardly a camera keeps up this many events in each.
_CROWDED_TICK_EVENTS = 100
_PERIOD_OF_32_BITS = 2**32


class ColumnSource(Source):
    """A format that gives columns of any number type, with times in any unit."""

    is_chronological = False
    time_unit: str | None = None
    time_offset_us = 0
    _unit_is_inferred = False
    # The latest count of a 32-bit column, from the lowest value that it can hold.
    _count: int | None = None

    def convert(self, columns: Sequence[NDArray[Any]], block: Columns) -> Columns:
        """Fill `block` from t, x, y and p. A column that is already the block's own is only checked."""
        for role, values in zip(ROLES, columns, strict=True):
            if values.dtype.kind not in "biuf":
                raise self.error(f"{role} must hold numbers, not {values.dtype}")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise self.error(f"{role} holds values that are missing or infinite. Remove those events")
        t, x, y, p = columns
        if len(t):
            self._convert_times(t, block.t)
            self._convert_coordinates("x", x, block.x)
            self._convert_coordinates("y", y, block.y)
            self._convert_polarities(p, block.p)
        return block

    def error(self, message: str) -> InputError:
        return InputError(f"{self.findings.name}: {message}.")

    def _convert_times(self, t: NDArray[Any], target: NDArray[np.int64]) -> None:
        is_float = t.dtype.kind == "f"
        if t.dtype.itemsize == 4 and not is_float:
            t = self._unwrapped(t)
        # Our own files are in microseconds, even where a unit is given for a whole folder.
        unit = "us" if self.span else self.options.time_unit or self.time_unit
        if unit is None:
            unit = self.time_unit = self._infer_unit(t)
            self._unit_is_inferred = True
        elif self._unit_is_inferred and unit == "us" and is_float and (t != np.rint(t)).any():
            raise self._unclear_unit("its times start as whole numbers (microseconds) but go on as fractions", "s")
        tick_ns = NANOSECONDS_IN[unit]
        may_overflow = is_float or t.dtype == np.uint64 or tick_ns > 1000 or self.time_offset_us
        if may_overflow and max(-float(t.min()), float(t.max())) * tick_ns / 1000 >= MAX_TIME_US:
            raise self.error(f"its times reach {t.max():.6g} {unit}, which is beyond any clock")
        if is_float and t.dtype.itemsize < 8 and (step_s := float(np.spacing(t.max())) * tick_ns / 1e9) >= 1:
            raise self.error(
                f"its times are {t.dtype}, which at {t.max():.6g} {unit} keeps only steps of {step_s:.3g} s. "
                "Export the original again, with the times as int64 or float64"
            )
        if is_float:
            np.rint(np.multiply(t, tick_ns / 1000, dtype=np.float64), out=target, casting="unsafe")
        elif unit == "ns":
            target[:] = t // np.uint16(1000) + (t % np.uint16(1000) >= 500)
        else:
            if t is not target:
                target[:] = t
            if unit != "us":
                target *= tick_ns // 1000
        if self.time_offset_us:
            target += self.time_offset_us

    def _unwrapped(self, t: NDArray[Any]) -> NDArray[Any]:
        """A table may be in any order, so only times from both ends of their type's range are taken for a wrap."""
        lowest, period = int(np.iinfo(t.dtype).min), _PERIOD_OF_32_BITS
        count = int(t[0]) - lowest if self._count is None else self._count
        reach = max(count, int(t.max()) - lowest) - min(count, int(t.min()) - lowest)
        if count < period and reach < period - period // 16:
            self._count = int(t[-1]) - lowest
            return t
        counts = t.astype(np.int64) - lowest
        self._count = int(unwrap(counts, count, period))
        return counts + lowest

    def _infer_unit(self, t: NDArray[Any]) -> str:
        """Whole numbers are microseconds and fractions are seconds, unless the first block contradicts that."""
        earliest, latest = float(t.min()), float(t.max())
        if t.dtype.kind != "f" or (t == np.rint(t)).all():
            reading = f"whole-number times are microseconds, but {latest:.0f} looks like a date in"
            if latest >= _LEAST_EPOCH_NS:
                raise self._unclear_unit(f"{reading} nanoseconds", "ns")
            if _EPOCH_MS[0] < earliest < _EPOCH_MS[1]:
                raise self._unclear_unit(f"{reading} milliseconds", "ms")
            if _EPOCH_S[0] < earliest < _EPOCH_S[1] and len(t) >= _CROWDED_TICK_EVENTS * (latest - earliest + 1):
                raise self._unclear_unit(f"{reading} seconds that has lost its fraction", "s")
            return "us"
        reading = "fractional times are seconds, but"
        if latest > _MOST_EPOCH_S:
            raise self._unclear_unit(f"{reading} {latest:.0f} s is centuries", "us" if latest > 1e14 else "ms")
        # Noise alone makes any sensor fire more often than once a second.
        if latest - earliest > (len(t) if len(t) >= TELLING_COUNT else 3600):
            raise self._unclear_unit(f"{reading} then {len(t):,} events would take {latest - earliest:,.0f} s", "us")
        return "s"

    def _unclear_unit(self, cause: str, likely_unit: str) -> InputError:
        return self.error(f"{cause}. Give the unit (s, ms, us or ns), as in {how_to_set('time_unit', likely_unit)}")

    def _convert_coordinates(self, role: str, values: NDArray[Any], target: NDArray[np.int16]) -> None:
        if values.dtype.kind == "f" and (fractional := values != np.rint(values)).any():
            raise self.error(
                f"{role} must be in whole pixels, but it holds {values[fractional.argmax()]}. Round it, "
                f"or if the columns are in another order, give that as in {how_to_set('columns', 'x,y,t,p')}"
            )
        if values.dtype.kind == "f" or values.dtype.itemsize > 2:
            values = np.where((values >= 0) & (values < MAX_SIDE_PX), values, MAX_SIDE_PX)
        if values is not target:
            target[:] = values

    def _convert_polarities(self, p: NDArray[Any], target: NDArray[np.uint8]) -> None:
        if p.dtype.kind != "u" or p.max() > 1:
            try:
                p = polarity_bits(p)
            except InputError:
                found = ", ".join(f"{value:g}" for value in np.unique(p)[:6])
                raise self.error(f"polarity must be 0/1, -1/+1 or booleans, but its values include {found}") from None
        if p is not target:
            target[:] = p
