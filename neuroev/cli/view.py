"""Draw recordings side by side, as a picture (.png) or a clip (.gif or .mp4).

  neuroev view drive.raw --out drive.gif
  neuroev view before.h5 after.h5 --colour cause --out compared.mp4
  neuroev view atis.mat --part EM --colour exposure --out grey.png

A picture shows the whole stretch. A clip plays in real time if it would then last 2 to 10 seconds (an MP4 up to
10 minutes), and is otherwise slowed down or sped up to fit.
"""

import argparse
import math
from contextlib import ExitStack
from pathlib import Path

from neuroev.cli.reading import add_reading_arguments, reading_options, stream_recording, with_progress
from neuroev.errors import InputError
from neuroev.files import expanded, is_file, refuse_same_file

_LEAST_FRAMES = 50
_MOST_FRAMES = {".gif": 250, ".mp4": 15_000}
_REFUSED_FRAMES = {".gif": 5000, ".mp4": 10**6}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="recordings in any readable format")
    add("--out", metavar="FILE", help="a .png, .gif or .mp4 to write (default: the first file's name, as a .png here)")
    colours = ("polarity", "cause", "exposure")
    add("--colour", "--color", choices=colours, default="polarity", help="exposure decodes ATIS grey levels")
    add("--frame-ms", type=float, metavar="MS", help="how much of the recording each frame of a clip shows")
    add("--full-count", type=int, metavar="N", help="the events at which a pixel has full colour")
    add("--zoom", type=int, metavar="N", help="screen pixels for each sensor pixel (default: to fill 256)")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from neuroev.viewing import CLIP_FPS, check_suffix, write_view

    out = expanded(arguments.out or f"{Path(arguments.files[0]).stem}.png")
    if arguments.out is None and is_file(out):
        raise InputError(f"{out} exists already. Name the file to write, with --out.")
    for file in arguments.files:
        refuse_same_file(file, out)
    suffix = check_suffix(out)
    frame_us, full_count = (1, None) if suffix == ".png" else _plan_clip(arguments, suffix, 1_000_000 // CLIP_FPS)
    with ExitStack() as stack:
        streams = [stack.enter_context(stream_recording(file, arguments)) for file in arguments.files]
        panels = dict(zip(_titles(arguments.files), [with_progress(streams[0], "drawing"), *streams[1:]], strict=True))
        full_count = full_count if arguments.full_count is None else arguments.full_count
        count = write_view(out, panels, arguments.colour, frame_us, full_count, arguments.zoom)
    print(f"Wrote {out}" + ("" if suffix == ".png" else f": {count} frames of {frame_us / 1000:g} ms"))


def _plan_clip(arguments: argparse.Namespace, suffix: str, real_time_us: int) -> tuple[int, int]:
    """The time that each frame shows, and a count for full colour that suits the events in that time."""
    from neuroev.io import summarise

    summaries = [summarise(file, **reading_options(arguments)) for file in arguments.files]
    duration_us = max(1, *(summary.end_us - summary.start_us for summary in summaries))
    if arguments.frame_ms is None:
        frame_us = math.ceil(min(max(real_time_us, duration_us / _MOST_FRAMES[suffix]), duration_us / _LEAST_FRAMES))
    elif 0.001 <= arguments.frame_ms < math.inf:
        frame_us = round(arguments.frame_ms * 1000)
    else:
        raise InputError(f"--frame-ms must be at least 0.001, not {arguments.frame_ms}.")
    frames = math.ceil(duration_us / frame_us)
    if frames > _REFUSED_FRAMES[suffix]:
        raise InputError(
            f"That would be {frames:,} frames, and the limit for {suffix} is {_REFUSED_FRAMES[suffix]:,}. "
            "Raise --frame-ms, or take a shorter stretch with --start-s and --end-s."
        )
    per_pixel = max(summary.events / math.prod(summary.findings.size) for summary in summaries) / frames
    return frame_us, max(2, round(4 * per_pixel))


def _titles(files: list[str]) -> list[str]:
    names = [Path(file).name for file in files]
    return names if len(set(names)) == len(names) else [f"{number}: {file}" for number, file in enumerate(files, 1)]
