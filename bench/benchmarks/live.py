"""Paced sources: one stream's latency, and many streams at once."""

import numpy as np

from . import Failure, quality
from .config import Config
from .driver import Run
from .harness import Harness, fed

LIVE = {"tune": "zerolatency"}
MIB = 2**20


def latency(bench: Harness) -> None:
    """From sink pad to source pad with a live source, beside x264enc."""
    clip, point, fps = bench.speed_clips[0], bench.arguments.point, bench.arguments.fps
    frames = max(2, round(bench.arguments.seconds * fps))
    for given in bench.configs:
        config = given.with_defaults(LIVE)
        for element in (config.cudah264enc(point), config.x264enc(point)):
            with bench.attempt(f"{config.name} {element[0]}"):
                stream = bench.temporary(".264")
                run = bench.run(fed(element, stream), config, clip=clip.path, frames=frames, live_fps=fps)
                quality.require_frames(stream, run.frames)
                times = run.latencies_ms()
                median, p99, most = np.percentile(times[1:], [50, 99, 100])
                row = {"config": config.name, "element": element[0], "median_ms": median, "p99_ms": p99}
                rest = {"max_ms": most, "first_ms": times[0], "dropped": frames - run.frames}
                bench.report.add("latency", row | rest, clip=clip.name, latencies_ms=times.tolist())


def holds(bench: Harness, config: Config, count: int, seconds: float) -> bool:
    """Whether one process runs so many live streams and drops nothing."""
    clip, fps = bench.speed_clips[0], bench.arguments.fps
    frames = max(2, round(seconds * fps))
    bench.drivers.close()  # A new process, whose heap holds nothing of earlier streams.
    pipeline = fed(config.cudah264enc(bench.arguments.point))
    result = bench.job(
        pipeline, config, clip=clip.path, frames=frames, live_fps=fps, copies=count, memory=True
    )
    runs = [Run(**stream) for stream in result["streams"]]
    dropped = sum(frames - run.frames for run in runs)
    median, p99 = np.percentile(np.concatenate([run.lateness_ms()[1:] for run in runs]), [50, 99])
    before, after = result["memory_before"], result["memory_after"]
    each = {kind: (after[kind] - before[kind]) / MIB / count for kind in after}
    row = {
        "config": config.name,
        "streams": count,
        "seconds": seconds,
        "dropped": dropped,
        "median_ms": median,
        "p99_ms": p99,
        "gpu_mib": each.get("gpu"),
        "pinned_mib": each["resident"] - each["anonymous"],
        "host_mib": each["resident"],
        "cpu_ms": runs[0].cpu_us / 1000 / sum(run.frames for run in runs),
    }
    bench.report.add("streams", row, clip=clip.name)
    return dropped == 0


def streams(bench: Harness) -> None:
    """Many live streams in one process: drops, memory for each, and with --most how many it holds."""
    for given in bench.configs:
        config = given.with_defaults(LIVE)
        good, bad, count = 0, 0, bench.arguments.count
        for trial in range(1 + bench.arguments.most):
            try:
                held = holds(
                    bench, config, count, bench.arguments.trial if trial else bench.arguments.seconds
                )
            except Failure as failure:
                bench.report.fail(f"{config.name} with {count} streams: {failure}")
                held = False
            good, bad = (count, bad) if held else (good, count)
            count = (good + bad) // 2 if bad else good + (good + 1) // 2
            if count == good:
                break
        if bench.arguments.most:
            bench.report.add("most_streams", {"config": config.name, "held": good, "not_held": bad or None})
