"""The Event Spike Tensor as its paper defines it: the MLP runs on every event, once for each bin."""

import torch


def per_event_est(kernel, samples, bins):
    width, height = samples[0].size
    return deposit_each(kernel, *times_and_cells(samples, bins), (len(samples), 2 * bins, height, width))


def times_and_cells(samples, bins):
    """Each event's share of its span, and its cell in the first bin."""
    width, height = samples[0].size
    taus, first_cells = [], []
    for index, events in enumerate(samples):
        t, x, y, p = (torch.tensor(column, dtype=torch.int64) for column in events.columns[:4])
        single_instant = events.duration_us == 1
        taus.append(torch.ones(len(t)) if single_instant else (t - events.start_us) / (events.duration_us - 1))
        first_cells.append((((2 * index + p) * bins) * height + y) * width + x)
    return torch.cat(taus), torch.cat(first_cells)


def deposit_each(kernel, tau, first_cell, shape):
    cells, bins = tau.new_zeros(shape).flatten(), shape[1] // 2
    for n in range(bins):
        values = tau * kernel((tau - n / (bins - 1))[:, None])[:, 0]
        cells.put_(first_cell + n * shape[2] * shape[3], values, accumulate=True)
    return cells.view(shape)
