"""The x264 program, as the yardstick."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from . import Failure, programs, quality
from .clips import Clip
from .driver import on_cores
from .quality import Point


def encode(options: list[str], clip: Clip, output: Path, cores: int = 0) -> float:
    """Gives the frames a second that x264 reports."""
    log = programs.run([*on_cores(cores), "x264", "--no-progress", *options, "-o", output, clip.path])
    if not (speed := re.search(r"encoded \d+ frames, (\S+) fps", log)):
        raise Failure(f"x264 reports no speed: {log[-200:]}")
    return float(speed[1])


class Reference:
    """x264's rate-distortion points: from a CSV file where it has them, else measured on one thread."""

    def __init__(self, path: Path | None, temporary: Callable[[str], Path]) -> None:
        self._temporary = temporary
        self._points: dict[tuple[str, str], Point] = {}
        for row in csv.DictReader(path.read_text().splitlines() if path else []):
            vmaf = {name: float(row[name]) for name in ("vmaf_neg", "vmaf_neg_worst") if row.get(name)}
            point = Point(int(row["bytes"]), float(row["psnr"]), float(row["ssim_db"]), **vmaf)
            self._points[row["clip"], f"{row['options']} {row['point']}"] = point

    def point(self, options: list[str], clip: Clip, vmaf: bool = False) -> Point:
        key = (clip.name, " ".join(options))
        if key not in self._points or (vmaf and self._points[key].vmaf_neg is None):
            stream = self._temporary(".264")
            encode(["--threads", "1", *options], clip, stream)
            point = quality.measure(stream, clip)
            self._points[key] = quality.with_vmaf(point, stream, clip) if vmaf else point
            stream.unlink()
        return self._points[key]
