"""The learnable Event Spike Tensor (Gehrig et al., 2019), in table form.

    V[p * bins + n, y, x] = sum over that pixel's events of polarity p of  τ f(τ - n / (bins - 1))

τ is an event's time as a share of its sample's span, and f is a small MLP. The MLP's input is one number, so
it is run on a fixed table of times and interpolated, rather than `bins` times for every event.
"""

from typing import Annotated, Any

import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from neuroev.batch import Batch
from neuroev.intrinsics import prefetch
from neuroev.kernels import kernel, unsigned
from neuroev.settings import Settings

TABLE_STEPS = 1024
LEAK = 0.1
LOOK_AHEAD = 16


class Est(Settings):
    bins: Annotated[int, Field(ge=2, le=256)] = 9
    hidden_units: Annotated[int, Field(ge=3, le=4096)] = 30
    # The half-width of the starting hat, in bins. At 1, an event's weights over the bins sum to 1.
    hat_width_bins: PositiveFloat = 1.0
    learnable: bool = True


class EventSpikeTensor(nn.Module):
    """A `Batch` to (samples, 2 * bins, height, width): the OFF bins, then the ON bins, earliest first."""

    def __init__(self, settings: Est) -> None:
        super().__init__()
        self.bins = settings.bins
        self.kernel = _hat_mlp(settings.hidden_units, (settings.bins - 1) / settings.hat_width_bins)
        self.kernel.requires_grad_(settings.learnable)

    def forward(self, batch: Batch) -> Tensor:
        device = batch.t.device
        # Half precision cannot tell neighbouring table rows apart.
        with torch.autocast(device.type, enabled=False):
            # One row past τ = 1, so that the last instant needs no special case.
            times = torch.arange(TABLE_STEPS + 2, device=device) / TABLE_STEPS
            offsets = times[:, None] - torch.linspace(0, 1, self.bins, device=device)
            table = self.kernel(offsets[..., None]).squeeze(-1)
            on_cpu = device.type == "cpu"
            cells = _DepositOnCpu.apply(table, batch.compacted()) if on_cpu else deposit_with_torch(table, batch)
        return cells.view(len(batch), batch.height, batch.width, 2 * self.bins).permute(0, 3, 1, 2)


def _hat_mlp(units: int, steepness: float) -> nn.Sequential:
    """An MLP that starts as exactly max(0, 1 - steepness |u|).

    With L the leaky ReLU and a the steepness, that is (L(au + 1) - 2 L(au) + L(au - 1)) / (1 - leak). Three units
    form the terms and one sums them; the rest start at random with no say in the output.
    """
    first, second, last = nn.Linear(1, units), nn.Linear(units, units), nn.Linear(units, 1)
    with torch.no_grad():
        first.weight[:3] = steepness
        first.bias[:3] = torch.tensor([1.0, 0.0, -1.0])
        second.weight[0] = second.bias[0] = last.weight[0] = last.bias[0] = 0
        second.weight[0, :3] = torch.tensor([1.0, -2.0, 1.0]) / (1 - LEAK)
        last.weight[0, 0] = 1
    return nn.Sequential(first, nn.LeakyReLU(LEAK), second, nn.LeakyReLU(LEAK), last)


@register_jitable
def _share_of_span(t: Any, start_us: Any, end_us: Any) -> Any:
    """τ: 0 on the span's first microsecond and 1 on its last, or 1 if they are the same."""
    instant = end_us - start_us == 1
    return (t - start_us + instant) / (end_us - start_us - 1 + instant)


@register_jitable
def _cell(sample: Any, x: Any, y: Any, p: Any, width: int, height: int) -> Any:
    return ((sample * height + y) * width + x) * 2 + p


def deposit_with_torch(table: Tensor, batch: Batch) -> Tensor:
    """The sum of each cell's events, of shape (cells, bins), on any device."""
    sample = batch.sample_of_event()
    tau = _share_of_span(batch.t, batch.start_us[sample], batch.end_us[sample])
    row = (tau * TABLE_STEPS).long()
    values = torch.lerp(table.index_select(0, row), table.index_select(0, row + 1), (tau * TABLE_STEPS - row)[:, None])
    cells = table.new_zeros(len(batch) * batch.height * batch.width * 2, table.shape[1])
    cell = _cell(sample, batch.x, batch.y, batch.p, batch.width, batch.height)
    return cells.index_add_(0, cell, (tau * batch.mask())[:, None] * values)


class _DepositOnCpu(torch.autograd.Function):
    """`deposit_with_torch` in one pass with no per-event temporaries, which on a CPU is several times faster."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, batch: Batch) -> Tensor:
        columns = batch.t, batch.x, batch.y, batch.p, batch.offsets, batch.start_us, batch.end_us
        ctx.events = *(column.numpy() for column in columns), batch.width, batch.height
        ctx.table_shape = table.shape
        cells = np.zeros((len(batch) * batch.height * batch.width * 2, table.shape[1]), np.float32)
        _transfer(table.detach().numpy(), cells, False, *ctx.events)
        return torch.from_numpy(cells)

    @staticmethod
    def backward(ctx: Any, cell_gradient: Tensor) -> tuple[Tensor, None]:
        table_gradient = np.zeros(ctx.table_shape, np.float32)
        _transfer(table_gradient, cell_gradient.contiguous().numpy(), True, *ctx.events)
        return torch.from_numpy(table_gradient), None


@kernel
def _transfer(
    table: NDArray[np.float32],
    cells: NDArray[np.float32],
    to_table: bool,
    t: NDArray[np.int64],
    x: NDArray[np.int16],
    y: NDArray[np.int16],
    p: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    start_us: NDArray[np.int64],
    end_us: NDArray[np.int64],
    width: int,
    height: int,
) -> None:
    """The linear map from table to cells, or its transpose, which is the gradient."""
    bins, values = table.shape[1], cells.ravel()
    for sample in range(len(start_us)):
        for i in range(unsigned(offsets[sample]), unsigned(offsets[sample + 1])):
            # A sample's grid is larger than the processor's cache.
            later = min(i + unsigned(LOOK_AHEAD), unsigned(offsets[sample + 1] - 1))
            soon = _cell(sample, x[later], y[later], p[later], width, height) * bins
            prefetch(values, soon)
            prefetch(values, soon + bins - 1)
            tau = _share_of_span(t[i], start_us[sample], end_us[sample])
            row = int(tau * TABLE_STEPS)
            late = np.float32(tau * (tau * TABLE_STEPS - row))
            early = np.float32(tau) - late
            cell = unsigned(_cell(sample, x[i], y[i], p[i], width, height))
            for n in range(bins):
                if to_table:
                    table[unsigned(row), n] += early * cells[cell, n]
                    table[unsigned(row + 1), n] += late * cells[cell, n]
                else:
                    cells[cell, n] += early * table[unsigned(row), n] + late * table[unsigned(row + 1), n]
