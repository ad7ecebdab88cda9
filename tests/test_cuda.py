"""Every model, from training to prediction, on a CUDA device."""

import copy
import csv
from dataclasses import replace

import pytest
import torch

from neuroev.experiment import run
from neuroev.models import Model
from neuroev.training.hardware import Hardware
from neuroev.training.objective import Objective
from neuroev.training.optimizers import make_optimizer
from neuroev.training.settings import Train
from tests.devices import needs_cuda
from tests.models.test_every_model import LABELS, SAMPLES, SMALLEST, TASK
from tests.tiny import tiny_experiment
from tests.training.test_on_device import BUSY, in_training

pytestmark = needs_cuda
ON_CUDA = {"train.device": "cuda", "train.workers": 2}


@pytest.mark.parametrize("kind", SMALLEST)
def test_a_network_gives_the_cpus_logits_and_gradients(kind, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    model = Model.from_table({"kind": kind, **SMALLEST[kind]})
    original, inputs = model.build(TASK), [representation.collate(SAMPLES) for representation in model.inputs()]

    def answer(device):
        hardware = Hardware(torch.device(device), torch.float32, workers=0)
        network = hardware.place(copy.deepcopy(original))
        for module in network.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        logits = hardware.logits(network, inputs)
        torch.nn.functional.cross_entropy(logits, LABELS.to(device)).backward()
        return logits.cpu(), torch.cat([weight.grad.flatten() for weight in network.parameters()]).cpu()

    for found, expected in zip(answer("cuda"), answer("cpu"), strict=True):
        assert (found - expected).norm() <= 1e-2 * expected.norm()


@pytest.mark.parametrize("kind", SMALLEST)
def test_a_run_learns_and_is_scored_in_noise(kind, tmp_path):
    settings = {"model": {"kind": kind, **SMALLEST[kind]}, "evaluate.suite": "paper"}
    # Tiny spiking nets start almost silent.
    settings |= {"train.epochs": 4, "train.min_steps_per_epoch": 40, "train.learning_rate": 5e-3}
    result = run(tiny_experiment(ON_CUDA | settings), tmp_path)
    assert result["test"]["accuracy"] == 1
    assert result["cost"]["macs"] > 0
    with (tmp_path / "robustness.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 21


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_an_interrupted_run_carries_on(precision, tmp_path):
    experiment, epochs = tiny_experiment(ON_CUDA | {"train.precision": precision, "train.noise": "robust"}), []

    def interrupt(metrics):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(experiment, tmp_path, on_epoch=interrupt)
    result = run(experiment, tmp_path, on_epoch=lambda metrics: epochs.append(metrics["epoch"]))
    assert epochs == [2, 3]
    assert result["test"]["accuracy"] == 1


def test_a_noisy_training_step_never_waits_for_the_device():
    model, train = Model.from_table({"kind": "resnet34", **SMALLEST["resnet34"]}), Train(device="cuda", workers=1)
    hardware = Hardware.choose(train)
    network = hardware.place(model.build(TASK._replace(size=BUSY.fit.size)))
    optimizer, objective = make_optimizer(network, train), Objective(train, LABELS.numpy(), 2, hardware.device)
    batches = hardware.prefetch(in_training(replace(BUSY, on_device=True)))
    torch.cuda.set_sync_debug_mode("error")
    try:
        for (inputs,), targets in batches:
            objective(network, hardware.logits(network, inputs), targets).backward()
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
