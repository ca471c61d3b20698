"""Lossless coding beside x264's."""

from statistics import mean

from . import programs, quality, x264
from .clips import Clip
from .config import Config
from .harness import Harness


def measure(bench: Harness, config: Config, clip: Clip) -> dict[str, float]:
    """Fails unless FFmpeg decodes our stream to the clip itself."""
    ours, theirs, raw = (bench.temporary(suffix) for suffix in (".264", ".264", ".yuv"))
    run = bench.encode(config.with_settings({"tune": "lossless"}), 0, clip, ours)
    peer = config.with_settings({"rc-mode": "cqp", "profile": "high-4:4:4" if clip.full_chroma else "high"})
    peer_fps = x264.encode(peer.x264(0), clip, theirs)
    programs.run([*programs.FFMPEG, "-i", clip.path, "-f", "rawvideo", raw])
    quality.require_exact_decode(ours, raw, clip)
    size, peer_size, raw_size = (path.stat().st_size for path in (ours, theirs, raw))
    for path in (ours, theirs, raw):
        path.unlink()
    return {
        "percent_of_raw": 100 * size / raw_size,
        "percent_over_x264": 100 * (size / peer_size - 1),
        "fps": run.fps,
        "x264_fps": peer_fps,
        "cpu_ms": run.cpu_ms_per_frame,
    }


def lossless(bench: Harness) -> None:
    """Size and speed of tune=lossless beside x264 --qp 0 at the same preset."""
    for config in bench.configs:
        excess = []
        for clip in bench.quality_clips:
            with bench.attempt(f"{config.name} {clip.name}"):
                row = measure(bench, config, clip)
                bench.report.add("lossless", {"config": config.name, "clip": clip.name} | row)
                excess.append(row["percent_over_x264"])
        if len(excess) == len(bench.quality_clips):
            bench.report.add(
                "percent_over_x264", {"config": config.name, "mean": mean(excess), "worst": max(excess)}
            )
