"""The file encoder, from an MP4 on the disk to another."""

import hashlib
import time
from functools import partial
from pathlib import Path

from . import Failure, programs
from .config import Config
from .harness import Harness, sink
from .report import Row


def _make_source(bench: Harness) -> tuple[Path, int]:
    """A looped clip as a camera would have it, in H.264 with AAC, and its count of frames."""
    clip = bench.speed_clips[0]
    played = clip.played(clip.period, bench.temporary(".y4m")).path
    short, long = bench.temporary(".mp4"), bench.temporary(".mp4")
    programs.run(
        [*programs.FFMPEG, "-i", played, "-c:v", "libx264", "-preset", "veryfast", "-crf", "20", short]
    )
    played.unlink()
    loops = -(-bench.arguments.length // clip.period)
    tone = f"sine=sample_rate=48000:duration={float(loops * clip.period / clip.fps)}"
    sources = ["-stream_loop", str(loops - 1), "-i", str(short), "-f", "lavfi", "-i", tone]
    programs.run([*programs.FFMPEG, *sources, "-c:v", "copy", "-c:a", "aac", long])
    return long, loops * clip.period


def _check_frames(path: Path, frames: int) -> None:
    count = ["-threads", "0", "-select_streams", "v", "-count_frames"]
    shown = ["-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    if (decoded := int(programs.run(["ffprobe", "-v", "error", *count, *shown, path]))) != frames:
        raise Failure(f"FFmpeg decodes {decoded} of {frames} frames")


def _time_command(bench: Harness, config: Config, source: Path, use_nvdec: bool) -> tuple[Row, Path]:
    try:
        from cudah264.files.transcode import Progress, SetupError, TranscodeError, transcode
    except ImportError as error:
        raise Failure(f"the cudah264 package is not installed: {error}") from None

    seen: list[Progress] = []
    properties = config.properties(bench.arguments.point)
    output, cpu_seconds = bench.temporary(".mp4"), time.process_time()
    try:
        result = transcode(source, output, properties, seen.append, use_nvdec=use_nvdec)
    except (SetupError, TranscodeError) as error:
        raise Failure(f"{config.name}: {error}") from None
    # The last frames come at once, from the lookahead, and would flatter the rate.
    midway = [progress for progress in seen if 0.05 < progress.frames / result.frames < 0.95]
    steady = None
    if len(midway) > 1:
        steady = (midway[-1].frames - midway[0].frames) / (midway[-1].seconds - midway[0].seconds)
    return {
        "program": "cudah264",
        "decoder": result.decoder,
        "frames": result.frames,
        "read_on_gpu": result.frames_on_gpu,
        "fps": result.frames / result.seconds,
        "steady_fps": steady,
        "cpu_ms": 1000 * (time.process_time() - cpu_seconds) / result.frames,
    }, output


def _time_element(bench: Harness, config: Config, source: Path) -> tuple[Row, Path]:
    """The video alone, and without start-up."""
    output, decoder = bench.temporary(".mp4"), bench.arguments.decoder
    reader = ["filesrc", f"location={source}", "!", "qtdemux", "!", "h264parse", "!", decoder]
    element = [word.replace("byte-stream", "avc") for word in config.cudah264enc(bench.arguments.point)]
    run = bench.run([*reader, "!", *element, "!", "mp4mux", *sink(output)], config)
    return {
        "program": "element",
        "decoder": decoder,
        "frames": run.frames,
        "read_on_gpu": int(run.stats.get("device-frames", 0)),
        "fps": run.fps,
        "steady_fps": None,
        "cpu_ms": run.cpu_ms_per_frame,
    }, output


def files(bench: Harness) -> None:
    """The `cudah264` command's transcode of an H.264 MP4, by NVDEC and in software, beside the element's."""
    source, frames = _make_source(bench)
    for config in bench.configs:
        outputs: dict[tuple[str, bytes], Path] = {}  # One for each program and digest.
        for measure in (
            partial(_time_command, use_nvdec=True),
            partial(_time_element),
            partial(_time_command, use_nvdec=False),
        ):
            with bench.attempt(config.name):
                runs = [measure(bench, config, source) for _ in range(bench.arguments.repeats)]
                best = max((row for row, _ in runs), key=lambda row: row["fps"])
                bench.report.add("files", {"config": config.name, **best, "first_run_fps": runs[0][0]["fps"]})
                # An MP4 of the element's holds the time at which it was made.
                for row, output in runs if best["program"] == "cudah264" else runs[:1]:
                    outputs[row["program"], hashlib.sha256(output.read_bytes()).digest()] = output
        if sum(program == "cudah264" for program, _ in outputs) > 1:
            bench.report.fail(f"{config.name}: the bytes depend on the decoder or on the run")
        bench.each(config.name, partial(_check_frames, frames=frames), outputs.values())
