"""Stages that treat each event alone, written once for the CPU and for torch devices."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import starmap
from typing import Any, ClassVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from neuroev.events import Events
from neuroev.kernels import compact, kernel
from neuroev.sensors.draws import draw_at
from neuroev.sensors.reorder import Moved, reorder
from neuroev.sensors.stage import Context, Stage

# An integer or an array of them: a rule cannot tell whether it has one event or a tensor of them.
Ints = Any
Outcome = tuple[Ints, Ints, Ints, Ints, Any]
Constants = tuple[int | NDArray[Any], ...]


class RuleStage(Stage):
    """A stage defined by a static method `rule(t, x, y, p, draw, *constants) -> (t, x, y, p, keep)`.

    A rule is integer arithmetic without branches. `t` counts from the start of the span, and `draw` is the
    event's own random number. Events that a rule moves off the sensor or out of the span are dropped.
    """

    rule: ClassVar[Callable[..., Outcome]]
    # The columns that `rule` may change. Naming fewer is faster: the others are passed on as they are.
    changes: ClassVar[str] = "txyp"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A promise about one rule does not hold for another that replaces it.
        if "rule" in vars(cls) and "changes" not in vars(cls):
            cls.changes = "txyp"

    def constants(self, context: Context) -> Constants:
        """The integers and tables that `rule` takes after `draw`."""
        return ()

    def delay_bounds_us(self, context: Context) -> tuple[int, int]:
        """The least and the most that `rule` adds to `t`."""
        return 0, 0

    def stream(self, chunks: Iterator[Events], context: Context) -> Iterator[Events]:
        least_us, most_us = self.delay_bounds_us(context)
        if least_us or most_us:
            # Sorting is fastest on pieces that fit the cache.
            pieces = (piece for chunk in chunks for piece in chunk.chunks())
            return reorder(self._apply(pieces, context), context, least_delay_us=least_us)
        return starmap(Events.with_columns, self._apply(chunks, context))

    def _apply(self, chunks: Iterator[Events], context: Context) -> Moved:
        loop, constants = _loop_over(type(self).rule, self.changes), self.constants(context)
        frame = context.width, context.height, context.start_us
        seen = 0
        for chunk in chunks:
            columns, keep = chunk.columns, np.empty(len(chunk), np.bool_)
            changed = columns
            if self.changes:
                changed = columns._replace(**{name: np.empty_like(getattr(columns, name)) for name in self.changes})
            loop(columns[:4], changed[:4], keep, *frame, context.key, seen, constants)
            kept = compact(changed, keep, context.lend)
            seen += len(chunk)
            context.tally.dropped += len(chunk) - len(kept.t)
            yield chunk, kept


@register_jitable
def on_sensor(x: Ints, y: Ints, width: int, height: int) -> Any:
    return (x >= 0) & (x < width) & (y >= 0) & (y < height)


_make_jitable = cache(register_jitable)


@cache
def _loop_over(rule: Callable[..., Outcome], changes: str) -> Callable[..., None]:
    _make_jitable(rule)
    sets_t, sets_x, sets_y, sets_p = (name in changes for name in "txyp")

    def loop(
        old: Any, new: Any, keep: Any, width: int, height: int, start_us: int, key: int, seen: int, constants: Constants
    ) -> None:
        for i in range(len(keep)):
            t, x, y, p = old[0][i] - start_us, np.int64(old[1][i]), np.int64(old[2][i]), np.int64(old[3][i])
            t, x, y, p, kept = rule(t, x, y, p, draw_at(key, seen + i), *constants)
            if sets_t:
                new[0][i] = t + start_us
            if sets_x:
                new[1][i] = x
            if sets_y:
                new[2][i] = y
            if sets_p:
                new[3][i] = p
            keep[i] = bool(kept) & on_sensor(x, y, width, height) if sets_x or sets_y else kept

    # numba names cache files after the function and watches only this file. Naming the loop after the rule's
    # source gives each rule its own file and recompiles it after an edit. Without source, nothing is cached.
    with suppress(OSError, TypeError):
        source = inspect.getsource(inspect.getmodule(rule) or rule) + rule.__qualname__ + changes
        loop.__qualname__ = f"rule_{hashlib.blake2b(source.encode(), digest_size=8).hexdigest()}"
        return kernel(loop)
    return numba.njit(nogil=True)(loop)
