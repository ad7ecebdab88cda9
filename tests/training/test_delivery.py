import time

import pytest
import torch

from neuroev.batch import Batch
from neuroev.training.delivery import delivered
from tests.devices import DEVICES
from tests.samples import random_events


class Items:
    """Of every size and of several types, so that buffers are both outgrown and used again."""

    def __len__(self):
        return 24

    def __getitem__(self, index):
        batch = Batch.of([random_events(index % 7 * 300, seed=index)])
        return batch, [torch.tensor(index), torch.full((index, 3), index / 7).T], "kept as it is"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("workers", [0, 1, 2])
def test_items_arrive_in_order_and_stay_whole(workers, device):
    arrived = []
    for item in delivered(Items(), torch.device(device), workers):
        # Lets the workers get as far ahead as they can.
        time.sleep(0.01)
        arrived.append(item)
    assert len(arrived) == len(Items())
    for index, (batch, tensors, text) in enumerate(arrived):
        expected_batch, expected_tensors, expected_text = Items()[index]
        assert (batch.t.device.type, text) == (device, expected_text)
        torch.testing.assert_close(
            (vars(batch), tensors), (vars(expected_batch), expected_tensors), rtol=0, atol=0, check_device=False
        )
