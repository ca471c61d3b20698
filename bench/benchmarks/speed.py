"""One stream's speed: beside x264, by picture size, and stage by stage."""

import math
import resource
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import harmonic_mean, mean

from . import Failure, quality, x264
from .clips import Clip
from .config import Config
from .driver import Driver, Run
from .harness import Harness, fed
from .report import Row

# Makes the encoder run its stages one after another, and time every one.
SERIAL = {"CUDAH264_SERIAL": "1"}
# About what one step of the quantizer is worth; only a first guess.
DB_PER_STEP = 0.6


@dataclass(frozen=True)
class Peer:
    name: str
    fps: float
    cpu_ms: float
    stream: Path


def time_peer(bench: Harness, config: Config, loop: Clip, cores: int) -> Peer:
    """The faster of x264 and x264enc. Only that one is run again."""
    point = bench.arguments.point

    def program() -> Peer:
        stream = bench.temporary(".264")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        fps = x264.encode(config.x264(point), loop, stream, cores)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Peer("x264", fps, seconds * 1000 / loop.frames, stream)

    def element() -> Peer:
        stream = bench.temporary(".264")
        run = bench.run(fed(config.x264enc(point), stream), config, cores, clip=loop.path, frames=loop.frames)
        return Peer("x264enc", run.fps, run.cpu_ms_per_frame, stream)

    best, again = max(((timer(), timer) for timer in (program, element)), key=lambda pair: pair[0].fps)
    return max([best, *(again() for _ in range(bench.arguments.repeats - 1))], key=lambda peer: peer.fps)


def match_quality(bench: Harness, config: Config, clip: Clip, loop: Clip, target: float) -> tuple[int, float]:
    """The coarsest quantizer that gives the loop at least the target PSNR, and that PSNR."""
    psnr: dict[int, float] = {}
    quantizer: int = bench.arguments.point
    good, bad = -1, 52
    while bad - good > 1:
        stream = bench.temporary(".264")
        bench.encode(config, quantizer, clip, stream, frames=loop.frames)
        psnr[quantizer] = quality.measure(stream, loop, ssim=False).psnr
        stream.unlink()
        if config.mode != "crf":  # A QP or a bitrate is the same setting on both sides.
            return quantizer, psnr[quantizer]
        good, bad = (quantizer, bad) if psnr[quantizer] >= target else (good, quantizer)
        guess = quantizer + math.floor((psnr[quantizer] - target) / DB_PER_STEP)
        quantizer = min(max(guess, good + 1), bad - 1)
    if good < 0:
        raise Failure(f"no quantizer reaches x264's {target:.2f} dB")
    return good, psnr[good]


def fastest(
    bench: Harness, config: Config, point: int, clip: Clip, output: Path | None, **options: int
) -> Run:
    runs = [bench.encode(config, point, clip, output, **options) for _ in range(bench.arguments.repeats)]
    return max(runs, key=lambda run: run.fps)


def report_start_up(bench: Harness, config: Config) -> None:
    """From building the pipeline to its first frame, in a new process that has no CUDA context yet."""
    clip = bench.speed_clips[0]
    pipeline = fed(config.cudah264enc(bench.arguments.point))
    driver = Driver(bench.program("bench-driver"), config.environment)
    try:
        result = driver.run(pipeline, bench.time_limit(pipeline), clip=clip.path, frames=clip.frames)
    finally:
        driver.close()
    bench.report.add("start_up", {"config": config.name, "ms": Run(**result["streams"][0]).start_up_ms})


def race(bench: Harness, config: Config, loops: dict[Clip, Clip]) -> None:
    length, core_counts = bench.arguments.length, bench.arguments.cores
    peers = {(c, n): time_peer(bench, config, loop, n) for n in core_counts for c, loop in loops.items()}

    def match(clip: Clip) -> tuple[float, int, float]:
        target = quality.measure(peers[clip, core_counts[0]].stream, loops[clip], ssim=False).psnr
        return target, *match_quality(bench, config, clip, loops[clip], target)

    matches = bench.each(config.name, match, loops)
    for cores in core_counts if matches else []:
        streams = {clip: bench.temporary(".264") for clip in matches}
        runs = {
            clip: fastest(bench, config, matches[clip][1], clip, stream, frames=length, cores=cores)
            for clip, stream in streams.items()
        }
        decoded = bench.each(config.name, partial(decode_timed, streams, loops, length), streams)
        details = {
            clip.name: {
                "fps": run.fps,
                "cpu_ms": run.cpu_ms_per_frame,
                "peer": peers[clip, cores].name,
                "peer_fps": peers[clip, cores].fps,
                "peer_cpu_ms": peers[clip, cores].cpu_ms,
                **dict(zip(("peer_psnr", "point", "psnr"), matches[clip], strict=True)),
                "timed_psnr": decoded[clip],
                "stage_us": run.stage_us,
            }
            for clip, run in runs.items()
            if clip in decoded
        }
        if len(details) == len(loops):
            add_summary(bench, config, cores, details)


def decode_timed(streams: dict[Clip, Path], loops: dict[Clip, Clip], length: int, clip: Clip) -> float:
    psnr = quality.measure(streams[clip], loops[clip], length, ssim=False).psnr
    streams[clip].unlink()
    return psnr


def add_summary(bench: Harness, config: Config, cores: int, clips: dict[str, Row]) -> None:
    def column(key: str) -> list[float]:
        return [clip[key] for clip in clips.values()]

    fps, peer_fps = harmonic_mean(column("fps")), harmonic_mean(column("peer_fps"))
    row = {
        "config": config.name,
        "cores": cores or "all",
        "fps": fps,
        "x264_fps": peer_fps,
        "ratio": fps / peer_fps,
        "cpu_ms": mean(column("cpu_ms")),
        "x264_cpu_ms": mean(column("peer_cpu_ms")),
        "psnr": mean(column("psnr")),
        "x264_psnr": mean(column("peer_psnr")),
        "timed_psnr": mean(column("timed_psnr")),
        "fps_by_clip": "/".join(f"{value:.0f}" for value in column("fps")),
    }
    bench.report.add("speed", row, settings=config.settings, clips=clips)


def speed(bench: Harness) -> None:
    """Frames a second and CPU time beside the faster of x264 and x264enc, at no less PSNR; and start-up."""
    for config in bench.configs:
        with bench.attempt(f"{config.name} start-up"):
            report_start_up(bench, config)

    def write_loop(clip: Clip) -> Clip:
        return clip.played(clip.period * bench.arguments.peer_loops, bench.temporary(".y4m"))

    loops = bench.each("looping", write_loop, bench.speed_clips)
    for config in bench.configs:
        with bench.attempt(config.name):
            race(bench, config, loops)


def sizes(bench: Harness) -> None:
    """Time a pixel as the picture grows: one clip, 2x2 and 4x4 of it, and any larger clips."""
    clip = bench.speed_clips[0]
    short = clip.played(min(clip.frames, 20), bench.temporary(".y4m"))  # Twenty 8K frames are a gigabyte.
    mosaics = bench.each("tiling", lambda n: short.mosaic(n, bench.temporary(".y4m")), (1, 2, 4))
    larger = [other for other in bench.clips() if other.height > clip.height]
    for config in bench.configs:
        for picture in [*mosaics.values(), *larger]:
            pixels = picture.width * picture.height
            frames = max(picture.frames, bench.arguments.length * clip.width * clip.height // pixels)
            with bench.attempt(f"{config.name} {picture.name}"):
                stream = bench.temporary(".264")
                run = fastest(bench, config, bench.arguments.point, picture, stream, frames=frames)
                quality.require_frames(stream, frames)
                stream.unlink()
                row = {
                    "config": config.name,
                    "clip": picture.name,
                    "size": f"{picture.width}x{picture.height}",
                }
                figures = {"frames": frames, "fps": run.fps, "ps_per_pixel": 1e12 / run.fps / pixels}
                bench.report.add("sizes", row | figures, stage_us=run.stage_us)


def mean_stage_us(runs: list[Run]) -> dict[str, float]:
    names = {name: None for run in runs for name in run.stage_us}
    return {name: mean(run.stage_us.get(name, 0.0) for run in runs) for name in names}


def stages(bench: Harness) -> None:
    """Each stage's time for a frame, alone and overlapped, and what the overlap gains."""
    point, length = bench.arguments.point, bench.arguments.length
    for config in bench.configs:
        with bench.attempt(config.name):
            overlapped, serial = (
                [bench.encode(variant, point, clip, frames=length) for clip in bench.speed_clips]
                for variant in (config, config.with_settings(SERIAL))
            )
            together = mean_stage_us(overlapped)
            for name, alone in sorted(mean_stage_us(serial).items(), key=lambda stage: -stage[1]):
                row = {"stage": name, "alone_us": alone, "overlapped_us": together.get(name)}
                bench.report.add("stages", {"config": config.name} | row)
            fps, serial_fps = (harmonic_mean(run.fps for run in runs) for runs in (overlapped, serial))
            figures = {"fps": fps, "serial_fps": serial_fps, "gain": fps / serial_fps}
            bench.report.add("overlap", {"config": config.name} | figures)
