"""The low-pass, the two comparators, the leak and the reset, for one block over one interval.

With log light u of slope a, the filter's output is

    v(s) = u(s) - a tau + (v(0) - u(0) + a tau) exp(-s / tau),

and the leak lowers the remembered level at a steady `drift`.

`coast` advances every pixel that certainly stays silent, which is most of them, and marks the others. Each call of
`fire` then finds one more event of all those at once. Following one pixel at a time would be simpler, and three
times slower: its branches cannot be predicted and its arithmetic cannot be vectorised.
"""

import math
from typing import Any

import numpy as np

from neuroev.events import Cause, Columns
from neuroev.kernels import inline, kernel
from neuroev.sensors.camera.crossing import decay_over, first_crossing, fused_kernel, halley_step
from neuroev.sensors.camera.state import VECTOR_LANES, Block, Lanes, Laws, Work, event_key, put_event
from neuroev.sensors.draws import draw_at, uniform

# Light that returns to an earlier value lands exactly on a threshold, and rounding must not decide that event.
_SLACK = 1e-10
_SIGNAL, _LEAK = int(Cause.SIGNAL), int(Cause.LEAK)


@fused_kernel
def coast(block: Block, work: Work, laws: Laws) -> None:
    start_us, length_us, per_us = work.start_us, work.length_us, 1 / work.length_us
    nominal = laws.threshold_on, laws.threshold_off
    if not laws.is_filtered:
        for i in range(block.pixels):
            gap = block.gap[i] + work.change[i] + work.drift[i] * length_us
            on, off = _thresholds(block, i, nominal)
            silent = _within(gap, on, off) & (block.awake_us[i] <= start_us)
            block.gap[i], work.busy[i] = gap if silent else block.gap[i], not silent
        return
    # In a loop of its own, the CPU overlaps several rounds of this long chain of products.
    for i in range(block.pixels):
        work.decay[i] = decay_over(length_us / work.tau_us[i])
    for i in range(block.pixels):
        tau_us, light_slope = work.tau_us[i], work.change[i] * per_us
        transient = block.lag[i] + light_slope * tau_us
        last_transient = transient * work.decay[i]
        (on, off), slope = _thresholds(block, i, nominal), light_slope + work.drift[i]
        gap, may_peak = _outlook(block.gap[i], on, off, slope, transient, last_transient, tau_us, length_us)
        silent = _within(gap, on, off) & (not may_peak) & (block.awake_us[i] <= start_us)
        block.gap[i], work.busy[i] = gap if silent else block.gap[i], not silent
        lag = last_transient - light_slope * tau_us
        # Left to decay, the lag would become denormal, which is slow.
        block.lag[i], work.transient[i] = lag if abs(lag) > 1e-30 else 0.0, transient


@kernel
def fire(block: Block, work: Work, laws: Laws, lanes: Lanes, todo: int, out: Columns, count: int) -> tuple[int, int]:
    """Append the next event, if any, of each pixel to do. Returns how many are still to do, and the new count."""
    start_us, per_us, nominal = work.start_us, 1 / work.length_us, (laws.threshold_on, laws.threshold_off)
    for j in range(todo):
        i = work.todo[j]
        lanes.awake_us[j], lanes.gap[j] = block.awake_us[i] - start_us, block.gap[i]
        lanes.on[j], lanes.off[j] = _thresholds(block, i, nominal)
        lanes.slope[j], lanes.drift[j] = work.change[i] * per_us + work.drift[i], work.drift[i]
    # Whole vectors are faster than a ragged end. The extra lanes hold stale values, and their results go unread.
    padded = -(-todo // VECTOR_LANES) * VECTOR_LANES
    if laws.is_filtered:
        _solve_filtered(work, laws, lanes, todo, padded)
    else:
        _solve_straight(work, laws, lanes, padded)
    if laws.leaks:
        _vary_leaks(block, work, laws, lanes, todo)
    still_to_do, first_pixel, refractory_us, width = 0, block.first_pixel, laws.refractory_us, block.width
    for j in range(todo):
        i, t_us, fires = work.todo[j], start_us + lanes.event_us[j], lanes.fires[j]
        cause = _SIGNAL + lanes.leaked[j] * (_LEAK - _SIGNAL)
        put_event(out, count, t_us, first_pixel + i, width, lanes.target[j] > 0, cause)
        count += fires
        block.gap[i] = 0.0 if lanes.again[j] else lanes.last_gap[j]
        block.awake_us[i] = t_us + refractory_us if fires else block.awake_us[i]
        work.todo[np.uint64(still_to_do)] = i
        still_to_do += lanes.again[j]
    return still_to_do, count


@kernel
def _vary_leaks(block: Block, work: Work, laws: Laws, lanes: Lanes, count: int) -> None:
    """After a leak event the pixel drifts at a new rate, which gives it a log-normal period."""
    for j in range(count):
        if not lanes.leaked[j]:
            continue
        i, spread = work.todo[j], laws.leak_spread
        key = event_key(block.leak_key, i, work.start_us + lanes.event_us[j])
        normal = math.sqrt(-2 * math.log(uniform(key))) * math.cos(2 * math.pi * uniform(draw_at(key, 1)))
        block.leak_gain[i] = block.mean_leak_gain[i] * math.exp(spread * (normal + spread / 2))
        work.drift[i] = laws.drift_per_us[work.level[i]] * block.leak_gain[i]
        left_us = max(work.length_us - lanes.event_us[j] - laws.refractory_us, 0.0)
        lanes.last_gap[j] += (work.drift[i] - lanes.drift[j]) * left_us
        lanes.again[j] |= not _within(lanes.last_gap[j], lanes.on[j], lanes.off[j])


@kernel
def _solve_straight(work: Work, laws: Laws, lanes: Lanes, count: int) -> None:
    length_us, refractory_us = work.length_us, laws.refractory_us
    for j in range(count):
        on, off, gap, slope = lanes.on[j], lanes.off[j], lanes.gap[j], lanes.slope[j]
        from_us = min(max(lanes.awake_us[j], 0.0), length_us)
        last_gap = gap + slope * (length_us - from_us)
        lanes.fires[j] = not _within(last_gap, on, off)
        lanes.target[j] = on if last_gap > 0 else -off
        lanes.event_us[j] = min(from_us + (lanes.target[j] - gap) / slope, length_us) if lanes.fires[j] else 0.0
        gap_after = slope * max(length_us - lanes.event_us[j] - refractory_us, 0.0)
        _conclude(lanes, j, last_gap, gap_after, not _within(gap_after, on, off))


@fused_kernel
def _solve_filtered(work: Work, laws: Laws, lanes: Lanes, todo: int, count: int) -> None:
    """Each step is a loop of its own, short enough for the CPU to work on several rounds of it at once."""
    length_us, refractory_us = work.length_us, laws.refractory_us
    for j in range(todo):
        lanes.tau_us[j], lanes.transient[j] = work.tau_us[work.todo[j]], work.transient[work.todo[j]]
    for j in range(count):
        rate, from_us = 1 / lanes.tau_us[j], min(max(lanes.awake_us[j], 0.0), length_us)
        lanes.rate[j], lanes.from_us[j] = rate, from_us
        lanes.last_transient[j] = lanes.transient[j] * decay_over(length_us * rate)
        lanes.first_transient[j] = lanes.transient[j] * decay_over(from_us * rate)
    for j in range(count):
        _guess(lanes, j, length_us - lanes.from_us[j])
    for _ in range(2):
        for j in range(count):
            _improve(lanes, j, length_us - lanes.from_us[j])
    for j in range(todo):
        if lanes.unsure[j]:
            signal = lanes.slope[j], lanes.first_transient[j], lanes.tau_us[j], length_us - lanes.from_us[j]
            wait_us, lanes.target[j] = first_crossing(lanes.gap[j], lanes.on[j], lanes.off[j], *signal)
            lanes.fires[j], lanes.wait_us[j] = wait_us < math.inf, min(wait_us, length_us)
    for j in range(count):
        on, off, tau_us = lanes.on[j], lanes.off[j], lanes.tau_us[j]
        lanes.event_us[j] = min(lanes.from_us[j] + lanes.wait_us[j], length_us)
        # The filter runs on during the reset, and whatever changes meanwhile is lost.
        awake_us = min(lanes.event_us[j] + refractory_us, length_us)
        transient = lanes.transient[j] * decay_over(awake_us * lanes.rate[j])
        gap_after, may_peak = _outlook(
            0.0, on, off, lanes.slope[j], transient, lanes.last_transient[j], tau_us, length_us - awake_us
        )
        _conclude(lanes, j, lanes.last_gap[j], gap_after, may_peak | (not _within(gap_after, on, off)))


@inline
def _guess(lanes: Lanes, j: int, left_us: float) -> None:
    """Start from the signal's asymptote if the transient has died by then, and otherwise from its chord."""
    on, off, gap, slope, tau_us = lanes.on[j], lanes.off[j], lanes.gap[j], lanes.slope[j], lanes.tau_us[j]
    transient = lanes.first_transient[j]
    last_gap, may_peak = _outlook(gap, on, off, slope, transient, lanes.last_transient[j], tau_us, left_us)
    target = on if last_gap > 0 else -off
    fires = (last_gap >= on) | (last_gap <= -off)
    settled_us, chord_us = (target - gap + transient) / slope, left_us * (target - gap) / (last_gap - gap)
    guess_us = settled_us if (tau_us < settled_us) & (settled_us < left_us) else chord_us
    lanes.last_gap[j], lanes.target[j], lanes.wait_us[j] = last_gap, target, guess_us if fires else 0.0
    lanes.fires[j], lanes.may_peak[j] = fires, may_peak


@inline
def _improve(lanes: Lanes, j: int, left_us: float) -> None:
    rise = lanes.target[j] - lanes.gap[j]
    step, _, is_final = halley_step(lanes.wait_us[j], rise, lanes.slope[j], lanes.first_transient[j], lanes.rate[j])
    wait_us = lanes.wait_us[j] + step
    fits = (wait_us >= 0) & (wait_us <= left_us)
    lanes.wait_us[j] = wait_us if fits else lanes.wait_us[j]
    lanes.unsure[j] = lanes.may_peak[j] | (lanes.fires[j] & (not (is_final & fits)))


@inline
def _conclude(lanes: Lanes, j: int, gap_if_silent: float, gap_after: float, may_fire_again: Any) -> None:
    fires = lanes.fires[j] != 0
    drifted = lanes.drift[j] * (lanes.event_us[j] - max(lanes.awake_us[j], 0.0))
    # The cause is whichever made most of the last rise.
    mostly_drift = (drifted > 0) & (2 * (drifted + _SLACK) > lanes.on[j] - lanes.gap[j])
    lanes.leaked[j], lanes.again[j] = fires & (lanes.target[j] > 0) & mostly_drift, fires & may_fire_again
    lanes.last_gap[j] = gap_after if fires else gap_if_silent


@inline
def _outlook(
    gap: float,
    on: float,
    off: float,
    slope: float,
    transient: float,
    last_transient: float,
    tau_us: float,
    left_us: float,
) -> tuple[float, Any]:
    """The gap after `left_us` if nothing fires, and whether the signal may reach a threshold and then turn back."""
    swing = slope * tau_us - transient
    turns = swing * (slope * tau_us - last_transient) < 0
    return gap + slope * left_us + (last_transient - transient), turns & (not _within(gap + swing, on, off))


@inline
def _thresholds(block: Block, pixel: Any, nominal: tuple[float, float]) -> tuple[float, float]:
    return nominal[0] * block.mismatch_on[pixel], nominal[1] * block.mismatch_off[pixel]


@inline
def _within(gap: float, on: float, off: float) -> Any:
    return (gap < on - _SLACK) & (gap > _SLACK - off)
