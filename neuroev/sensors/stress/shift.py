from typing import Literal

from neuroev.sensors.draws import below, derive_key
from neuroev.sensors.rule import Constants, Ints, Outcome, RuleStage
from neuroev.sensors.stage import Context
from neuroev.settings import Probability


class Shift(RuleStage):
    """The whole recording moves by one random offset, as if the camera were misaligned.

    Along each chosen axis the offset is uniform over the whole pixels within `fraction` of that side.
    Events that leave the sensor are dropped: clamping would draw false edges.
    """

    fraction: Probability
    axis: Literal["x", "y", "both"] = "both"

    changes = "xy"

    def reach_px(self, width: int, height: int) -> tuple[int, int]:
        """The largest offsets along x and y."""
        return (
            0 if self.axis == "y" else round(self.fraction * width),
            0 if self.axis == "x" else round(self.fraction * height),
        )

    def constants(self, context: Context) -> Constants:
        along_x, along_y = self.reach_px(context.width, context.height)
        return _offset_px(derive_key(context.key, "x"), along_x), _offset_px(derive_key(context.key, "y"), along_y)

    @staticmethod
    def rule(t: Ints, x: Ints, y: Ints, p: Ints, draw: Ints, dx: Ints, dy: Ints) -> Outcome:
        return t, x + dx, y + dy, p, True


def _offset_px(draw: int, reach_px: int) -> int:
    return below(draw, 2 * reach_px + 1) - reach_px
