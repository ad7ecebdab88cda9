import subprocess
import sys

import pytest

INTERRUPTED_OFTEN = """
import signal
from contextlib import suppress

import numpy as np

from neuroev.sensors import RowBurstArbiter, Sensor
from neuroev.sensors.camera import Camera
from tests.samples import random_events

events, sensor = random_events(50_000), Sensor([RowBurstArbiter(peak_rate_hz=1e7)])
images, camera = np.random.default_rng(0).integers(0, 256, (5, 32, 32), np.uint8), Camera.load("ideal")
{call}
signal.signal(signal.SIGALRM, signal.default_int_handler)
for turn in range(100):
    # numba reports some interrupts as errors of its own.
    with suppress(KeyboardInterrupt, SystemError):
        signal.setitimer(signal.ITIMER_REAL, 0.001 + turn * 1e-5)
        for _ in range(100):
            {call}
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("call", ["sensor(events)", "camera.record(images, np.arange(5) * 1000)"])
def test_ctrl_c_does_not_crash_the_interpreter(call, pytestconfig):
    script = INTERRUPTED_OFTEN.format(call=call)
    subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath, check=True)
