"""The least time that each kernel could take, by its instructions and by its bytes; and CABAC's."""

from .config import PRESETS, SHORTHANDS, Config
from .harness import Harness
from .kernels import kernel_bench
from .profiler import Launch, profile
from .report import Row
from .speed import SERIAL

# Shares of the launch's time, in percent, that each resource would need at its peak rate.
SHARES = {
    "issue_us": "smsp__issue_active.avg.pct_of_peak_sustained_elapsed",
    "memory_us": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
}


def floor_rows(times: dict[str, float], launches: list[Launch], frames: int) -> list[Row]:
    """For each frame. Stages that are no kernels have no floors."""
    rows = []
    for stage, us in times.items():
        own = [launch for launch in launches if launch.stage == stage]
        row: Row = {"stage": stage, "us": us}
        for column, metric in SHARES.items():
            total = sum(launch.us * launch.metrics[metric] / 100 for launch in own)
            row[column] = total / frames if own else None
        rows.append(row)
    return rows


def entropy_floor(bench: Harness, config: Config) -> None:
    """Only for a plain preset and tune that use CABAC."""
    plain = config.settings.keys() <= {"speed-preset", "tune", "backend"}
    usual_tune = config.settings.get("tune", "high-quality") in SHORTHANDS["tune"]
    if config.preset == "ultrafast" or not plain or not usual_tune:
        return
    clip, arguments = bench.speed_clips[0], bench.arguments
    tune = "live" if config.zerolatency else "file"
    words = (clip.path, arguments.length, PRESETS.index(config.preset), tune, arguments.point)
    bench.report.add("entropy", {"config": config.name} | kernel_bench(bench, "entropy", *map(str, words)))


def floors(bench: Harness) -> None:
    """Each stage's time beside what its instructions, and its bytes with empty caches, take at peak rates."""
    frames = bench.arguments.length
    for given in bench.configs:
        config = given.with_settings(SERIAL)
        with bench.attempt(f"{config.name} entropy"):
            entropy_floor(bench, given)
        with bench.attempt(config.name):
            for _ in range(2):  # The first time, the driver loads each kernel.
                run = bench.encode(config, bench.arguments.point, bench.speed_clips[0], frames=frames)
            launches = profile(bench, config, frames, SHARES.values(), cold=True)
            for row in floor_rows(run.stage_us, launches, frames):
                bench.report.add("floors", {"config": config.name} | row)
