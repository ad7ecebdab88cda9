"""Run every benchmark, or those named, each in a process of its own. The output is Markdown."""

import argparse
import subprocess
import sys

NAMES = ("representations", "stages", "interfaces", "threads", "emulation", "camera", "realism", "files", "scaling")
NAMES += ("pipeline", "efvpp", "spiking", "gpu", "sweep")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    for name in parser.parse_args().names or NAMES:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
