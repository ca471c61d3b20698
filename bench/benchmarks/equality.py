"""The backends against each other, and decoders against the reconstruction."""

from collections.abc import Callable
from pathlib import Path

from . import Failure, quality
from .clips import Clip
from .config import Config
from .harness import Harness, fed, sink
from .report import Row

# Only repacks the planes.
TO_I420 = [
    "videoconvert",
    "chroma-mode=none",
    "matrix-mode=none",
    "dither=none",
    "!",
    "video/x-raw,format=I420",
]


def check(bench: Harness, config: Config, clip: Clip) -> Row:
    point, decoder = bench.arguments.point, bench.arguments.decoder
    stream, reconstruction, raw = (bench.temporary(suffix) for suffix in (".264", ".yuv", ".yuv"))
    recording = config.with_settings({"recon-location": str(reconstruction)})
    digest = bench.encode(recording, point, clip, stream, digest=True).digest

    def same_bytes(variant: Config, copies: int) -> None:
        pipeline = fed(variant.cudah264enc(point))
        result = bench.job(pipeline, variant, clip=clip.path, frames=clip.frames, copies=copies, digest=True)
        if any(run["digest"] != digest for run in result["streams"]):
            raise Failure("the bytes differ")

    def element_decodes(output: Path) -> None:
        source = ["filesrc", f"location={stream}", "!", "h264parse", "!", decoder, "name=timed"]
        bench.run([*source, "!", "video/x-raw", "!", *TO_I420, *sink(output)], config)
        with output.open("rb") as decoded:
            quality.require_same_frames(decoded, reconstruction, clip, decoder)

    checks: dict[str, Callable[[], None]] = {
        "ffmpeg": lambda: quality.require_exact_decode(stream, reconstruction, clip),
        decoder: lambda: element_decodes(raw),
        "side_by_side": lambda: same_bytes(config, bench.arguments.copies),
        "cpu_backend": lambda: same_bytes(config.with_settings({"backend": "cpu"}), 1),
    }
    if clip.width % 8:  # GStreamer pads such rows.
        del checks[decoder]
    if bench.arguments.no_cpu:
        del checks["cpu_backend"]
    row: Row = {"config": config.name, "clip": clip.name, "frames": clip.frames}
    for name, run_check in checks.items():
        row[name] = "FAILED"
        with bench.attempt(f"{config.name} {clip.name} {name}"):
            run_check()
            row[name] = "equal"
    for path in (stream, reconstruction, raw):
        path.unlink(missing_ok=True)
    return row


def equality(bench: Harness) -> None:
    """Both backends give the same bytes, also side by side, and two decoders give the reconstruction."""
    clips = bench.clips()
    for config in bench.configs:
        for row in bench.each(
            "equality", lambda key: check(bench, *key), [(config, c) for c in clips]
        ).values():
            bench.report.add("equality", row)
