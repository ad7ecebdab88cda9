"""Frames and voxel grids of a whole `Batch` in torch, so that they can be made where the model is."""

import torch
from torch import Tensor

from neuroev.batch import Batch
from neuroev.representations.grid import check_cells


def batch_frames(batch: Batch, bins: int) -> Tensor:
    """`frames` of each sample, as floats."""
    sample = batch.sample_of_event()
    frame = (batch.t - batch.start_us[sample]) * bins // (batch.end_us - batch.start_us).clamp(min=1)[sample]
    return _count(batch, sample, frame, bins)


def batch_equal_count_frames(batch: Batch, bins: int) -> Tensor:
    """`equal_count_frames` of each sample, as floats."""
    sample = batch.sample_of_event()
    index, counts = batch.number_kept(sample)
    return _count(batch, sample, ((index + 1) * bins - 1) // counts.clamp(min=1)[sample], bins)


def batch_voxel_grid(batch: Batch, bins: int) -> Tensor:
    """`voxel_grid` of each sample."""
    sample = batch.sample_of_event()
    bins_per_us = (bins - 1) / (batch.end_us - batch.start_us - 1).clamp(min=1).double()
    position = (batch.t - batch.start_us[sample]) * bins_per_us[sample]
    earlier = position.long().clamp(0, bins - 1)
    sign = (2 * batch.p.float() - 1) * batch.mask()
    late_part = sign * (position - earlier).float()
    grid = _zeros(batch, bins)
    _add(grid, batch, sample * bins + earlier, sign - late_part)
    return _add(grid, batch, sample * bins + (earlier + 1).clamp(max=bins - 1), late_part)


def _count(batch: Batch, sample: Tensor, frame: Tensor, bins: int) -> Tensor:
    # Only a masked event can lie past the last frame.
    plane = (sample * bins + frame.clamp(max=bins - 1)) * 2 + batch.p
    return _add(_zeros(batch, bins, 2), batch, plane, batch.mask().float())


def _zeros(batch: Batch, *planes: int) -> Tensor:
    shape = *planes, batch.height, batch.width
    check_cells(shape)
    return torch.zeros(len(batch), *shape, dtype=torch.float32, device=batch.t.device)


def _add(grid: Tensor, batch: Batch, plane: Tensor, values: Tensor) -> Tensor:
    grid.view(-1).index_add_(0, (plane * batch.height + batch.y) * batch.width + batch.x, values)
    return grid
