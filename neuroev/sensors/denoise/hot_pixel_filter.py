from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from neuroev.events import Columns
from neuroev.kernels import kernel, pixel_places, visit
from neuroev.sensors.deadlines import Deadlines
from neuroev.sensors.denoise.denoiser import Denoiser, Judge
from neuroev.sensors.stage import Context


class HotPixelFilter(Denoiser):
    """A pixel is muted while it has run more than `burst` events ahead of `rate_hz`.

    An edge's short burst passes. A pixel that stays above the rate is silenced for good once its lead is used
    up, and recovers within `burst` / `rate_hz` of calming down. It looks only at the past, so it works live.
    """

    rate_hz: Annotated[float, Field(ge=1e-3, le=1e5)] = 100
    burst: Annotated[int, Field(ge=1, le=10**6)] = 50

    def judge(self, context: Context) -> Judge:
        interval_us = round(1e6 / self.rate_hz)
        # When each pixel's events so far would have been over at the allowed rate.
        paid = Deadlines(context.pixels, context.start_us, 2 * self.burst * interval_us)
        return lambda events: paid.run(_within_allowance, events, context.width, interval_us, self.burst * interval_us)


@kernel
def _within_allowance(
    events: Columns, paid_us: NDArray[np.int32], origin_us: int, width: int, interval_us: int, allowance_us: int
) -> NDArray[np.bool_]:
    places, most_lead_us = pixel_places(events, width), 2 * allowance_us - interval_us
    # First each event's time, and then its pixel's lead. Only the middle loop cannot run on vectors.
    values_us, keep = np.empty(len(events.t), paid_us.dtype), np.empty(len(events.t), np.bool_)
    for i in range(len(keep)):
        values_us[i] = events.t[i] - origin_us
    for i in range(len(keep)):
        t, pixel = values_us[i], visit(paid_us, places, i)
        values_us[i] = lead_us = min(max(paid_us[pixel] - t, 0), most_lead_us)
        paid_us[pixel] = t + lead_us + interval_us
    for i in range(len(keep)):
        keep[i] = values_us[i] <= allowance_us - interval_us
    return keep
