"""Voxel graphs as a model's input."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from neuroev.events import Events
from neuroev.representations.graph import MAX_RADIUS_CELLS, VoxelGraph, voxel_graph
from neuroev.representations.inputs import Representation


class GraphBatch(NamedTuple):
    """Several `VoxelGraph`s joined into one. Sample i owns nodes `first_node[i]` to `first_node[i + 1]`."""

    cells: Tensor
    features: Tensor
    first_edge: Tensor
    neighbours: Tensor
    steps: Tensor
    first_node: Tensor

    @classmethod
    def of(cls, graphs: Sequence[VoxelGraph]) -> Self:
        cells, features, first_edges, neighbours, steps = zip(*graphs, strict=True)
        first_node = np.cumsum([0, *map(len, cells)])
        joined = (
            np.concatenate(cells),
            np.concatenate(features),
            np.cumsum(np.concatenate([[0], *map(np.diff, first_edges)])),
            np.concatenate([own + first for own, first in zip(neighbours, first_node[:-1], strict=True)]),
            np.concatenate(steps),
            first_node,
        )
        return cls(*map(torch.from_numpy, joined))

    @property
    def samples(self) -> int:
        return len(self.first_node) - 1

    def sample_of_node(self) -> Tensor:
        # Giving the output size spares a wait for the device.
        return torch.repeat_interleave(self.first_node.diff(), output_size=len(self.cells))

    def edge_index(self) -> Tensor:
        """The (2, edges) sources and targets that PyTorch Geometric takes."""
        targets = torch.repeat_interleave(self.first_edge.diff(), output_size=len(self.neighbours))
        return torch.stack([self.neighbours, targets])

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Self:
        return type(self)(*(tensor.to(device, non_blocking=non_blocking) for tensor in self))


class VoxelGraphs(Representation):
    """The arguments of `voxel_graph`."""

    time_cells: PositiveInt = 20
    cell_px: PositiveInt = 10
    nodes: PositiveInt = 512
    polarities: Annotated[int, Field(ge=1, le=4096)] = 16
    radius: Annotated[float, Field(ge=1, le=MAX_RADIUS_CELLS)] = 2.0

    def __call__(self, events: Events) -> VoxelGraph:
        return voxel_graph(events, self.time_cells, self.cell_px, self.nodes, self.polarities, self.radius)

    def collate(self, samples: Sequence[Events]) -> GraphBatch:
        return GraphBatch.of([self(events) for events in samples])
