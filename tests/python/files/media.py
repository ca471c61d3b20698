"""Makes inputs with the system's FFmpeg, and asks it what a file shows."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

PICTURE = "-f lavfi -i testsrc2=size=96x64:rate=25:duration=1"
TONE = "-f lavfi -i sine=duration=1"
# Hard to code, so that the output grows fast.
NOISE = "-f lavfi -i color=gray:size=160x96:rate=25,noise=alls=80:allf=t"
FAST = ["--set", "speed-preset=ultrafast"]
COMMAND = [sys.executable, "-m", "cudah264.files.command"]


def ffmpeg(arguments: str, *more: str | Path) -> bytes:
    command = ["ffmpeg", "-nostdin", "-v", "error", "-xerror", *shlex.split(arguments), *more]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def probe(path: str | Path, *arguments: str) -> Any:
    command = ["ffprobe", "-v", "error", "-of", "json", *arguments, path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def tracks(path: str | Path) -> Any:
    return probe(path, "-show_streams", "-count_frames")["streams"]


def frame_times(path: str) -> list[float]:
    frames = probe(path, "-select_streams", "v", "-show_frames")["frames"]
    return [float(frame["pts_time"]) for frame in frames]


def shown(path: str | Path, width: int = 96, height: int = 64) -> npt.NDArray[np.float64]:
    """The frames in RGB as a player shows them, so turned upright."""
    raw = ffmpeg(
        "-i", path, "-map", "0:v:0", "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"
    )
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3).astype(float)


def assert_looks_the_same(output: str, source: str, width: int = 96, height: int = 64) -> None:
    ours = shown(output, width + width % 2, height + height % 2)[:, :height, :width]
    theirs = shown(source, width, height)
    assert ours.shape == theirs.shape
    luma_error = (ours - theirs) @ (0.299, 0.587, 0.114)
    assert np.abs(luma_error).mean(axis=(1, 2)).max() < 6
    assert np.abs((ours - theirs).mean(axis=(1, 2))).max() < 4, "a colour is off"


def click(seconds: float, rate: int, duration: float = 1) -> str:
    return f"""-f lavfi -i "aevalsrc='0.9*between(t,{seconds},{seconds + 0.005})':d={duration}:s={rate}" """


def click_times(path: str) -> list[float]:
    """Seconds after the first frame."""
    fill = "aresample=8000:async=1:min_hard_comp=0.002:first_pts=0"
    sound = np.frombuffer(ffmpeg(f"-copyts -i {path} -vn -af {fill} -ac 1 -f f32le -"), "f4")
    loud = np.flatnonzero(sound > 0.3)
    return list(loud[np.diff(loud, prepend=-1000) > 400] / 8000 - frame_times(path)[0])


def transport_stream(arguments: str) -> bytes:
    return ffmpeg(f"{arguments} -c:v h264 -f mpegts -")
