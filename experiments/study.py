"""The robustness study: four models, trained clean and robust on 1,000 N-MNIST recordings, under both suites.

Every effect is scored on 100 test recordings, and those that need no exact times on 2,000 as well.
Running it again resumes it.
"""

import argparse
import shutil
from itertools import chain, product
from pathlib import Path

import numpy as np

from neuroev import InputError
from neuroev.data.suite import Suite
from neuroev.experiment import Experiment
from neuroev.experiment.folder import SCORES, RunFolder
from neuroev.experiment.runner import run_with_progress
from neuroev.report import export_report, results_table, write_report
from neuroev.training.uncertainty import paired_p_value

MODELS = ("resnet34", "vit", "efvpp", "snn")
NOISES = ("none", "robust")
UNTIMED = Path(__file__).with_name("untimed.toml")
TRAINING_SAMPLES, FEW_TESTS, MANY_TESTS = 1000, 100, 2000
# The recipe on which the physical suite's levels were set.
RECIPES = {"resnet34": {"train.epochs": 8, "train.label_smoothing": 0}}


def copy_first(count: int, source: Path, target: Path) -> None:
    """N-MNIST's files are numbered across the digits' folders."""
    paths = sorted(source.glob("*/*.bin"), key=lambda path: path.name)[:count]
    if not paths:
        raise InputError(f"{source} holds no <digit>/*.bin. Give the folder that holds N-MNIST's Train and Test.")
    for path in paths:
        copy = target / path.relative_to(source)
        if not copy.exists() or copy.stat().st_size != path.stat().st_size:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def experiment_of(out: Path, model: str, noise: str) -> Experiment:
    name = f"{model}-{'clean' if noise == 'none' else noise}"
    settings = {"name": name, "data.root": out / "few/data", "train.noise": noise, "evaluate.suite": "all"}
    return Experiment.load(f"nmnist-{model}", settings | RECIPES.get(model, {}))


def train_and_score(out: Path, model: str, noise: str, seed: int) -> Path:
    experiment = experiment_of(out, model, noise).replace({"seed": seed})
    run_with_progress(experiment, folder := out / f"few/{experiment.name}-{seed}")
    return folder


def score_on_many(out: Path, model: str, noise: str) -> Path:
    experiment = experiment_of(out, model, noise)
    trained = {"model.weights": out / f"few/{experiment.name}-0", "train.epochs": 0, "train.batch_size": 100}
    experiment = experiment.replace(trained | {"data.root": out / "many/data", "evaluate.suite": str(UNTIMED)})
    run_with_progress(experiment, folder := out / f"many/{experiment.name}")
    return folder


def score_on_validation(trained: Path) -> Path:
    settings = {"model.weights": trained, "train.epochs": 0, "evaluate.split": "validation"}
    folder = trained.parents[1] / "validation" / trained.name
    run_with_progress(Experiment.load(trained / "config.toml", settings), folder)
    return folder


def hits(folders: list[Path]) -> np.ndarray:
    """The share of the runs that answer rightly, by condition and sample. The clean condition is the first."""
    return np.mean([RunFolder(folder).read_arrays(SCORES, "hits")["hits"] for folder in folders], axis=0)


def print_gain(model: str, validation: list[Path], clean: list[Path], robust: list[Path]) -> None:
    """Test error in the quarter of conditions that hurt the clean-trained model most on validation data."""
    noisy_accuracy = hits(validation)[1:].mean(axis=1)
    worst = 1 + noisy_accuracy.argsort(kind="stable")[: len(noisy_accuracy) // 4]
    exposure = np.array([row["in_training"] for row in RunFolder(robust[0]).result()["robustness"]])[worst]
    parts = {"all": worst} | {name: worst[exposure == name] for name in np.unique(exposure)}
    clean_errors, robust_errors = 1 - hits(clean), 1 - hits(robust)
    for name, chosen in parts.items():
        before, after = clean_errors[chosen].mean(), robust_errors[chosen].mean()
        print(f"{model}, {len(chosen)} hardest conditions ({name}): error {before:.1%}, robust {after:.1%}")


def print_gentleness(vit: Path, resnet: Path) -> None:
    """The points that each model loses to noise, with a paired test on the difference."""
    names = np.array([row["corruption"] for row in RunFolder(vit).result()["robustness"]])
    in_paper = np.isin(names, list(Suite.load("paper").corruptions))
    both = hits([vit]), hits([resnet])
    for suite, chosen in ("paper", in_paper), ("physical", ~in_paper & (names != "clean")):
        by_vit, by_resnet = (each[0] - each[chosen].mean(axis=0) for each in both)
        p_value = paired_p_value(by_vit - by_resnet, np.arange(len(by_vit)))
        losses = f"{vit.name} loses {by_vit.mean():.1%}, {resnet.name} {by_resnet.mean():.1%}"
        print(f"{len(by_vit)} samples, {chosen.sum()} conditions of `{suite}`: {losses}, p = {p_value:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="N-MNIST, with its Train and Test folders")
    parser.add_argument("--many-from", type=Path, metavar="ROOT", help="another N-MNIST folder for the 2,000")
    parser.add_argument("--models", nargs="+", default=MODELS, help="each names a preset nmnist-MODEL")
    parser.add_argument("--seeds", type=int, default=1, help="training seeds; only the first meets the 2,000")
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1.")
    try:
        run_study(arguments)
    except InputError as error:
        parser.exit(2, f"{error}\n")


def run_study(arguments: argparse.Namespace) -> None:
    out = arguments.out
    for name, source, tests in ("few", arguments.root, FEW_TESTS), ("many", arguments.many_from, MANY_TESTS):
        copy_first(TRAINING_SAMPLES, arguments.root / "Train", out / name / "data/Train")
        copy_first(tests, (source or arguments.root) / "Test", out / name / "data/Test")

    models: list[tuple[str, str]] = list(product(arguments.models, NOISES))
    few = {model: [train_and_score(out, *model, seed) for seed in range(arguments.seeds)] for model in models}
    many = {model: [score_on_many(out, *model)] for model in models}
    for model in arguments.models:
        clean = few[model, "none"]
        print_gain(model, list(map(score_on_validation, clean)), clean, few[model, "robust"])
    for name, runs in ("few", few), ("many", many):
        for vit, resnet in product(runs.get(("vit", "none"), ()), runs.get(("resnet34", "none"), ())):
            print_gentleness(vit, resnet)
        folders = list(chain.from_iterable(runs.values()))
        write_report(folders, out / f"{name}/report.html")
        export_report(folders, out / f"{name}/export")
        print(f"\n{results_table(folders)}\n\nReport: {out / name / 'report.html'}")


if __name__ == "__main__":
    main()
