"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from tqdm import tqdm

from neuroev.data.dataset import Fold
from neuroev.data.pipeline import Pipeline
from neuroev.data.suite import CLEAN_CONDITION
from neuroev.models.model import Task
from neuroev.models.weights import WEIGHTS_FILE, Met, load_weights, save_weights
from neuroev.sensors.draws import derive_key
from neuroev.training.batches import TrainingBatches, labels_of
from neuroev.training.checkpoint import CHECKPOINT_FILE, EpochMetrics, Stateful, restore_checkpoint, save_checkpoint
from neuroev.training.evaluation import Diverged, log_probabilities
from neuroev.training.hardware import Hardware
from neuroev.training.metrics import headline
from neuroev.training.objective import Objective
from neuroev.training.optimizers import learning_rate, make_optimizer
from neuroev.training.settings import Train

# Reading the loss waits for the GPU, so it is not done at every step.
STEPS_PER_LOSS_CHECK = 10
LEAST_SETTLING_BATCHES = 8


def best_epoch(history: list[EpochMetrics]) -> int:
    """The epoch, from 1, with the lowest validation loss."""
    return int(min(history, key=lambda metrics: metrics["validation_loss"])["epoch"])


@dataclass
class Trainer:
    """Trains one network on one fold.

    Everything random in an epoch follows from the seed and the epoch's number, so a checkpoint holds no random
    state, and on a CPU a resumed run ends with the same weights as an unbroken one.
    """

    network: nn.Module
    task: Task
    fold: Fold
    pipeline: Pipeline
    train: Train
    hardware: Hardware
    seed: int
    # Stored with the weights.
    met: Met

    def __post_init__(self) -> None:
        self.optimizer = make_optimizer(self.network, self.train)
        self.scaler = torch.amp.GradScaler(self.hardware.device.type, enabled=self.hardware.dtype == torch.float16)
        self.objective = Objective(self.train, labels_of(self.fold.train), len(self.task.classes), self.hardware.device)

    def fit(self, folder: Path, on_epoch: Callable[[list[EpochMetrics]], None]) -> list[EpochMetrics]:
        """Train or resume in `folder`, and leave the network with its best epoch's weights."""
        parts: dict[str, Stateful] = {"network": self.network, "optimizer": self.optimizer, "scaler": self.scaler}
        history = restore_checkpoint(folder / CHECKPOINT_FILE, parts)
        # The kill may have come between the checkpoint and the weights.
        self._keep_if_best(history, folder)
        while len(history) < self.train.epochs and not self._out_of_patience(history):
            history.append(self._run_epoch(len(history) + 1))
            save_checkpoint(folder / CHECKPOINT_FILE, parts, history)
            self._keep_if_best(history, folder)
            on_epoch(history)
        load_weights(self.network, self.task, folder)
        return history

    def _keep_if_best(self, history: list[EpochMetrics], folder: Path) -> None:
        if history and best_epoch(history) == len(history):
            save_weights(self.network, self.task, folder / WEIGHTS_FILE, self.met)

    def _out_of_patience(self, history: list[EpochMetrics]) -> bool:
        return bool(history and self.train.patience) and len(history) - best_epoch(history) >= self.train.patience

    def _run_epoch(self, epoch: int) -> EpochMetrics:
        started_s = time.monotonic()
        seed = derive_key(self.seed, "epoch", epoch)
        with self.hardware.seeded(seed):
            metrics = {"epoch": epoch, **self._learn(epoch, seed), **self._validate()}
        if not math.isfinite(metrics["validation_loss"]):
            raise Diverged(f"The validation loss of epoch {epoch}")
        return {**metrics, "seconds": time.monotonic() - started_s}

    def _learn(self, epoch: int, seed: int) -> EpochMetrics:
        self.network.train()
        batches = TrainingBatches(self.fold.train, len(self.task.classes), self.pipeline, self.train, seed)
        loss_sum, hits = (torch.zeros((), device=self.hardware.device) for _ in range(2))
        seen, rate = 0, 0.0
        title = f"epoch {epoch}/{self.train.epochs}"
        progress = tqdm(self.hardware.prefetch(batches), title, len(batches), unit="batch", leave=False, disable=None)
        for step, ((inputs,), targets) in enumerate(progress):
            rate = learning_rate(self.train, (epoch - 1) * len(batches) + step, len(batches))
            logits = self.hardware.logits(self.network, inputs)
            loss = self.objective(self.network, logits, targets)
            self._descend(loss, rate)

            seen += len(targets)
            loss_sum += loss.detach() * len(targets)
            hits += (logits.argmax(dim=1) == targets.argmax(dim=1)).sum()
            if step % STEPS_PER_LOSS_CHECK == 0 or step == len(batches) - 1:
                if not loss_sum.isfinite():
                    raise Diverged(f"The training loss in epoch {epoch}")
                progress.set_postfix_str(f"loss {loss_sum.item() / seen:.3f}", refresh=False)
        # A network may report figures of its own, gathered over the epoch.
        statistics: EpochMetrics = getattr(self.network, "take_statistics", dict)()
        self._settle_batch_norm(batches)
        metrics = {"train_loss": loss_sum.item() / seen, "train_accuracy": hits.item() / seen, "learning_rate": rate}
        return metrics | statistics

    def _settle_batch_norm(self, batches: TrainingBatches) -> None:
        """Measure the running statistics with the weights as they are now.

        Averaged during training, they trail the weights, which after a short epoch can leave a good model at chance.
        """
        norms = [module for module in self.network.modules() if isinstance(module, _BatchNorm) and module.training]
        if not norms:
            return
        momenta = [norm.momentum for norm in norms]
        self.network.eval()
        with torch.no_grad(), self.hardware.autocast():
            count = max(LEAST_SETTLING_BATCHES, len(batches) // 50)
            for done, ((inputs,), _) in enumerate(islice(self.hardware.prefetch(batches), count)):
                for norm in norms:
                    norm.train().momentum = 1 / (done + 1)
                self.hardware.logits(self.network, inputs)
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum

    def _descend(self, loss: torch.Tensor, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def _validate(self) -> EpochMetrics:
        samples = self.fold.validation
        (scores,) = log_probabilities(
            self.network, samples, self.pipeline, [CLEAN_CONDITION], self.hardware, self.train.batch_size
        )
        return {f"validation_{name}": value for name, value in headline(labels_of(samples), scores).items()}
