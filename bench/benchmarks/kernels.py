"""Single kernels: how block size, occupancy and the form of a transform bear on their time."""

import json
from collections import defaultdict

from . import programs
from .harness import Harness
from .profiler import Launch, profile
from .report import Row
from .speed import SERIAL

# Enough for I, P and B pictures. The profiler stops at every launch.
PROFILED_FRAMES = 6
METRICS = {
    "ncu_most": "sm__maximum_warps_avg_per_active_cycle",
    "ncu_achieved": "sm__warps_active.avg.per_cycle_active",
    "ncu_issue_percent": "smsp__issue_active.avg.pct_of_peak_sustained_active",
}


def weigh_profile(launches: list[Launch]) -> dict[str, dict[str, float]]:
    """Each stage's METRICS, its launches weighted by their time."""
    stages: dict[str, dict[str, float]] = defaultdict(dict)
    for stage in {launch.stage for launch in launches}:
        for column, metric in METRICS.items():
            own = [launch for launch in launches if launch.stage == stage and metric in launch.metrics]
            if time := sum(launch.us for launch in own):
                stages[stage][column] = sum(launch.metrics[metric] * launch.us for launch in own) / time
    return stages


def kernel_bench(bench: Harness, *command: str) -> Row:
    output = programs.run([bench.program("kernel-bench"), bench.backend, *command])
    result: Row = json.loads(output.splitlines()[0])
    return result


def transforms(bench: Harness) -> None:
    """The 4x4 and 8x8 transforms as butterflies and as matrix products."""
    for row in kernel_bench(bench, "transforms")["transforms"]:
        bench.report.add("transforms", row)


def occupancy(bench: Harness) -> None:
    """Each kernel's time by warps in a block, beside the model's resident warps and Nsight Compute's."""
    model = kernel_bench(bench, "occupancy")
    bench.report.keep("model", model)
    times: dict[int, dict[str, float]] = {}
    profiles: dict[int, dict[str, dict[str, float]]] = {}
    for warps in bench.arguments.warps:
        config = bench.configs[0].with_settings(SERIAL | {"CUDAH264_WARPS_PER_BLOCK": str(warps)})
        with bench.attempt(f"{warps} warps"):
            run = bench.encode(
                config, bench.arguments.point, bench.speed_clips[0], frames=bench.arguments.length
            )
            times[warps] = run.stage_us
            if warps in bench.arguments.ncu:
                profiles[warps] = weigh_profile(profile(bench, config, PROFILED_FRAMES, METRICS.values()))
    for row in occupancy_rows(model["kernels"], times, profiles):
        bench.report.add("occupancy", row)


def occupancy_rows(
    kernels: list[Row], times: dict[int, dict[str, float]], profiles: dict[int, dict[str, dict[str, float]]]
) -> list[Row]:
    """The kernels that ran, slowest first. One that works in teams has a single block size."""
    rows = []
    usual = next(iter(times.values()), {})
    for kernel in sorted(kernels, key=lambda kernel: -usual.get(kernel["kernel"], 0)):
        name = kernel["kernel"]
        for block in kernel["blocks"]:
            swept = (
                next(iter(profiles or times), 0) if kernel["warps_per_item"] > 1 else block["warps_per_block"]
            )
            if not times.get(swept, {}).get(name):
                continue
            row = {"kernel": name, "registers": kernel["registers"], "scratch": kernel["scratch_bytes"]}
            row |= block | {"chosen": block["warps_per_block"] == kernel["chosen_warps_per_block"]}
            measured = profiles.get(swept, {}).get(name, {})
            rows.append(
                row | {"us": times[swept][name]} | {column: measured.get(column) for column in METRICS}
            )
    return rows
