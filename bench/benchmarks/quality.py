"""How close a stream is to its source, and how two rate-distortion curves compare."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
from scipy.interpolate import PchipInterpolator

from . import Failure, programs
from .clips import Clip

# A fixed frame rate lets FFmpeg's filters pair frames by index.
RAW_H264 = ["-r", "25", "-f", "h264", "-i"]


@dataclass(frozen=True)
class Point:
    bytes: int
    psnr: float
    ssim_db: float
    vmaf_neg: float | None = None
    vmaf_neg_worst: float | None = None  # The mean of the worst twentieth of the frames, which shows pumping.


def _decode(arguments: list[str | Path], frames: int) -> str:
    log = programs.run([*programs.FFMPEG, "-xerror", *arguments, "-f", "null", "-"])
    decoded = int(["0", *re.findall(r"frame= *(\d+)", log)][-1])
    if decoded != frames:
        raise Failure(f"{decoded} of {frames} frames decode")
    return log


def _piped_frames(stream: Path, container: str) -> list[str]:
    """The command that writes each frame once. FFmpeg would otherwise drop or repeat some to fit a rate."""
    output = ["-fps_mode", "passthrough", "-f", container, "-"]
    return [*programs.FFMPEG, "-v", "quiet", *RAW_H264, str(stream), *output]


def require_frames(stream: Path, frames: int) -> None:
    _decode([*RAW_H264, stream], frames)


def measure(stream: Path, source: Clip, frames: int = 0, ssim: bool = True) -> Point:
    """Decodes `stream`, which must have `frames` frames, against `source` repeated. Pairs frames by index."""
    by_index = "settb=1/25,setpts=N"
    graph = f"[0:v]{by_index}[decoded];[1:v]{by_index},"
    if ssim:
        graph += "split[a][b];[decoded][a]psnr=shortest=1[passed];[passed][b]ssim=shortest=1"
    else:
        graph += "null[a];[decoded][a]psnr=shortest=1"
    inputs: list[str | Path] = [*RAW_H264, stream, "-r", "25", "-stream_loop", "-1", "-i", source.path]
    log = _decode([*inputs, "-lavfi", graph], frames or source.frames)
    psnr = re.search(r"PSNR y:(\S+) u:(\S+) v:(\S+)", log)
    if not psnr:
        raise Failure("no frame decodes")
    # FFmpeg calls an exact plane's PSNR infinite.
    y, u, v = (min(float(value), 100) for value in psnr.groups())
    ssim_db = re.search(r"SSIM Y:\S+ \((\S+)\)", log)
    return Point(stream.stat().st_size, (6 * y + u + v) / 8, min(float(ssim_db[1]), 100) if ssim_db else 0)


def has_vmaf() -> bool:
    return shutil.which("vmaf") is not None


def with_vmaf(point: Point, stream: Path, source: Clip) -> Point:
    """Adds the scores of Netflix's program, from the model that gives no credit for sharpening."""
    log = stream.with_suffix(".json")
    decode = _piped_frames(stream, "yuv4mpegpipe")
    options: list[str | Path] = [
        "-m",
        "version=vmaf_v0.6.1neg",
        "--subsample",
        "3",
        "--quiet",
        "--json",
        "-o",
        log,
    ]
    with subprocess.Popen(decode, stdout=subprocess.PIPE) as ffmpeg:
        programs.run(["vmaf", "-r", source.path, "-d", "/dev/stdin", *options], stdin=ffmpeg.stdout)
    scores = sorted(frame["metrics"]["vmaf"] for frame in json.loads(log.read_text())["frames"])
    log.unlink()
    worst = scores[: max(1, round(len(scores) / 20))]
    return replace(point, vmaf_neg=float(np.mean(scores)), vmaf_neg_worst=float(np.mean(worst)))


def require_same_frames(decoded: IO[bytes], reconstruction: Path, clip: Clip, decoder: str) -> None:
    """Both are raw frames of the clip's size and length."""
    with reconstruction.open("rb") as expected:
        for index in range(clip.frames):
            frame = decoded.read(clip.frame_bytes)
            if len(frame) < clip.frame_bytes:
                raise Failure(f"{decoder} gives {index} of {clip.frames} frames")
            if frame != expected.read(clip.frame_bytes):
                raise Failure(f"{decoder} differs from the reconstruction in frame {index}")
    if decoded.read(1):
        raise Failure(f"{decoder} gives more than {clip.frames} frames")


def require_exact_decode(stream: Path, reconstruction: Path, clip: Clip) -> None:
    with subprocess.Popen(_piped_frames(stream, "rawvideo"), stdout=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdout
        require_same_frames(ffmpeg.stdout, reconstruction, clip, "FFmpeg")


Curve = Sequence[tuple[float, float]]


def _mean_gap(ours: Curve, theirs: Curve) -> float:
    """How far one curve lies above the other, in the mean over the range of x that both cover."""
    low = max(min(ours)[0], min(theirs)[0])
    high = min(max(ours)[0], max(theirs)[0])
    if low >= high:
        raise Failure("the curves have no range in common")

    def area(curve: Curve) -> float:
        x, y = np.array(sorted(dict(curve).items())).T
        return float(PchipInterpolator(x, y).integrate(low, high))

    return (area(ours) - area(theirs)) / (high - low)


def bd_rate(ours: Sequence[Point], theirs: Sequence[Point], metric: str = "psnr") -> float:
    """How many percent more bytes ours needs at equal quality."""
    a, b = ([(getattr(p, metric), np.log(p.bytes)) for p in points] for points in (ours, theirs))
    return float(np.expm1(_mean_gap(a, b)) * 100)


def bd_psnr(ours: Sequence[Point], theirs: Sequence[Point]) -> float:
    """How many decibels better ours is at equal size."""
    a, b = ([(np.log(p.bytes), p.psnr) for p in points] for points in (ours, theirs))
    return _mean_gap(a, b)
