"""BD-rate against x264, and the motion searches against each other."""

from collections.abc import Collection
from dataclasses import asdict
from statistics import mean

from . import quality
from .clips import Clip
from .config import Config
from .harness import Harness
from .quality import Point
from .speed import SERIAL

QUANTIZERS = (22, 27, 32, 37)
# Where all our bitrates give more quality than x264's highest, ours are divided by this, so that curves meet.
STARVATION = 4
PSNR = {"psy-tune": "psnr"}

Curves = dict[Clip, list[Point]]


def usual_kbps(bench: Harness, clip: Clip, quantizer: int) -> int:
    """The rate that x264 veryfast zerolatency gives the clip at this constant quality."""
    size = bench.reference.point(Config.parse("veryfast,psnr,zerolatency").x264(quantizer), clip).bytes
    return max(1, round(size * 8 * clip.fps / clip.frames / 1000))


def metrics(config: Config) -> list[str]:
    """A tune for measuring is judged by its measure. Any other is judged by all, since each can be gamed."""
    if config.psy_tune in ("psnr", "ssim"):
        return ["psnr" if config.psy_tune == "psnr" else "ssim_db"]
    return ["psnr", "ssim_db", *(["vmaf_neg", "vmaf_neg_worst"] if quality.has_vmaf() else [])]


def sweep(bench: Harness, config: Config, peer: bool = False, starved: Collection[Clip] = ()) -> Curves:
    """Our curves, or x264's. A clip of which a point fails is left out. `starved` runs only those clips."""
    vmaf = "vmaf_neg" in metrics(config)

    def measure(key: tuple[Clip, int]) -> Point:
        clip, quantizer = key
        point = usual_kbps(bench, clip, quantizer) if config.by_bitrate else quantizer
        if starved:
            point = max(1, point // STARVATION)
        if peer:
            return bench.reference.point(config.x264(point), clip, vmaf)
        stream, reconstruction = bench.temporary(".264"), bench.temporary(".yuv")
        try:
            if bench.arguments.exact:
                bench.encode(
                    config.with_settings({"recon-location": str(reconstruction)}), point, clip, stream
                )
                quality.require_exact_decode(stream, reconstruction, clip)
            else:
                bench.encode(config, point, clip, stream)
            measured = quality.measure(stream, clip)
            return quality.with_vmaf(measured, stream, clip) if vmaf else measured
        finally:
            stream.unlink(missing_ok=True)
            reconstruction.unlink(missing_ok=True)

    clips = starved or bench.quality_clips
    points = bench.each(config.name, measure, [(clip, q) for clip in clips for q in QUANTIZERS])
    whole = [clip for clip in clips if all((clip, q) in points for q in QUANTIZERS)]
    return {clip: [points[clip, q] for q in QUANTIZERS] for clip in whole}


def saved(curves: Curves) -> dict[str, list[dict[str, float]]]:
    """As the plots want them: with the rate in kbit/s."""
    return {
        clip.name: [asdict(p) | {"kbps": float(p.bytes * 8 * clip.fps / clip.frames / 1000)} for p in points]
        for clip, points in curves.items()
    }


def compare(bench: Harness, config: Config) -> None:
    ours, theirs = sweep(bench, config), sweep(bench, config, peer=True)
    apart = [c for c in ours.keys() & theirs.keys() if ours[c][-1].psnr >= theirs[c][0].psnr]
    if config.by_bitrate and apart:
        ours |= sweep(bench, config, starved=apart)
    for metric in metrics(config):
        # A reference file may lack the worst frames.
        if any(getattr(point, metric) is None for curve in theirs.values() for point in curve):
            continue
        rates: dict[str, float | None] = {clip.name: None for clip in bench.quality_clips}
        for clip in ours.keys() & theirs.keys():
            with bench.attempt(f"{config.name} {clip.name} {metric}"):
                rates[clip.name] = quality.bd_rate(ours[clip], theirs[clip], metric)
        known = [rate for rate in rates.values() if rate is not None]
        complete = len(known) == len(rates)
        summary = {"mean": mean(known) if complete else None, "worst": max(known) if complete else None}
        row = {"config": config.name, "against": config.peer_preset, "metric": metric} | summary | rates
        bench.report.add(
            "bd_rate_percent", row, settings=config.settings, ours=saved(ours), x264=saved(theirs)
        )


def compression(bench: Harness) -> None:
    """BD-rate against x264's same preset, tune and profile, in each measure. Negative is better."""
    if not quality.has_vmaf():
        print("VMAF NEG is left out: Netflix's `vmaf` program is not on the path.")
    for config in bench.configs:
        compare(bench, config)


def searches(bench: Harness) -> None:
    """Whole-pixel search time and quality of each CONFIG against the first, on one reference."""
    alike = {"tune": "zerolatency", "rc-mode": "cqp", "ref": "1", "me-range": str(bench.arguments.range)}
    first: tuple[float, Curves] | None = None
    for given in bench.configs:
        config = given.with_defaults(PSNR | alike)
        with bench.attempt(config.name):
            runs = [bench.encode(config.with_settings(SERIAL), 27, clip) for clip in bench.speed_clips]
            times = [
                sum(us for name, us in run.stage_us.items() if name.startswith("search")) for run in runs
            ]
            search_us, curves = mean(times), sweep(bench, config)
            first = first or (search_us, curves)
            common = curves.keys() & first[1].keys()
            gains = {clip.name: quality.bd_psnr(curves[clip], first[1][clip]) for clip in common}
            rates = {clip.name: quality.bd_rate(curves[clip], first[1][clip]) for clip in common}
            row = {
                "config": config.name,
                "search_us": search_us,
                "speed_up": first[0] / search_us if search_us else None,
                "clips": len(common),
                "mean_db": mean(gains.values()) if common else None,
                "worst_db": min(gains.values(), default=None),
                "bd_rate": mean(rates.values()) if common else None,
            }
            stages = [run.stage_us for run in runs]
            bench.report.add("searches", row, db=gains, bd_rates=rates, stages=stages, curves=saved(curves))
