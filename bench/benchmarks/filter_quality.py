"""How good the scaler, the denoiser and the deinterlacer are, with no encoder behind them."""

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


def _planes(frames: Frames, clip: Clip) -> list[Frames]:
    """Views of Y, Cb and Cr, by frame and row."""
    luma = clip.width * clip.height
    heights = (clip.height, clip.height // 2, clip.height // 2)
    parts = np.split(frames, [luma, luma * 5 // 4], axis=1)
    return [part.reshape(len(frames), rows, -1) for part, rows in zip(parts, heights, strict=True)]


def _ours(
    bench: Harness, clip: Clip, size: tuple[int, int], denoise: int = 0, field_order: int = 0
) -> list[str]:
    numbers = (clip.width, clip.height, *size, denoise, field_order)
    return [str(bench.program("kernel-bench")), bench.backend, "filter", *map(str, numbers)]


def _ffmpeg(clip: Clip, filters: str) -> list[str]:
    raw = ["-f", "rawvideo", "-pix_fmt", "yuv420p"]
    return [*programs.FFMPEG, *raw, "-s", f"{clip.width}x{clip.height}", "-i", "-", "-vf", filters, *raw, "-"]


def _middle(clip: Clip, length: int) -> Frames:
    start = max(0, clip.frames - length) // 2
    return np.array([clip.frame(start + index) for index in range(length)])


def _measure(bench: Harness, clip: Clip) -> dict[str, object]:
    size = (clip.width, clip.height)
    clean = _middle(clip, bench.arguments.length)
    lanczos = _ffmpeg(clip, f"scale={SMALL[0]}:{SMALL[1]}:flags=lanczos+accurate_rnd")
    scaled = [_luma(_through(command, clean), SMALL) for command in (_ours(bench, clip, SMALL), lanczos)]

    noise = NOISE_SIGMA * np.random.default_rng(1).standard_normal(clean.shape, np.float32)
    noisy = np.clip(np.rint(clean + noise), 0, 255).astype(np.uint8)
    clean_luma, noisy_luma = _luma(clean, size), _luma(noisy, size)
    denoised = _psnr(_luma(_through(_ours(bench, clip, size, denoise=50), noisy), size), clean_luma)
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


def _measure_deinterlacing(bench: Harness, clip: Clip, first_row: int) -> dict[str, object]:
    # Each filter lacks a neighbour at an end, so the frames there are not scored.
    clean = _middle(clip, 2 * (bench.arguments.length + 2))
    woven = clean[::2].copy()
    for plane, later in zip(_planes(woven, clip), _planes(clean[1::2], clip), strict=True):
        plane[:, 1 - first_row :: 2] = later[:, 1 - first_row :: 2]

    def score(frames: Frames) -> float:
        pairs = zip(_planes(frames[1:-1], clip), _planes(clean[2:-2:2], clip), strict=True)
        return float(
            np.average(
                [_psnr(a.astype(np.float32), b.astype(np.float32)) for a, b in pairs], weights=(6, 1, 1)
            )
        )

    ours = score(_through(_ours(bench, clip, (clip.width, clip.height), field_order=1 + first_row), woven))
    bwdif = score(_through(_ffmpeg(clip, f"bwdif=mode=send_frame:parity={first_row}"), woven))
    return {
        "clip": clip.name,
        "first_field": ("top", "bottom")[first_row],
        "woven_db": score(woven),
        "bwdif_db": bwdif,
        "deinterlaced_db": ours,
        "gain_db": ours - bwdif,
    }


def deinterlacing(bench: Harness) -> None:
    """PSNR of deinterlace and of FFmpeg's bwdif, on clips whose frames are made into fields."""
    for clip in bench.quality_clips:
        for first_row in (0, 1):
            with bench.attempt(clip.name):
                bench.report.add("deinterlacing", _measure_deinterlacing(bench, clip, first_row))
