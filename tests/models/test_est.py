import numpy as np
import pytest
import torch

from neuroev.batch import Batch
from neuroev.models.est import TABLE_STEPS, Est, EventSpikeTensor, _DepositOnCpu, deposit_with_torch
from neuroev.models.image import ImageModel, _mean_of_three_groups, _to_square
from tests.devices import DEVICES
from tests.est_oracle import per_event_est
from tests.samples import events_at, moved_in_time, random_events

SAMPLES = [random_events(count, seed=count, start_us=30_000_000) for count in (3000, 0, 1, 500)]


def disturbed_layer(bins=9):
    """A layer as it might be after some training: no longer a hat."""
    torch.manual_seed(0)
    layer = EventSpikeTensor(Est(bins=bins))
    for parameter in layer.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return layer


@pytest.mark.parametrize(("bins", "width"), [(2, 1), (9, 1), (15, 1), (9, 8 / 14)])
def test_the_kernel_starts_as_the_hat_for_its_bins(bins, width):
    u = torch.linspace(-1, 1, 2001)
    kernel = EventSpikeTensor(Est(bins=bins, hat_width_bins=width)).kernel
    torch.testing.assert_close(kernel(u[:, None])[:, 0], (1 - (bins - 1) / width * u.abs()).clamp(min=0))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("bins", [4, 9])
def test_values_and_gradients_match_the_per_event_form(bins, device):
    layer = disturbed_layer(bins)
    exact = per_event_est(layer.kernel, SAMPLES, bins)
    weights = torch.rand_like(exact)
    exact_gradient = torch.cat([g.flatten() for g in torch.autograd.grad((exact * weights).sum(), layer.parameters())])

    fast = layer.to(device)(Batch.of(SAMPLES).to(device)).cpu()
    gradient = torch.cat([g.flatten() for g in torch.autograd.grad((fast * weights).sum(), layer.parameters())]).cpu()
    # Interpolating across the hat's peak is off by up to slope change x step / 4.
    torch.testing.assert_close(fast, exact, atol=2 * (bins - 1) / TABLE_STEPS / 4 * 1.5, rtol=0)
    assert (gradient - exact_gradient).norm() < 5e-3 * exact_gradient.norm()


def test_the_cpu_loop_and_the_torch_form_agree():
    batch, table = Batch.of(SAMPLES), torch.randn(TABLE_STEPS + 2, 9, requires_grad=True)
    on_cpu, with_torch = _DepositOnCpu.apply(table, batch), deposit_with_torch(table, batch)
    weights = torch.randn_like(on_cpu)
    torch.testing.assert_close(on_cpu, with_torch, atol=1e-3, rtol=0)
    gradients = [torch.autograd.grad((cells * weights).sum(), table)[0] for cells in (on_cpu, with_torch)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_one_event_at_time_zero_and_an_empty_clip():
    batch = Batch.of([events_at([0], x=3, y=1, p=0), events_at([])])
    grid = EventSpikeTensor(Est())(batch)
    assert [column.tolist() for column in (batch.t, batch.x, batch.y, batch.p)] == [[0], [3], [1], [0]]
    expected = torch.zeros(2, 18, 4, 4)
    expected[0, 8, 1, 3] = 1
    torch.testing.assert_close(grid, expected)


def test_the_time_origin_changes_nothing():
    layer, moved = disturbed_layer(), [moved_in_time(events, 1_700_000_000_000_000) for events in SAMPLES]
    assert torch.equal(layer(Batch.of(moved)), layer(Batch.of(SAMPLES)))


def test_events_keep_their_pixel_past_2_to_the_24_cells():
    corner = events_at([5], x=303, y=239, p=1, width=304, height=240)
    grid = EventSpikeTensor(Est())(Batch.of([corner] * 14))
    assert (grid[13] > 0.5).nonzero().tolist() == [[17, 239, 303]]


@pytest.mark.parametrize("size", [(304, 240), (1280, 720), (34, 34)])
def test_by_default_no_pixel_is_lost_on_the_way_to_the_backbone(size):
    image = torch.ones(1, 1, size[1], size[0], requires_grad=True)
    _to_square(image, ImageModel(backbone="resnet18", input_size=64)).sum().backward()
    assert (image.grad > 0).all()


def test_the_papers_crop_keeps_the_central_columns():
    columns = torch.arange(304.0).expand(1, 1, 240, 304)
    square = _to_square(columns, ImageModel(backbone="resnet18", input_size=240, fit="crop"))
    assert square[0, 0, 0].tolist() == list(range(32, 272))


def test_the_projection_starts_as_three_means():
    weights = _mean_of_three_groups(18).weight.detach()[:, :, 0, 0]
    np.testing.assert_allclose(weights, np.kron(np.eye(3), np.full(6, 1 / 6)), atol=1e-7)
