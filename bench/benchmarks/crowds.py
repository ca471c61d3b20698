"""Many streams and short clips at once, beside a single-threaded x264enc on each core."""

import os
import re
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from statistics import median
from time import perf_counter, process_time
from typing import Any

from . import Failure, programs, quality, tensors
from .clips import Clip
from .config import Config
from .driver import Run
from .harness import Harness, fed
from .live import MIB
from .report import Row
from .speed import match_quality

# Each of the peer's copies codes at least so many, so that starting the copies counts for little.
PEER_PIXELS = 25_000_000


@dataclass(frozen=True)
class Crowd:
    """Pipelines that ran side by side, and one after another."""

    runs: list[Run]
    wall_us: int
    cpu_us: int

    @property
    def frames(self) -> int:
        return sum(run.frames for run in self.runs)

    @property
    def fps(self) -> float:
        return self.frames * 1e6 / self.wall_us

    @property
    def cpu_ms_per_frame(self) -> float:
        return self.cpu_us / 1000 / self.frames

    @property
    def clip_ms(self) -> float:
        """From building a pipeline to its last byte."""
        return median(run.output_us[-1] - run.created_us for run in self.runs) / 1000


def run_crowd(bench: Harness, config: Config, pipeline: list[str], **options: Any) -> Crowd:
    result = bench.job(pipeline, config, **options)
    return Crowd([Run(**stream) for stream in result["streams"]], result["wall_us"], result["cpu_us"])


def fastest(bench: Harness, config: Config, elements: list[str], **options: Any) -> Crowd:
    crowds = (run_crowd(bench, config, fed(elements), **options) for _ in range(bench.arguments.repeats))
    return max(crowds, key=lambda crowd: crowd.fps)


def time_peer(bench: Harness, config: Config, clip: Clip, rgb: bool) -> Crowd:
    factory, *rest = config.x264enc(bench.arguments.point)
    alone = bench.arguments.count == 1
    threads = 0 if alone else 1
    convert = ["videoconvert", f"n-threads={threads}", "!", "video/x-raw,format=I420", "!"] if rgb else []
    return fastest(
        bench,
        config,
        [*convert, factory, f"threads={threads}", *rest],
        clip=clip.path,
        frames=clip.frames,
        rgb=rgb,
        copies=1 if alone else len(os.sched_getaffinity(0)),
        rounds=min(bench.arguments.rounds, -(-PEER_PIXELS // (clip.frames * clip.width * clip.height))),
    )


def race(bench: Harness, config: Config, clip: Clip, frames: int, rgb: bool = False) -> Row:
    """We code `frames` in each pipeline, and the peer codes the clip."""
    arguments, stream = bench.arguments, bench.temporary(".264")
    options = {"clip": clip.path, "frames": frames, "rgb": rgb, "digest": True}
    bench.drivers.close()  # So that the first clip is a process's first.
    first = run_crowd(bench, config, fed(config.cudah264enc(arguments.point)), rounds=1, **options)

    bench.run(fed(config.x264enc(arguments.point), stream), config, clip=clip.path, frames=clip.frames)
    peer_psnr = quality.measure(stream, clip, ssim=False).psnr
    point, psnr = match_quality(bench, config, clip, clip, peer_psnr)
    (alone,) = run_crowd(bench, config, fed(config.cudah264enc(point), stream), rounds=1, **options).runs
    quality.require_frames(stream, frames)

    element = config.cudah264enc(point)
    ours = fastest(bench, config, element, copies=arguments.count, rounds=arguments.rounds, **options)
    if any(run.digest != alone.digest for run in ours.runs):
        raise Failure("a stream's bytes depend on what runs beside it")
    peer = time_peer(bench, config, clip, rgb)
    return {
        "config": config.name,
        "clip": clip.name,
        "at_once": arguments.count,
        "fps": ours.fps,
        "x264_fps": peer.fps,
        "ratio": ours.fps / peer.fps,
        "ms": ours.clip_ms,
        "first_ms": first.clip_ms,
        "cpu_ms": ours.cpu_ms_per_frame,
        "x264_cpu_ms": peer.cpu_ms_per_frame,
        "psnr": psnr,
        "x264_psnr": peer_psnr,
    }


def together(bench: Harness) -> None:
    """Frames a second of several long streams in one process, beside an x264enc on each core."""
    bench.arguments.rounds = 1
    for config in bench.configs:
        for clip in bench.speed_clips:
            with bench.attempt(f"{config.name} {clip.name}"):
                bench.report.add("together", race(bench, config, clip, bench.arguments.length))


def shaped(bench: Harness, clip: Clip, shape: str) -> Clip:
    parts = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)x([1-9]\d*)", shape)
    if not parts or int(parts[2]) % 2 or int(parts[3]) % 2:
        raise Failure(f"{shape} is not a shape with even sides, such as 81x1280x720")
    played, path = clip.played(int(parts[1]), bench.temporary(".y4m")), bench.temporary(".y4m")
    programs.run([*programs.FFMPEG, "-i", played.path, "-vf", f"scale={parts[2]}:{parts[3]}", path])
    played.path.unlink()
    return Clip.open(path, f"{clip.name} {shape}")


def short_clips(bench: Harness) -> None:
    """Short clips with a new pipeline for each, several at a time, beside an x264enc on each core."""
    for source in bench.clips(lambda clip: clip.height == 720):
        for shape in bench.arguments.shapes:
            clip = shaped(bench, source, shape)
            for config in bench.configs:
                with bench.attempt(f"{config.name} {clip.name}"):
                    row = race(bench, config, clip, clip.frames, bench.arguments.rgb)
                    bench.report.add("short_clips", row)


def time_encode_many(bench: Harness, config: Config, sample: tensors.Sample) -> Row:
    arguments = bench.arguments
    alone = tensors.encode_with_cudah264(sample, config, arguments.point)
    clips = [sample.tensor] * (arguments.count * arguments.rounds)
    options = {key: value for key, value in config.settings.items() if key.islower() and key != "against"}
    encode = partial(import_module("cudah264").encode_many, layout="CTHW", value_range=(-1, 1), **options)
    times = []
    for _ in range(arguments.repeats):
        start, cpu_start = perf_counter(), process_time()
        movies = encode(clips, tensors.FPS, workers=arguments.count, quantizer=arguments.point)
        times.append((perf_counter() - start, process_time() - cpu_start))
        if any(movie != alone for movie in movies):
            raise Failure("a clip's bytes depend on what runs beside it")
    frames = len(clips) * len(sample.rgb)
    seconds, cpu_seconds = min(times)
    return {
        "fps": frames / seconds,
        "cpu_ms": 1000 * cpu_seconds / frames,
        "psnr": tensors.psnr(alone, sample),
    }


def many_tensors(bench: Harness) -> None:
    """Frames a second through the Python package's encode_many, from float16 CUDA tensors to MP4 bytes."""
    for clip in bench.clips(lambda clip: clip.height == 720):
        for shape in bench.arguments.shapes:
            sample = tensors.make_sample(clip, shape, bench.backend)
            for config in bench.configs:
                with bench.attempt(f"{clip.name} {shape} {config.name}"):
                    row = {"config": config.name, "clip": f"{clip.name} {shape}"}
                    bench.report.add("many_tensors", row | time_encode_many(bench, config, sample))


def memory(bench: Harness) -> None:
    """What one stream takes of the GPU's memory and of pinned memory, in a process that has a context."""
    clip = bench.speed_clips[0]
    for config in bench.configs:
        with bench.attempt(config.name):
            bench.drivers.close()  # A new process, which has kept nothing.
            pipeline = fed(config.cudah264enc(bench.arguments.point))
            result = bench.job(pipeline, config, clip=clip.path, frames=bench.arguments.length, memory=True)
            before, after = result["memory_before"], result["memory_after"]
            taken = {kind: (after[kind] - before[kind]) / MIB for kind in after}
            row = {
                "config": config.name,
                "gpu_mib": taken.get("gpu"),
                "pinned_mib": taken["resident"] - taken["anonymous"],
                "host_mib": taken["resident"],
                "fps": Run(**result["streams"][0]).fps,
            }
            bench.report.add("memory", row, clip=clip.name)
