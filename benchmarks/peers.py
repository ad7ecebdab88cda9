"""Events in the peers' own containers."""

import eventcv
import numpy as np

from neuroev import Events


def in_eventcv(events: Events) -> eventcv.EventStream:
    columns = np.stack([events.x, events.y, events.t, events.p], axis=1)
    return eventcv.from_numpy(columns, sensor_size=events.size, time_unit="microseconds")
