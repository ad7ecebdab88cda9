"""The look of every figure, and figures as images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from numpy.typing import NDArray
from PIL import Image

from neuroev.tables import printable

# Okabe and Ito's palette. Markers differ too, so that colour is never the only cue.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^v<>Ph*"

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4,
    # Names stay text: the browser draws them, and a `$` in one starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "neuroev",
}


class Chart(NamedTuple):
    caption: str
    draw: Callable[[Axes], None]

    @property
    def uri(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(svg(self.draw)).decode()}"


class _PlainLogTicks(LogFormatter):
    """matplotlib writes its own as formulas, which `STYLE` would leave unparsed."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def svg(draw: Callable[[Axes], None], size_in: tuple[float, float] = (3.6, 2.9)) -> bytes:
    """One chart, drawn by `draw`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser has the glyphs that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size_in, layout="constrained")
        draw(axes := figure.add_subplot())
        for axis in axes.xaxis, axes.yaxis:
            if isinstance(axis.get_major_formatter(), LogFormatter):
                axis.set(major_formatter=_PlainLogTicks(), minor_formatter=_PlainLogTicks())
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def png_uri(pixels: NDArray[np.uint8]) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, format="png")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def short(name: str, longest: int = 18) -> str:
    """A name that fits beside an axis."""
    return printable(name if len(name) <= longest else f"{name[: longest - 1]}…")
