"""tools/bench: its arithmetic against known answers, and each command on tiny clips.

No test judges a measured time, so a busy machine cannot fail one.
"""

import io
import json
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import Failure, floors, kernels, live, plots, profiler, quality, x264
from benchmarks.clips import Clip
from benchmarks.config import Config
from benchmarks.driver import Run
from benchmarks.quality import Point
from benchmarks.rate import count_underflows

CURVE = [Point(8000, 43, 18), Point(4000, 40, 16), Point(2000, 37, 14), Point(1000, 34, 12)]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "bars.y4m"
    source = ["-f", "lavfi", "-i", "testsrc2=size=96x64:rate=25", "-frames:v", "8", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *source, path], check=True)
    return Clip.open(path)


@pytest.fixture
def bench(root, build, plugin, clip, tmp_path):
    def run(command, status=0, clips=clip.path.parent):
        name, *options = command.split()
        places = ["--clips", clips, "--build", build, "--output", tmp_path]
        words = [root / "tools/bench", name, *options, "--backend", "cpu", *places]
        done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads((tmp_path / f"{name}.json").read_text())

    return run


def test_bd_rate_is_the_change_in_size_at_equal_quality():
    smaller = [Point(p.bytes * 4 // 5, p.psnr, p.ssim_db) for p in CURVE]
    better = [Point(p.bytes, p.psnr + 3, p.ssim_db) for p in CURVE]
    assert quality.bd_rate(smaller, CURVE) == pytest.approx(-20)
    assert quality.bd_rate(better, CURVE) == pytest.approx(-50)
    assert quality.bd_rate(better, CURVE, "ssim_db") == pytest.approx(0)
    assert quality.bd_psnr(better, CURVE) == pytest.approx(3)
    with pytest.raises(Failure, match="no range in common"):
        quality.bd_rate([Point(p.bytes, p.psnr + 20, 0) for p in CURVE], CURVE)


def test_a_buffer_fills_no_further_than_its_size():
    assert count_underflows([0, 1, 2], [2000, 1000, 1000], rate=1000, buffer_seconds=2) == 0
    assert count_underflows([0, 1, 2], [2000, 1001, 1000], rate=1000, buffer_seconds=2) == 1
    assert count_underflows([0, 60], [1, 2001], rate=1000, buffer_seconds=2) == 1


def test_a_config_names_the_same_setting_for_x264():
    options = Config.parse("veryfast,psnr,zerolatency,baseline,cqp").x264(27)
    assert " ".join(options) == "--preset veryfast --tune psnr,zerolatency --profile baseline --qp 27"
    assert " ".join(Config.parse("veryslow,against=slow").x264(22)) == "--preset slow --crf 22"


def test_psnr_pairs_frames_by_index_and_weighs_luma_six_times(clip, tmp_path):
    loop = clip.played(clip.period, tmp_path / "loop.y4m")
    x264.encode(["--qp", "30", "--dump-yuv", str(tmp_path / "decoded.yuv")], loop, tmp_path / "loop.264")
    source = np.stack([clip.frame(index) for index in [*range(8), *range(6, 0, -1)]]).astype(float)
    errors = (np.fromfile(tmp_path / "decoded.yuv", np.uint8).reshape(source.shape) - source) ** 2
    y, u, v = (10 * np.log10(255**2 / plane.mean()) for plane in np.split(errors, [6144, 7680], axis=1))
    assert quality.measure(tmp_path / "loop.264", loop).psnr == pytest.approx((6 * y + u + v) / 8, abs=0.001)
    with pytest.raises(Failure, match="14 of 8 frames"):
        quality.measure(tmp_path / "loop.264", clip)


def test_one_wrong_sample_names_its_frame(clip, tmp_path):
    frames = bytearray(clip.frames * clip.frame_bytes)
    (tmp_path / "reconstruction").write_bytes(frames)
    frames[3 * clip.frame_bytes + 5] = 1
    with pytest.raises(Failure, match="in frame 3"):
        quality.require_same_frames(io.BytesIO(frames), tmp_path / "reconstruction", clip, "FFmpeg")


def test_occupancy_joins_the_model_the_sweep_and_the_profile(tmp_path):
    name = "void cudah264::enter<cudah264::Convert, cudah264::NoScratch, (int)1, &run>(T1, int)"
    achieved = kernels.METRICS["ncu_achieved"]
    values = [
        (0, profiler.DURATION, "3,000"),
        (0, achieved, "40"),
        (1, profiler.DURATION, "1,000"),
        (1, achieved, "8"),
    ]
    lines = ["==PROF== Connected", '"ID","Kernel Name","Metric Name","Metric Value"']
    lines += [f'"{launch}","{name}","{metric}","{value}"' for launch, metric, value in values]
    blocks = [{"warps_per_block": n, "model_warps": 16 * n} for n in (1, 2, 3)]
    needs = {"registers": 32, "scratch_bytes": 0, "warps_per_item": 1, "chosen_warps_per_block": 2}
    model = [{"kernel": kernel, "blocks": blocks} | needs for kernel in ("denoise", "convert")]
    times = {1: {"convert": 9.0}, 2: {"convert": 7.0}}
    rows = kernels.occupancy_rows(
        model, times, {2: kernels.weigh_profile(profiler.read_launches("\n".join(lines)))}
    )
    assert [(row["us"], row["chosen"], row["ncu_achieved"]) for row in rows] == [
        (9, False, None),
        (7, True, 32),
    ]
    plots.occupancy(rows, tmp_path / "occupancy.png")
    assert (tmp_path / "occupancy.png").exists()


def test_a_floor_is_the_time_that_a_resource_is_busy_for_a_frame():
    issue, memory = floors.SHARES.values()
    launches = [
        profiler.Launch("commit", {profiler.DURATION: ns, issue: percent, memory: 1})
        for ns, percent in ((100_000, 10), (300_000, 20))
    ]
    assert floors.floor_rows({"commit": 190, "copy": 60}, launches, frames=2) == [
        {"stage": "commit", "us": 190, "issue_us": 35, "memory_us": 2},
        {"stage": "copy", "us": 60, "issue_us": None, "memory_us": None},
    ]
    assert profiler.stage_names()["SearchWindow"] == "search-window"


def test_speed_and_latency_follow_from_the_times_at_the_pads():
    # Three frames, 10 ms apart, of which the second is a B-frame and so comes out last.
    times = {"created_us": 0, "epoch_us": 99_000, "cpu_us": 6000, "input_us": [100_000, 110_000, 120_000]}
    times |= {"output_us": [103_000, 124_000, 130_000], "output_pts": [0, 20_000_000, 10_000_000]}
    unused = {"input_caps": "", "output_dts": [], "output_bytes": [], "digest": "", "stats": {}}
    run = Run(input_pts=[0, 10_000_000, 20_000_000], **times, **unused)
    assert (run.fps, run.cpu_ms_per_frame, run.start_up_ms) == (100, 2, 103)
    assert run.latencies_ms().tolist() == [3, 20, 4]
    assert run.lateness_ms().tolist() == [4, 21, 5]


@pytest.mark.parametrize("limit", [5, 64, 100])
def test_the_search_finds_the_most_streams_that_hold(monkeypatch, limit):
    monkeypatch.setattr(live, "holds", lambda bench, config, count, seconds: count <= limit)
    rows = []
    live.streams(
        SimpleNamespace(
            configs=[Config.parse("veryfast")],
            arguments=SimpleNamespace(count=64, most=10, seconds=1, trial=1),
            report=SimpleNamespace(add=lambda table, row: rows.append(row)),
        )
    )
    assert rows == [{"config": "veryfast", "held": limit, "not_held": limit + 1}]


def test_entropy_coding_is_measured_for_the_plain_presets_that_use_cabac(bench):
    result = bench("floors veryfast,zerolatency medium ultrafast tune=fastdecode --length 8", status=1)
    # The kernels' floors fail, since they need a GPU.
    assert len(result["failures"]) == 4 and not any("entropy" in failure for failure in result["failures"])
    first, second = result["entropy"]
    assert (first["config"], second["config"]) == ("veryfast,zerolatency", "medium")
    for row in (first, second):
        assert row["bins"] > 2 * 24  # Each macroblock has at least two.
        assert {"arithmetic_us", "one_thread_us"} <= row.keys()
    assert first["bins"] != second["bins"]


def test_compression_and_speed_give_the_plots(bench, root, tmp_path):
    rows = bench("compression medium --exact")["bd_rate_percent"]
    assert column(rows, "metric")[:2] == ["psnr", "ssim_db"] and rows[0]["mean"] != rows[1]["mean"]
    row = rows[0]
    curves = [[Point(p["bytes"], p["psnr"], 0) for p in row[side]["bars"]] for side in ("ours", "x264")]
    for curve in curves:
        assert len(curve) == 4
        assert all(a.psnr > b.psnr and a.bytes > b.bytes for a, b in pairwise(curve))
    assert row["bars"] == pytest.approx(quality.bd_rate(*curves)) and row["bars"] != 0
    assert row["mean"] == row["bars"]
    result = bench("speed medium --length 20 --repeats 1 --cores 0 1")
    assert [row["cores"] for row in result["speed"]] == ["all", 1]
    assert all(row["psnr"] >= row["x264_psnr"] for row in result["speed"])
    subprocess.run([root / "tools/bench", "plot", *tmp_path.glob("*.json"), "--output", tmp_path], check=True)
    plots = {
        "rd-medium.png",
        "speed-against-bd-rate.png",
        *(f"rd-medium-{r['metric']}.png" for r in rows[1:]),
    }
    assert {path.name for path in tmp_path.glob("*.png")} == plots


def test_vmaf_gets_the_decoded_frames_and_gives_a_mean_and_the_worst_twentieth(clip, tmp_path, monkeypatch):
    """A script stands in for Netflix's program, which Debian does not package."""
    scores = json.dumps({"frames": [{"metrics": {"vmaf": score}} for score in [90] * 38 + [40, 60]]})
    program = tmp_path / "vmaf"
    program.write_text(f'#!/bin/bash\ncat "$4" >{tmp_path}/got.y4m\necho \'{scores}\' >"${{@: -1}}"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    stream = tmp_path / "lossless.264"
    subprocess.run(["x264", "--quiet", "--qp", "0", "-o", stream, clip.path], check=True)
    assert quality.with_vmaf(Point(1, 2, 3), stream, clip) == Point(1, 2, 3, 88, 50)
    got = Clip.open(tmp_path / "got.y4m")
    assert got.frames == clip.frames and (got.frame(5) == clip.frame(5)).all()


def test_one_failure_does_not_stop_the_rest(bench):
    result = bench("stages colour=red ultrafast --length 4", status=1)
    assert len(result["failures"]) == 1 and "colour" in result["failures"][0]
    assert [row["config"] for row in result["overlap"]] == ["ultrafast"]


def column(rows, name):
    return [row[name] for row in rows]


def test_each_search_runs_kernels_of_its_own(bench):
    rows = bench("searches --range 16")["searches"]
    assert column(rows, "config") == ["me=full", "me=fast", "me=adaptive"]
    full, fast, _ = ({name for name in row["stages"][0] if name.startswith("search")} for row in rows)
    assert fast and full - fast
    assert column(rows, "clips") == [1, 1, 1] and rows[0]["bd_rate"] == 0


def test_each_case_of_rate_control_is_judged_at_its_own_rate(bench):
    rows = {row["case"]: row for row in bench("rate ultrafast --seconds 1.5")["rate"]}
    assert column(rows.values(), "runs") == [3, 3, 3, 1, 1, 1, 1, 1, 1]
    high, middle, low = column(rows["cbr"]["results"], "kbps")
    assert high > middle > low
    assert column(rows["cbr, halved"]["results"], "kbps") == [middle // 2]
    # An encoder that had not been told of the change would be near 200.
    assert 50 < rows["cbr, halved"]["most_percent"] < 150
    assert rows["cbr, one frame"]["results"] != rows["cbr"]["results"]


def test_sizes_are_mosaics_of_one_clip(bench):
    rows = bench("sizes ultrafast --length 8 --repeats 1")["sizes"]
    assert column(rows, "size") == ["96x64", "192x128", "384x256"]
    for row, pixels in zip(rows, (96 * 64, 192 * 128, 384 * 256), strict=True):
        assert row["ps_per_pixel"] * row["fps"] * pixels == pytest.approx(1e12)


def test_each_live_frame_has_a_latency_or_counts_as_dropped(bench):
    rows = bench("latency ultrafast --seconds 0.2")["latency"]
    assert column(rows, "element") == ["cudah264enc", "x264enc"]
    assert [len(row["latencies_ms"]) + row["dropped"] for row in rows] == [12, 12]


def test_live_streams_report_their_drops_and_their_memory(bench):
    (row,) = bench("streams ultrafast --count 2 --seconds 0.2")["streams"]
    assert row["streams"] == 2 and 0 <= row["dropped"] < 2 * 6 and row["host_mib"] > 0


def test_the_forms_of_the_transforms_agree(bench):
    # The command fails where a form's coefficients are wrong.
    rows = bench("transforms")["transforms"]
    assert len(rows) == len({(row["size"], row["form"]) for row in rows}) == 6


def test_each_filter_runs_the_kernel_that_it_is_named_for(bench):
    rows = bench("filters --length 3")["filters"]
    kinds = ["convert"] * 5 + ["scale"] * 2 + ["denoise", "blur", "deinterlace", "tone-map"]
    for row, kind in zip(rows, kinds, strict=True):
        assert any(name.startswith(kind) for name in row["kernels"]), row
    assert column(rows, "cpu_element") == ["videoconvert"] * 5 + ["videoscale"] * 2 + [None] * 4


def test_both_deinterlacers_are_scored_against_the_frames_of_their_first_fields(bench):
    rows = bench("deinterlacing --length 2")["deinterlacing"]
    assert column(rows, "first_field") == ["top", "bottom"]
    assert all(min(row["bwdif_db"], row["deinterlaced_db"]) > row["woven_db"] + 1 for row in rows)
    assert min(column(rows, "gain_db")) > -0.5


def test_the_file_encoder_is_timed_on_every_frame_of_a_looped_clip(bench):
    rows = bench("files ultrafast --length 20 --repeats 1 --decoder avdec_h264")["files"]
    assert column(rows, "program") == ["cudah264", "element", "cudah264"]
    assert column(rows, "frames") == [28, 28, 28]
    assert all(row["fps"] > 0 for row in rows)


def test_transcoding_gives_the_same_bytes_by_both_routes(bench):
    rows = bench("transcode ultrafast --length 20 --decoder avdec_h264")["transcode"]
    assert column(rows, "frames") == [28, 28, 14]
    direct, through_system_memory, peer = column(rows, "digest")
    assert direct == through_system_memory != peer


def test_equality_makes_all_four_comparisons(bench):
    (row,) = bench("equality medium --copies 2 --decoder avdec_h264")["equality"]
    assert [row[name] for name in ("ffmpeg", "avdec_h264", "side_by_side", "cpu_backend")] == ["equal"] * 4
    assert row["frames"] == 8


def test_tensors_are_timed_at_no_less_psnr_than_libx264(bench):
    plain, with_sound = bench("tensors veryfast --repeats 1 --shapes 4x64x48 6x96x64+aac")["tensors"]
    assert all(row["psnr"] >= row["x264_psnr"] > 20 for row in (plain, with_sound))
    assert with_sound["bytes"] > plain["bytes"] + 4000


def test_streams_together_and_short_clips_are_timed_at_no_less_psnr_than_x264(bench):
    (long,) = bench("together veryfast --count 2 --length 12 --repeats 1")["together"]
    (short,) = bench("short_clips --shapes 5x48x32 --rgb --count 2 --rounds 2 --repeats 1")["short_clips"]
    assert short["clip"] == "bars 5x48x32"
    for row in (long, short):
        assert row["psnr"] >= row["x264_psnr"] > 20
        assert row["ratio"] == pytest.approx(row["fps"] / row["x264_fps"])


def test_clips_through_encode_many_are_decoded(bench):
    (row,) = bench("many_tensors --shapes 4x64x48 --count 2 --rounds 2 --repeats 1")["many_tensors"]
    assert row["psnr"] > 20


def test_a_file_takes_more_memory_than_a_live_stream(bench):
    file, live_stream = bench("memory medium ultrafast,zerolatency --length 100")["memory"]
    assert file["host_mib"] > live_stream["host_mib"] > 0


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p"])
def test_lossless_sizes_are_compared_in_the_clips_own_chroma_format(bench, clip, tmp_path, pixels):
    folder = tmp_path / "clips"
    folder.mkdir()
    # At this rate, FFmpeg repeats frames unless it is told not to.
    source = ["-r", "16", "-i", clip.path, "-pix_fmt", pixels]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *source, folder / "bars.y4m"], check=True)
    (row,) = bench("lossless ultrafast --frames 4", clips=folder)["lossless"]
    assert 1 < row["percent_of_raw"] < 50
    assert -50 < row["percent_over_x264"] < 0
