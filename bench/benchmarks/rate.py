"""How well the bitrate modes keep their rate and their buffer, judged by packet sizes and times alone."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from . import quality
from .clips import Clip
from .compression import PSNR, compare, usual_kbps
from .config import BUFFER_MS, Config
from .harness import Harness
from .live import LIVE
from .report import Row

FILLER = re.compile(b"\0\0\1\x0c")
# How long a new bitrate may take to hold.
GRACE_SECONDS = 0.5


@dataclass(frozen=True)
class Case:
    name: str
    mode: str
    claimed_fps_factor: int = 1
    one_frame_buffer: bool = False
    halved: bool = False
    at_every_rate: bool = False


CASES = (
    Case("cbr", "cbr", at_every_rate=True),
    Case("vbr", "vbr", at_every_rate=True),
    Case("cbr, one frame", "cbr", one_frame_buffer=True, at_every_rate=True),
    Case("vbr, one frame", "vbr", one_frame_buffer=True),
    Case("cbr, wrong fps", "cbr", claimed_fps_factor=2),
    Case("vbr, wrong fps", "vbr", claimed_fps_factor=2),
    Case("cbr, fps 0/1", "cbr", claimed_fps_factor=0),
    Case("vbr, fps 0/1", "vbr", claimed_fps_factor=0),
    Case("cbr, halved", "cbr", halved=True),
)


def count_underflows(times: Sequence[float], bits: Sequence[int], rate: float, buffer_seconds: float) -> int:
    """Packets that a decoder's buffer, which starts full and fills at `rate`, does not hold in time."""
    size = fullness = rate * buffer_seconds
    underflows = 0
    for before, time, packet in zip([times[0], *times], times, bits, strict=False):
        fullness = min(size, fullness + rate * (time - before)) - packet
        underflows += fullness < 0
        fullness = max(fullness, 0)
    return underflows


def play(bench: Harness, config: Config, case: Case, clip: Clip, quantizer: int) -> Row:
    kbps = usual_kbps(bench, clip, quantizer)
    frames = round(bench.arguments.seconds * clip.fps)
    buffer_ms = math.ceil(1000 / clip.fps) if case.one_frame_buffer else BUFFER_MS
    settings = {"rc-mode": case.mode, "vbv-buf-capacity": str(buffer_ms)}
    options: Row = {"frames": frames}
    if case.claimed_fps_factor != 1:
        options["claimed_fps"] = round(clip.fps * case.claimed_fps_factor)
    if case.halved:
        options |= {"change_frame": frames // 2, "change_property": "bitrate", "change_value": kbps // 2}

    stream = bench.temporary(".264")
    run = bench.encode(config.with_settings(settings), kbps, clip, stream, **options)
    if bench.arguments.decode:
        quality.require_frames(stream, frames)
    filler = len(FILLER.findall(stream.read_bytes()))
    stream.unlink()

    times = [dts / 1e9 for dts in run.output_dts]
    bits = [size * 8 for size in run.output_bytes]
    if case.halved:  # Judged from the end of the grace on, as a stream at the new rate.
        first = frames // 2 + math.ceil(GRACE_SECONDS * clip.fps)
        times, bits, kbps = times[first:], bits[first:], kbps // 2
    return {
        "kbps": kbps,
        "percent": float(np.mean(bits) * float(clip.fps) / kbps / 10),
        "underflows": count_underflows(times, bits, kbps * 1000, buffer_ms / 1000),
        "filler": filler,
    }


def rate(bench: Harness) -> None:
    """The share of the asked rate that cbr and vbr use, underflows and filler, on clips played to and fro."""
    for given in bench.configs:
        config = given.with_defaults(LIVE | PSNR)
        for case in CASES:
            quantizers = (22, 27, 32) if case.at_every_rate or bench.arguments.all else (27,)
            keys = list(product([config], [case], bench.quality_clips, quantizers))
            plays = bench.each("rate", lambda key: play(bench, *key), keys)
            results: list[Row] = [
                {"clip": key[2].name, "crf": key[3]} | result for key, result in plays.items()
            ]
            if not results:
                continue
            low, high = (pick(results, key=lambda result: result["percent"]) for pick in (min, max))
            row = {
                "config": config.name,
                "case": case.name,
                "runs": len(results),
                "least_percent": low["percent"],
                "most_percent": high["percent"],
                "underflows": sum(result["underflows"] for result in results),
                "filler": sum(result["filler"] for result in results),
                "least_on": f"{low['clip']} {low['crf']}",
                "most_on": f"{high['clip']} {high['crf']}",
            }
            bench.report.add("rate", row, results=results)
        compare(bench, Config(f"{config.name},cbr", config.settings | {"rc-mode": "cbr"}))
