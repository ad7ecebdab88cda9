"""The pixel array: batches of log light in, a stream of events out."""

import itertools
import math
import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputWarning
from neuroev.events import CHUNK_EVENTS, Columns, Events
from neuroev.kernels import sort_by_time
from neuroev.sensors.account import Tally
from neuroev.sensors.camera.estimate import Estimator, too_many_events
from neuroev.sensors.camera.expose import expose
from neuroev.sensors.camera.frames import BATCH_PIXELS, Batch
from neuroev.sensors.camera.light import Floats, dark_share, flickered
from neuroev.sensors.camera.state import LANES, WORK, Laws, aligned, switch_on
from neuroev.sensors.camera.survey import sample_of, survey
from neuroev.sensors.profile import Profile

# An interval with more events than this is cut into steps, so that memory stays bounded.
_MOST_EVENTS_PER_STEP = 2**21
MAX_EVENTS_PER_INTERVAL = 1e9
# A multiple of four, so that steps fall on the peaks. The sine is then followed to 0.5% of its depth.
_STEPS_PER_FLICKER = 32
_MOST_JUMPED_SHARE = 0.15
_LEAST_JUMPS = 16


class MotionWarning(InputWarning):
    """Things move too far between frames for the times of their events to be right."""


class PixelArray:
    """The pixels of one camera during one recording, which begins at the first frame of `first`."""

    def __init__(
        self,
        profile: Profile,
        estimator: Estimator,
        chip: NDArray[np.void],
        laws: Laws,
        first: Batch,
        seed: int,
        tally: Tally,
    ) -> None:
        self._profile, self._estimator, self._first, self._tally = profile, estimator, first, tally
        work, lanes = (aligned(np.zeros(1, record))[0] for record in (WORK, LANES))
        self._state = switch_on(chip, laws, seed), laws, work, lanes
        self._start_us = int(first.t_us[0])
        self._frame, self._frame_us = first.log_light[0], 0.0
        # Events that are not final yet wait at the front of the room.
        self._room, self._waiting = Columns.empty(CHUNK_EVENTS), 0
        self._released_us = 0
        self._changed = self._jumped = 0

    def stream(self, later: Iterator[Batch], least_events: int) -> Iterator[Events]:
        """A chunk after each batch, once `least_events` have gathered."""
        rest_of_first = self._first._replace(log_light=self._first.log_light[1:], t_us=self._first.t_us[1:])
        previous = self._frame
        for batch in itertools.chain([rest_of_first] if len(rest_of_first.t_us) else [], later):
            for log_light, t_us in self._steps(batch.log_light, (batch.t_us - self._start_us).astype(np.float64)):
                room, self._waiting = expose(*self._state, previous, log_light, t_us, self._room, self._waiting)
                self._room, previous = Columns(*room), log_light[-1]
                if self._waiting >= least_events:
                    # The next interval may have events that round to this same microsecond.
                    yield self._release(int(t_us[-1] + 0.5))
        yield self._release(int(self._frame_us) + 1)
        self._report_motion()

    def _release(self, until_us: int) -> Events:
        ordered = sort_by_time(self._room.head(self._waiting))
        due = int(ordered.t.searchsorted(until_us))
        self._waiting -= due
        for name in Columns._fields:
            getattr(self._room, name)[: self._waiting] = getattr(ordered, name)[due:]
        if self._start_us:
            np.add(ordered.t, self._start_us, out=ordered.t)
        span = self._start_us + self._released_us, self._start_us + until_us
        self._released_us = until_us
        self._tally.added += due
        self._tally.emitted += due
        return Events.trusted(ordered.head(due), self._first.width, self._first.height, *span)

    def _steps(self, log_light: Floats, t_us: Floats) -> Iterator[tuple[Floats, Floats]]:
        """The frames, with others put between them where there is flicker or there are very many events."""
        expected = self._expected_events(log_light, t_us)
        if self._profile.noise.flicker_depth or expected.sum() > _MOST_EVENTS_PER_STEP:
            for after, end_us, count in zip(log_light, t_us, expected, strict=True):
                yield from self._steps_to(after, float(end_us), math.ceil(count / _MOST_EVENTS_PER_STEP))
                self._frame, self._frame_us = after, float(end_us)
        else:
            yield log_light, t_us
            self._frame, self._frame_us = log_light[-1], float(t_us[-1])

    def _steps_to(self, after: Floats, end_us: float, least_steps: int) -> Iterator[tuple[Floats, Floats]]:
        noise, length_us = self._profile.noise, end_us - self._frame_us
        t_us = np.linspace(self._frame_us, end_us, max(least_steps, 1) + 1)[1:]
        if noise.flicker_depth:
            step_us = 1e6 / (noise.flicker_hz * _STEPS_PER_FLICKER)
            on_grid_us = step_us * np.arange(int(self._frame_us / step_us), int(end_us / step_us) + 1)
            t_us = np.union1d(t_us, on_grid_us[(on_grid_us > self._frame_us) & (on_grid_us < end_us)])
        at_once = max(1, min(BATCH_PIXELS // len(after), len(t_us) // max(least_steps, 1)))
        for first in range(0, len(t_us), at_once):
            times_us = t_us[first : first + at_once]
            log_light = after - np.outer((end_us - times_us) / length_us, after - self._frame)
            if noise.flicker_depth:
                gains = 1 + noise.flicker_depth * np.sin(2e-6 * np.pi * noise.flicker_hz * times_us)
                log_light = flickered(log_light, gains, dark_share(self._profile))
            yield log_light, times_us

    def _expected_events(self, log_light: Floats, t_us: Floats) -> Floats:
        pixel, count = self._profile.pixel, log_light.shape[1]
        threshold = max(pixel.threshold_on, pixel.threshold_off)
        change, changed, jumped = survey(self._frame, log_light, sample_of(count), self._first.width, threshold)
        self._changed, self._jumped = self._changed + changed, self._jumped + jumped
        expected = count * self._estimator.per_pixel(change, t_us - np.concatenate([[self._frame_us], t_us[:-1]]))
        if expected.max() > MAX_EVENTS_PER_INTERVAL:
            at_us = self._start_us + int(t_us[expected.argmax()])
            raise too_many_events(expected.max(), f"before the frame at {at_us} us", MAX_EVENTS_PER_INTERVAL)
        return expected

    def _report_motion(self) -> None:
        share = self._tally.figures["jumped_share"] = self._jumped / max(self._changed, 1)
        if share > _MOST_JUMPED_SHARE and self._jumped >= _LEAST_JUMPS:
            message = (
                "Things move by well over a pixel between frames. Light is interpolated at each pixel, so edges fade "
                "in instead of sweeping across: times within a frame interval are unreliable, and pixels that an "
                "object skips stay silent. Use more frames a second or a smaller size, or interpolate the video first."
            )
            warnings.warn(message, MotionWarning, stacklevel=2)
