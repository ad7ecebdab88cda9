"""Running the per-event end of a sensor's chain on a torch device, with the same bits as on the CPU.

The host works out each sample's keys and constants, as `Step`s. The device then only clears a mask for the events
that are dropped, so nothing waits to learn how many are left.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroev.batch import Batch, Tensors
from neuroev.events import Events
from neuroev.sensors.account import Tally
from neuroev.sensors.draws import draw_at
from neuroev.sensors.rule import Outcome, RuleStage, on_sensor
from neuroev.sensors.sensor import Sensor


class Pending(NamedTuple):
    """A sample, and the sensor that it has still to pass."""

    events: Events
    sensor: Sensor
    seed: int

    def sensed(self) -> Events:
        return self.sensor(self.events, self.seed) if self.sensor.stages else self.events


@dataclass(frozen=True)
class Step(Tensors):
    """A `RuleStage.rule`, with its arguments for one batch."""

    rule: Callable[..., Outcome]
    # Each holds a value for every sample, unless it is marked as a table that all of them share.
    constants: tuple[Tensor, ...]
    is_table: tuple[bool, ...]
    # Each sample's key. Without them, the rule gets no draws.
    keys: Tensor | None = None
    # The sensor's size afterwards, if the rule moves events.
    size: tuple[int, int] | None = None


def sense_batch(sensor: Sensor, samples: Sequence[Events], seeds: Sequence[int], device: torch.device | str) -> Batch:
    """`Batch.of([sensor(sample, seed), ...])`, with the stages after the last serial, injecting or delaying one
    run on `device`."""
    pending = [Pending(events, sensor, seed) for events, seed in zip(samples, seeds, strict=True)]
    steps = last_steps(pending)
    batch = Batch.of(sensed_until(steps, pending)).to(device, non_blocking=True)
    return take_steps(batch, [step.to(device, non_blocking=True) for step in steps]).compacted()


def last_steps(pending: Sequence[Pending]) -> tuple[Step, ...]:
    """The longest end of the samples' chains that a device can run on all of them at once."""
    steps: list[Step] = []
    for from_end in range(1, min(len(each.sensor.stages) for each in pending) + 1):
        if (step := _step(pending, from_end)) is None:
            break
        steps.insert(0, step)
    return tuple(steps)


def sensed_until(steps: Sequence[Step], pending: Sequence[Pending]) -> list[Events]:
    """Each sample after the stages that come before its `last_steps`."""
    return [each._replace(sensor=each.sensor.without_last(len(steps))).sensed() for each in pending]


def take_steps(batch: Batch, steps: Sequence[Step]) -> Batch:
    """The batch after each step in turn, with its dropped events masked."""
    if not steps:
        return batch
    owner, (width, height), keep = batch.sample_of_event(), (batch.width, batch.height), batch.mask()
    t, x, y, p = batch.t - batch.start_us[owner], batch.x.long(), batch.y.long(), batch.p.long()
    for step in steps:
        draw = None
        if step.keys is not None:
            # The CPU's stream numbers only the events that have come this far.
            index, _ = replace(batch, keep=keep).number_kept(owner)
            draw = draw_at(step.keys[owner], index)
        constants = (
            value if shared else value[owner] for value, shared in zip(step.constants, step.is_table, strict=True)
        )
        t, x, y, p, kept = step.rule(t, x, y, p, draw, *constants)
        keep = keep & (kept != 0)
        if step.size:
            width, height = step.size
            keep &= on_sensor(x, y, width, height)
            # Later rules and grids look up a dropped event's pixel too.
            x, y = x * keep, y * keep
    return replace(batch, x=x.short(), y=y.short(), p=p.byte(), keep=keep, width=width, height=height)


def _step(pending: Sequence[Pending], from_end: int) -> Step | None:
    kind, keys, rows = type(pending[0].sensor.stages[-from_end]), [], []
    if not issubclass(kind, RuleStage) or kind.stream is not RuleStage.stream:
        return None
    for events, sensor, seed in pending:
        position = len(sensor.stages) - from_end
        stage = sensor.stages[position]
        if type(stage) is not kind:
            return None
        context = sensor.context(position, events.size, events.start_us, seed, Tally(kind.kind()))
        if stage.delay_bounds_us(context) != (0, 0):
            return None
        keys.append(context.key)
        rows.append(stage.constants(context))

    constants, is_table = [], []
    for values in zip(*rows, strict=True):
        is_table.append(isinstance(values[0], np.ndarray))
        # Samples on different chips have different tables.
        if is_table[-1] and not all(value is values[0] or np.array_equal(value, values[0]) for value in values):
            return None
        constant = np.asarray(values[0] if is_table[-1] else values)
        # numba widens small integers before it calculates, where torch would let them wrap.
        constants.append(torch.tensor(constant.astype(np.int64) if constant.dtype.kind in "iu" else constant))
    size = pending[0].events.size if {"x", "y"} & set(kind.changes) else None
    return Step(kind.rule, tuple(constants), tuple(is_table), torch.tensor(keys), size)
