"""Measures cudah264enc beside x264. Each command prints a table and writes JSON;
docs/internals/benchmarking.md has the method."""

import os
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import (
    Failure,
    beside_model,
    compression,
    config,
    crowds,
    equality,
    files,
    filter_quality,
    floors,
    frames_on_gpu,
    kernels,
    live,
    lossless,
    rate,
    speed,
    tensors,
)
from .harness import Harness

# Each option's help, and how it is read where its default does not say.
OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "all": ("run every case at all three rates", {}),
    "copies": ("streams that run side by side", {}),
    "cores": ("core counts to keep both encoders to; 0 is all", {"type": int, "nargs": "+"}),
    "count": ("streams", {}),
    "decode": ("also decode every stream", {}),
    "decoder": ("the decoding element", {}),
    "exact": ("also require that FFmpeg's decode equals the reconstruction", {}),
    "fps": ("the live source's pace", {}),
    "length": ("frames that cudah264enc is timed on", {}),
    "most": ("further trials, in search of the most streams that drop nothing", {}),
    "ncu": ("warps in a block at which to run Nsight Compute", {"type": int, "nargs": "*"}),
    "no_cpu": ("leave out the CPU backend, which takes most of the time", {}),
    "peer_loops": ("trips forward and back that x264 is timed on", {}),
    "point": ("the quantizer, or kbit/s in the bitrate modes", {}),
    "range": ("me-range", {}),
    "repeats": ("runs to take the best of", {}),
    "rounds": ("clips that each of those encodes, one after another", {}),
    "seconds": ("length of the stream", {}),
    "rgb": ("feed the clips as RGB", {}),
    "shapes": ("clips, as FRAMESxWIDTHxHEIGHT; `tensors` also takes +aac", {"type": str, "nargs": "+"}),
    "sides": ("sides of the square matrices that are multiplied", {"type": int, "nargs": "+"}),
    "trial": ("seconds of each further trial", {}),
    "warps": ("warps in a block to sweep", {"type": int, "nargs": "+"}),
}

# Each measurement's usual configurations, and its options with their defaults.
COMMANDS: dict[Callable[[Harness], None], tuple[str, dict[str, Any]]] = {
    compression.compression: ("veryfast medium", {"exact": False}),
    compression.searches: ("me=full me=fast me=adaptive", {"range": 128, "exact": False}),
    lossless.lossless: ("veryfast medium", {}),
    rate.rate: ("veryfast", {"seconds": 10.0, "all": False, "decode": False, "exact": False}),
    speed.speed: (
        "veryfast medium",
        {"point": 23, "length": 3000, "repeats": 3, "peer_loops": 1, "cores": [0]},
    ),
    speed.sizes: ("veryfast", {"point": 23, "length": 3000, "repeats": 3}),
    speed.stages: ("veryfast medium", {"point": 23, "length": 250}),
    crowds.together: ("veryfast medium", {"point": 23, "count": 8, "length": 1000, "repeats": 3}),
    crowds.short_clips: (
        "medium",
        {"point": 23, "count": 8, "rounds": 20, "repeats": 3, "rgb": False, "shapes": ["49x256x256"]},
    ),
    crowds.many_tensors: (
        "medium",
        {"point": 23, "count": 8, "rounds": 20, "repeats": 3, "shapes": ["49x256x256"]},
    ),
    crowds.memory: ("veryfast medium veryfast,zerolatency", {"point": 23, "length": 300}),
    floors.floors: ("veryfast,zerolatency medium", {"point": 23, "length": 33}),
    live.latency: ("veryfast", {"point": 23, "fps": 60, "seconds": 10.0}),
    live.streams: (
        "veryfast",
        {"point": 23, "fps": 30, "count": 64, "seconds": 60.0, "most": 0, "trial": 5.0},
    ),
    frames_on_gpu.filters: ("ultrafast,zerolatency", {"point": 23, "length": 30}),
    filter_quality.filter_quality: ("", {"length": 10}),
    filter_quality.deinterlacing: ("", {"length": 20}),
    frames_on_gpu.transcode: ("medium", {"point": 23, "length": 1000, "decoder": "nvh264dec"}),
    tensors.tensors: ("medium", {"point": 23, "repeats": 3, "shapes": ["81x1280x720", "124x1344x768+aac"]}),
    beside_model.beside_model: ("medium", {"point": 23, "repeats": 5, "sides": [2048, 8192]}),
    files.files: ("medium", {"point": 23, "length": 3000, "repeats": 3, "decoder": "nvh264dec"}),
    kernels.occupancy: ("medium", {"point": 23, "length": 40, "warps": [1, 2, 4, 8], "ncu": [4]}),
    kernels.transforms: ("", {}),
    equality.equality: ("medium", {"point": 27, "copies": 3, "no_cpu": False, "decoder": "nvh264dec"}),
}


def parse_config(text: str) -> config.Config:
    try:
        return config.Config.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(error) from None


def add_shared_options(parser: ArgumentParser) -> None:
    """Those that name a place also take their default from the environment, as BENCH_CLIPS does."""
    places = {
        "clips": ("a folder of Y4M clips", "clips"),
        "reference": ("a CSV file of x264's points; others are measured", None),
        "build": ("the build folder", Path(__file__).parents[2] / "build"),
        "output": ("the folder for results", "bench-results"),
    }
    for name, (text, default) in places.items():
        variable = f"BENCH_{name.upper()}"
        parser.add_argument(
            f"--{name}", type=Path, default=os.getenv(variable, default), help=f"{text} [{variable}]"
        )
    parser.add_argument("--only", type=lambda text: text.split(","), help="clips by name, with commas")
    parser.add_argument("--frames", type=int, default=0, help="use only each clip's first frames")
    parser.add_argument("--backend", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--timeout", type=float, default=60, help="seconds until a GPU job counts as hung")


def make_parser() -> ArgumentParser:
    parser = ArgumentParser("tools/bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for measure, (usual, defaults) in COMMANDS.items():
        command = commands.add_parser(
            measure.__name__,
            help=measure.__doc__,
            description=measure.__doc__,
            epilog=config.HELP,
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.set_defaults(measure=measure, configs=[])
        configs = [parse_config(text) for text in usual.split()]
        if usual:
            command.add_argument(
                "configs", nargs="*", type=parse_config, default=configs, metavar="CONFIG", help=f"({usual})"
            )
        for name, default in defaults.items():
            text, reading = OPTIONS[name]
            if default is False:
                command.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=text)
            else:
                reading = {"type": type(default), "default": default} | reading
                command.add_argument(f"--{name.replace('_', '-')}", help=f"{text} ({default})", **reading)
        add_shared_options(command)
    plot = commands.add_parser("plot", help="Draws the figures that saved results allow.")
    plot.add_argument("results", nargs="+", type=Path, help="JSON files of other commands")
    plot.add_argument("--output", type=Path, default="bench-results", help="the folder for the figures")
    return parser


def main() -> int:
    arguments = make_parser().parse_args()
    if arguments.command == "plot":
        from . import plots  # Matplotlib is slow to load, and nothing else needs it.

        plots.draw(arguments.results, arguments.output)
        return 0
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        bench = Harness(arguments, Path(scratch))
        try:
            with bench.attempt(arguments.command):
                arguments.measure(bench)
        finally:
            bench.drivers.close()
    print(f"\n{len(bench.report.failures)} failures. Results are in {bench.report.path}")
    return 1 if bench.report.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        sys.exit(f"tools/bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
