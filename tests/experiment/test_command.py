import html.parser
import os
import shutil
import subprocess
import sys

import pytest

from neuroev.cli import main
from neuroev.experiment import Experiment
from tests.tiny import tiny_experiment

NAMES = ["<script>alert(1)</script>", "=1+1 $x_1$ 车"]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    kinds = {"linear": "tests.tiny:LinearNet", "rule": "tests.tiny:share_in_each_half"}
    for name, kind in kinds.items():
        experiment = tiny_experiment({"name": name, "model.kind": kind, "data.names": NAMES, "evaluate.suite": "paper"})
        (folder / f"{name}.toml").write_text(experiment.to_toml(), encoding="utf-8")
    words = ["experiment", *(str(folder / f"{name}.toml") for name in kinds), "--out", str(folder / "out"), "seed=2"]
    assert main(words) == 0
    return words, folder / "out"


def test_each_experiment_gets_a_folder_and_a_rerun_only_rebuilds_the_report(two_runs, capsys):
    words, out = two_runs
    assert {path.name for path in out.iterdir()} == {"linear,seed=2", "rule,seed=2", "report.html"}
    (out / "report.html").unlink()
    assert main(words) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines()[-1] == f"Report: {out / 'report.html'}"
    assert "100.0%" in printed.out
    assert "epoch" not in printed.err
    assert (out / "report.html").exists()


def test_the_report_is_self_contained_and_names_stay_text(two_runs):
    _, out = two_runs
    page = Page((out / "report.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    assert all(name in page.text for name in NAMES)
    assert ",'=1+1" in (out / "rule,seed=2/predictions.csv").read_text(encoding="utf-8")


def in_browser(page, profile):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--enable-logging=stderr", f"--user-data-dir={profile}", "--window-size=1280,800", "--dump-dom"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    return subprocess.run(["chromium", *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True)


def test_a_browser_opens_the_report_without_complaint(two_runs, tmp_path):
    shown = in_browser(two_runs[1] / "report.html", tmp_path)
    # The page's content policy turns any request or script into a console message.
    assert "CONSOLE" not in shown.stderr
    assert NAMES[0] in Page(shown.stdout).text


def test_the_summary_of_pooled_seeds_fits_a_desktop(two_runs, tmp_path):
    page = (two_runs[1] / "report.html").read_text(encoding="utf-8")
    pooled = "97.0% ± 1.2"
    cells = ["resnet34-robust (3 seeds)", "validation", "10000", pooled, "95.1-98.3%", pooled, pooled, "0.999", "85.0%"]
    row = "".join(f"<td>{cell}</td>" for cell in [*cells, "21.0% (readout_overload 350000)"])
    measure = "t = document.querySelector('.scroll'); document.title = `hidden ${t.scrollWidth - t.clientWidth} px`"
    page = page.replace("</table>", f"<tr>{row}</tr></table>", 1).replace("</body>", f"<script>{measure}</script>")
    # The page's own policy would block the measuring.
    (tmp_path / "wide.html").write_text(page.replace("Content-Security-Policy", "none"), encoding="utf-8")
    assert "<title>hidden 0 px</title>" in in_browser(tmp_path / "wide.html", tmp_path / "profile").stdout


def test_a_fault_in_a_later_experiment_comes_before_any_training(tmp_path, capsys):
    assert main(["experiment", "example", "nmnist-resnet34", "--out", str(tmp_path)]) == 2
    assert "data.root is not set" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_print_config_gives_a_file_to_start_from(tmp_path, capsys):
    assert main(["experiment", "nmnist-vit", "train.epochs=2", "--print-config"]) == 0
    (tmp_path / "mine.toml").write_text(capsys.readouterr().out)
    assert Experiment.load(tmp_path / "mine.toml") == Experiment.load("nmnist-vit", {"train.epochs": 2})


def test_bad_input_is_one_message_and_exit_code_2():
    done = subprocess.run([sys.executable, "-m", "neuroev.experiment", "exampel"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "Did you mean 'example'?" in done.stderr


def test_a_report_of_an_unfinished_run_says_so(tmp_path, capsys):
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "report.html")]) == 2
    assert "holds no finished run" in capsys.readouterr().err


def test_the_report_opens_with_the_answer(two_runs):
    text = Page((two_runs[1] / "report.html").read_text(encoding="utf-8")).text
    assert text.index("rule scores highest over 20 noisy conditions of the test split") < text.index("95% interval")
