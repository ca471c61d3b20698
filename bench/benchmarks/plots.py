"""The figures of the documentation."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import Failure, quality
from .config import PRESETS, Config
from .quality import Point
from .report import Row

OURS: Row = {"color": "#4f8f00", "marker": "o", "label": "cudah264enc"}
THEIRS: Row = {"color": "#555555", "marker": "s", "label": "x264", "linestyle": "--"}
LABEL_GAP = 1.15  # The ratio of speeds that a label is wide.
COLUMNS = 3
MEASURES = {
    "psnr": "PSNR (dB)",
    "ssim_db": "SSIM (dB)",
    "vmaf_neg": "VMAF NEG",
    "vmaf_neg_worst": "VMAF NEG of the worst twentieth",
}


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)


@contextmanager
def _panels(count: int, title: str, path: Path) -> Iterator[list[Axes]]:
    columns = min(count, COLUMNS)
    rows = -(-count // columns)
    figure = Figure(figsize=(4 * columns, 3.2 * rows + 0.4) if count > 1 else (8, 5), layout="constrained")
    figure.suptitle(title)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in panels:
        panel.grid(alpha=0.3)
    yield panels
    panels[0].legend()
    figure.savefig(path, dpi=90)


def _log_x(panel: Axes) -> None:
    panel.set_xscale("log")
    panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    panel.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    panel.xaxis.set_minor_formatter(ticker.NullFormatter())


def rate_distortion(row: Row, path: Path) -> None:
    """One row of `compression`: a panel for each clip."""
    clips = [clip for clip in row["ours"] if row[clip] is not None]
    if not clips:
        return
    with _panels(len(clips), f"{row['config']} against x264 {row['against']}", path) as panels:
        for panel, clip in zip(panels, clips, strict=True):
            for points, style in ((row["ours"][clip], OURS), (row["x264"][clip], THEIRS)):
                panel.plot([p["kbps"] for p in points], [p[row["metric"]] for p in points], **style)
            panel.set(title=f"{clip}: {row[clip]:+.1f}%", xlabel="kbit/s", ylabel=MEASURES[row["metric"]])
            _log_x(panel)


def _by_preset(rows: list[Row]) -> dict[str, Row]:
    """Rows of the plain presets for files, fastest first. A later row replaces an earlier one."""
    plain = {"speed-preset", "tune", "psy-tune", "backend"}
    configs = [(Config(row["config"], row["settings"]), row) for row in rows]
    found = {c.preset: row for c, row in configs if c.settings.keys() <= plain and not c.zerolatency}
    return {preset: found[preset] for preset in PRESETS if preset in found}


def _mean_bd_rate(curves: Row, anchors: Row) -> float:
    def points(curve: list[Row]) -> list[Point]:
        return [Point(p["bytes"], p["psnr"], p["ssim_db"]) for p in curve]

    return mean(quality.bd_rate(points(curves[clip]), points(anchors[clip])) for clip in anchors)


def _labels(presets: list[str], x: list[float], y: list[float]) -> Iterator[tuple[str, tuple[float, float]]]:
    """Neighbours of nearly one speed share a label, at the first of them."""
    first = 0
    for end in range(1, len(presets) + 1):
        if end == len(presets) or x[end] < x[first] / LABEL_GAP or x[end] > x[first] * LABEL_GAP:
            yield (
                presets[first] + (f" to {presets[end - 1]}" if end - first > 1 else ""),
                (x[first], y[first]),
            )
            first = end


def speed_against_compression(results: list[Row], path: Path) -> None:
    rows = [row for result in results for row in result.get("bd_rate_percent", [])]
    curves = _by_preset([row for row in rows if row["metric"] == "psnr" and row["mean"] is not None])
    speeds = _by_preset(
        [row for result in results for row in result.get("speed", []) if row["cores"] == "all"]
    )
    presets = [preset for preset in curves if preset in speeds]
    if "medium" not in curves or not presets:
        raise Failure(
            "the plot needs `compression` of medium, and both it and `speed` of the presets to show"
        )
    machine = next(result["machine"] for result in results if "speed" in result)
    device = machine["gpu"] if machine["backend"] == "cuda" else "the CPU backend"
    with _panels(1, f"One stream: cudah264enc on {device}, x264 on {machine['cores']} cores", path) as (
        panel,
    ):
        for side, speed, style in (("ours", "fps", OURS), ("x264", "x264_fps", THEIRS)):
            x = [speeds[preset][speed] for preset in presets]
            y = [_mean_bd_rate(curves[preset][side], curves["medium"]["x264"]) for preset in presets]
            panel.plot(x, y, **style)
            for label, position in _labels(presets, x, y):
                panel.annotate(label, position, (-4, 7), textcoords="offset points", fontsize=8, rotation=90)
        panel.set(xlabel="frames a second", ylabel="BD-rate against x264 medium (%, PSNR)")
        panel.margins(y=0.2)
        _log_x(panel)


def occupancy(rows: list[Row], path: Path) -> None:
    """The slowest kernels that were swept: time and resident warps, by warps in a block."""
    counts = Counter(row["kernel"] for row in rows)
    kernels = [kernel for kernel, sizes in counts.items() if sizes > 1][: 2 * COLUMNS]
    if not kernels:
        return
    with _panels(len(kernels), "Time (solid) and resident warps for each multiprocessor", path) as panels:
        for panel, kernel in zip(panels, kernels, strict=True):
            own = [row for row in rows if row["kernel"] == kernel]
            x = [row["warps_per_block"] for row in own]
            panel.plot(x, [row["us"] for row in own], "o-", color=OURS["color"], label="time")
            panel.set(title=kernel, xlabel="warps in a block", ylabel="µs a frame", ylim=(0, None), xticks=x)
            warps = panel.twinx()
            warps.plot(x, [row["model_warps"] for row in own], "s--", color=THEIRS["color"], label="model")
            warps.plot(x, [row["ncu_achieved"] for row in own], "x", color="#c04000", label="achieved (ncu)")
            warps.set(ylabel="warps", ylim=(0, 68))
            if panel is panels[0]:
                warps.legend(loc="lower right")


def draw(files: list[Path], folder: Path) -> None:
    """Draws what saved results allow: rate against distortion, occupancy, and speed against BD-rate."""
    results = [json.loads(file.read_text()) for file in files]
    folder.mkdir(parents=True, exist_ok=True)
    for result in results:
        for row in result.get("bd_rate_percent", []):
            name = row["config"] + ("" if row["metric"] == "psnr" else f"-{row['metric']}")
            rate_distortion(row, folder / f"rd-{file_name(name)}.png")
        if "occupancy" in result:
            occupancy(result["occupancy"], folder / "occupancy.png")
    if any("speed" in result for result in results):
        speed_against_compression(results, folder / "speed-against-bd-rate.png")
