"""Voxel graphs: the fullest cells of a space-time lattice, joined to their neighbours."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroev.errors import InputError
from neuroev.events import Columns, Events
from neuroev.kernels import kernel, unsigned
from neuroev.representations.grid import check_positive, zero_grid

# A node then has up to 2,108 neighbours.
MAX_RADIUS_CELLS = 8
# 2**32 over the golden ratio. As a hash it maps no two cells alike, and spreads any run of cells evenly.
_SCRAMBLE = 2654435761
_UNSCRAMBLE = np.uint32(pow(_SCRAMBLE, -1, 2**32))


class VoxelGraph(NamedTuple):
    """Nodes in (time, y, x) order. The edges into node i are `first_edge[i]` to `first_edge[i + 1]`."""

    # (nodes, 3): each node's (time, y, x) index on the lattice.
    cells: NDArray[np.int32]
    # (nodes, polarities): ON is 1, OFF is -1, and 0 is padding.
    features: NDArray[np.float32]
    first_edge: NDArray[np.int32]
    # Per edge: the node that it comes from, and the row of `lattice_steps(radius)` that leads there.
    neighbours: NDArray[np.int32]
    steps: NDArray[np.int16]


def voxel_graph(
    events: Events, time_cells: int = 20, cell_px: int = 10, nodes: int = 512, polarities: int = 16, radius: float = 2
) -> VoxelGraph:
    """The `nodes` fullest cells, with an edge each way between those at most `radius` cells apart.

    The span is cut in `time_cells` equal parts. A node's features are the polarities of its events in time order,
    evenly thinned to `polarities`. Equally full cells are ranked by a fixed hash, so that early ones are not favoured.
    """
    for name, value in ("nodes", nodes), ("polarities", polarities):
        check_positive(name, value)
    shape = lattice_shape(events.size, check_positive("time_cells", time_cells), check_positive("cell_px", cell_px))
    steps, reach = lattice_steps(radius), int(radius)
    counts = zero_grid(shape, np.uint32)
    # The margin spares the search for neighbours any test of bounds.
    node_at = zero_grid(tuple(side + 2 * reach for side in shape), np.int32)

    cell_of_event, ranks = _count(events.columns, events.start_us, events.duration_us, int(cell_px), counts)
    if len(ranks) > nodes:
        ranks.partition(-nodes)
    kept = _unscrambled(ranks[-nodes:])
    kept.sort()
    features = zero_grid((len(kept), polarities), np.float32)
    _describe(events.p, cell_of_event, counts.ravel(), kept, features)
    cells, first_edge, neighbours, edge_steps = _link(kept, node_at, reach, steps)
    return VoxelGraph(cells, features, first_edge, neighbours, edge_steps)


def lattice_shape(size: tuple[int, int], time_cells: int, cell_px: int) -> tuple[int, int, int]:
    """Cells along (time, y, x) for a sensor of (width, height)."""
    return time_cells, -(-size[1] // cell_px), -(-size[0] // cell_px)


@functools.cache
def lattice_steps(radius: float) -> NDArray[np.int64]:
    """Every (time, y, x) step of at most `radius` cells, but the null step."""
    if not 0 <= radius <= MAX_RADIUS_CELLS:
        raise InputError(f"radius must be from 0 to {MAX_RADIUS_CELLS} cells, not {radius!r}. Use larger cells.")
    reach = math.floor(radius)
    steps = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
    lengths = np.linalg.norm(steps, axis=1)
    steps = np.ascontiguousarray(steps[(lengths > 0) & (lengths <= radius)])
    steps.flags.writeable = False
    return steps


def _unscrambled(ranks: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The cell whose hash is each rank's low 32 bits."""
    return ranks.astype(np.uint32) * _UNSCRAMBLE


@kernel
def _count(
    events: Columns, start_us: int, duration_us: int, cell_px: int, counts: NDArray[np.uint32]
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Fill `counts`. Returns each event's cell, and each occupied cell's rank: its count, then its hash."""
    time_cells, rows, columns = counts.shape
    flat = counts.ravel()
    cell_of_event = np.empty(len(events.t), np.uint32)
    # A product vectorises where a division would not. The half pixel keeps it exact for any int16.
    per_px, half = np.float32(1 / cell_px), np.float32(0.5)
    whole_us, rest_us = divmod(duration_us, time_cells)
    first = 0
    for time_cell in range(1, time_cells + 1):
        # In two parts, so that no product overflows however long the span is.
        end = np.searchsorted(events.t, start_us + time_cell * whole_us - (-time_cell * rest_us // time_cells))
        first_row = (time_cell - 1) * rows
        for i in range(unsigned(first), unsigned(end)):
            row = np.int32((np.float32(events.y[i]) + half) * per_px)
            cell_of_event[i] = (first_row + row) * columns + np.int32((np.float32(events.x[i]) + half) * per_px)
        first = end

    cells = np.empty(min(len(cell_of_event), len(flat)) + 1, np.uint32)
    occupied = 0
    # The occupied cells are picked out of the events or the lattice, whichever is smaller.
    if len(cell_of_event) < len(flat):
        for hit in cell_of_event:
            cells[unsigned(occupied)], before = hit, flat[hit]
            flat[hit], occupied = before + 1, occupied + (before == 0)
    else:
        for hit in cell_of_event:
            flat[hit] += 1
        for cell in range(len(flat)):
            cells[unsigned(occupied)] = cell
            occupied += flat[cell] > 0
    ranks = np.empty(occupied, np.int64)
    for i in range(occupied):
        ranks[i] = (np.int64(flat[cells[i]]) << 32) | (np.int64(cells[i]) * _SCRAMBLE & 0xFFFFFFFF)
    return cell_of_event, ranks


@kernel
def _describe(
    p: NDArray[np.uint8],
    cell_of_event: NDArray[np.uint32],
    counts: NDArray[np.uint32],
    kept: NDArray[np.uint32],
    features: NDArray[np.float32],
) -> None:
    """Fill `features` by a counting sort of the kept cells' polarities. It uses `counts` up."""
    sizes = counts[kept]
    # The other cells write over each other in a front part, which is cheaper than a test for each event.
    # None of them is fuller than the emptiest one kept.
    next_free = counts
    next_free[:] = 0
    end = sizes.min() if len(kept) else 0
    for node, cell in enumerate(kept):
        next_free[cell] = end
        end += sizes[node]
    by_cell = np.empty(end, np.uint8)
    for i, cell in enumerate(cell_of_event):
        slot = next_free[cell]
        by_cell[slot] = p[i]
        next_free[cell] = slot + 1

    length = features.shape[1]
    for node, cell in enumerate(kept):
        size = np.int64(sizes[node])
        first = next_free[cell] - size
        for k in range(min(size, length)):
            middle_of_kth_part = unsigned((2 * k + 1) * max(size, length)) // unsigned(2 * length)
            features[node, k] = 2 * np.float32(by_cell[unsigned(first) + middle_of_kth_part]) - 1


@kernel
def _link(
    kept: NDArray[np.uint32], node_at: NDArray[np.int32], reach: int, steps: NDArray[np.int64]
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.int16]]:
    _, padded_rows, padded_columns = node_at.shape
    rows, columns = np.uint32(padded_rows - 2 * reach), np.uint32(padded_columns - 2 * reach)
    flat = node_at.ravel()
    cells = np.empty((len(kept), 3), np.int32)
    places = np.empty(len(kept), np.int64)
    for node, cell in enumerate(kept):
        line, x = divmod(cell, columns)
        time_cell, y = divmod(line, rows)
        cells[node, 0], cells[node, 1], cells[node, 2] = time_cell, y, x
        places[node] = ((cells[node, 0] + reach) * padded_rows + cells[node, 1] + reach) * padded_columns
        places[node] += cells[node, 2] + reach
        # Counted from 1, since 0 is an empty cell.
        flat[places[node]] = node + 1

    jumps = np.empty(len(steps), np.int64)
    for step in range(len(steps)):
        jumps[step] = (steps[step, 0] * padded_rows + steps[step, 1]) * padded_columns + steps[step, 2]
    first_edge = np.zeros(len(kept) + 1, np.int32)
    neighbours = np.empty(len(kept) * len(steps), np.int32)
    edge_steps = np.empty(len(neighbours), np.int16)
    edges = 0
    for node, place in enumerate(places):
        for step, jump in enumerate(jumps):
            found = flat[unsigned(place + jump)]
            neighbours[unsigned(edges)], edge_steps[unsigned(edges)] = found - 1, step
            edges += found > 0
        first_edge[node + 1] = edges
    return cells, first_edge, neighbours[:edges], edge_steps[:edges]
