"""Train and evaluate models under sensor noise, and write a report.

  neuroev experiment                        the built-in example: no download, no GPU
  neuroev experiment nmnist-resnet34 nmnist-vit data.root=data/nmnist train.epochs=5
  neuroev experiment nmnist-resnet34 --print-config > mine.toml

`python -m neuroev.experiment` is the same command. Running it again resumes what was cut short.
"""

import argparse
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuroev.cli.arguments import parse_overrides
from neuroev.errors import InputError
from neuroev.files import expanded, is_file, presets, read_toml

DEFAULT_EXPERIMENT = "example"
LONGEST_FOLDER_NAME = 80
MOST_SEEDS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="EXPERIMENT|KEY=VALUE", help="presets, TOML files and overrides")
    parser.add_argument(
        "--out", type=expanded, default=Path("runs"), help="where runs and report.html go (default: runs)"
    )
    parser.add_argument(
        "--seeds", type=int, default=1, metavar="N", help="run each with N seeds, and report the spread"
    )
    parser.add_argument("--print-config", action="store_true", help="print the resolved settings as TOML, and stop")
    parser.epilog = "presets:\n" + "\n".join(
        f"  {name:<24}{read_toml(path).get('description', '')}" for name, path in presets("experiments").items()
    )


def run(arguments: argparse.Namespace) -> None:
    import neuroev.experiment
    from neuroev.experiment.folder import RunFolder
    from neuroev.experiment.runner import run_with_progress
    from neuroev.report import results_table, write_report

    sources = [word for word in arguments.words if "=" not in word or is_file(word)]
    overrides = parse_overrides(word for word in arguments.words if word not in sources)
    experiments = [neuroev.experiment.Experiment.load(source, overrides) for source in sources or [DEFAULT_EXPERIMENT]]
    if arguments.print_config:
        if len(experiments) > 1:
            raise InputError("--print-config prints one experiment. Name only one.")
        print(experiments[0].to_toml(), end="")
        return

    if not 1 <= arguments.seeds <= MOST_SEEDS:
        raise InputError(f"--seeds must be from 1 to {MOST_SEEDS}, not {arguments.seeds}.")
    # The first seed keeps its folder, so that asking for more repeats nothing.
    repeats = [(each, {"seed": each.seed + n} if n else {}) for each in experiments for n in range(arguments.seeds)]
    experiments = [each.replace(seed) for each, seed in repeats]
    folders = [RunFolder(arguments.out / folder_name(each.name, overrides | seed)) for each, seed in repeats]
    if len({str(folder.path).casefold() for folder in folders}) < len(folders):
        raise InputError("Two of these experiments have the same name. Give each its own `name`.")
    # A fault in a later experiment must not wait for the earlier ones to train.
    for experiment, folder in list(zip(experiments, folders, strict=True))[arguments.seeds :: arguments.seeds]:
        neuroev.experiment.check(experiment, folder.path)
    for experiment, folder in zip(experiments, folders, strict=True):
        run_with_progress(experiment, folder.path)

    paths, report = [folder.path for folder in folders], arguments.out / "report.html"
    write_report(paths, report)
    print(f"\n{results_table(paths)}\n\nReport: {report.absolute()}")


def folder_name(name: str, overrides: Mapping[str, Any]) -> str:
    """A safe name that shows the overrides. Where it cannot show them whole, a hash keeps it distinct."""
    words = [name, *(f"{key}={overrides[key]}" for key in sorted(overrides) if key != "name")]
    safe = ",".join(re.sub(r"[^\w.=+-]+", "-", word, flags=re.ASCII) for word in words).lstrip(".-")
    if safe == ",".join(words) and len(safe) <= LONGEST_FOLDER_NAME:
        return safe
    return f"{safe[:LONGEST_FOLDER_NAME]}_{hashlib.sha256(ascii(words).encode()).hexdigest()[:6]}"
