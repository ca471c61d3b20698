"""How good the scaler and the denoiser are, with no encoder behind them."""

import subprocess

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from . import Failure, programs
from .clips import Clip
from .harness import Harness

SMALL = (640, 360)
NOISE_SIGMA = 5
BLUR_SIGMAS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.5, 2.0)

Frames = NDArray[np.uint8]  # Raw I420, a frame a row.


def _through(command: list[str], frames: Frames) -> Frames:
    done = subprocess.run(command, input=frames.tobytes(), capture_output=True, check=False)
    if done.returncode != 0:
        raise Failure(done.stderr.decode(errors="replace").strip())
    return np.frombuffer(done.stdout, np.uint8).reshape(len(frames), -1)


def _luma(frames: Frames, size: tuple[int, int]) -> NDArray[np.float32]:
    return frames[:, : size[0] * size[1]].reshape(-1, size[1], size[0]).astype(np.float32)


def _psnr(a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    return float(10 * np.log10(255**2 / max(np.mean((a - b) ** 2, dtype=np.float64), 1e-6)))


def _measure(bench: Harness, clip: Clip) -> dict[str, object]:
    size = (clip.width, clip.height)
    start = max(0, clip.frames - bench.arguments.length) // 2
    clean = np.array([clip.frame(start + index) for index in range(bench.arguments.length)])
    ours = [str(bench.program("kernel-bench")), bench.backend, "filter", *map(str, size)]

    raw = ["-f", "rawvideo", "-pix_fmt", "yuv420p"]
    scale = f"scale={SMALL[0]}:{SMALL[1]}:flags=lanczos+accurate_rnd"
    ffmpeg = [*programs.FFMPEG, *raw, "-s", f"{clip.width}x{clip.height}", "-i", "-", "-vf", scale, *raw, "-"]
    scaled = [_luma(_through(command, clean), SMALL) for command in ([*ours, *map(str, SMALL), "0"], ffmpeg)]

    noise = NOISE_SIGMA * np.random.default_rng(1).standard_normal(clean.shape, np.float32)
    noisy = np.clip(np.rint(clean + noise), 0, 255).astype(np.uint8)
    clean_luma, noisy_luma = _luma(clean, size), _luma(noisy, size)
    denoised = _psnr(_luma(_through([*ours, *map(str, size), "50"], noisy), size), clean_luma)
    blurred = max(_psnr(np.rint(gaussian_filter(noisy_luma, (0, s, s))), clean_luma) for s in BLUR_SIGMAS)
    return {
        "clip": clip.name,
        "scaled_vs_ffmpeg_db": _psnr(*scaled),
        "noisy_db": _psnr(noisy_luma, clean_luma),
        "best_gaussian_db": blurred,
        "denoised_db": denoised,
        "gain_db": denoised - blurred,
    }


def filter_quality(bench: Harness) -> None:
    """Luma PSNR of the scaler against FFmpeg's Lanczos, and of denoise=50 beside the best Gaussian blur."""
    for clip in bench.quality_clips:
        with bench.attempt(clip.name):
            bench.report.add("filter_quality", _measure(bench, clip))
