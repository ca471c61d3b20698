"""The file encoder, from an MP4 on the disk to another."""

import hashlib
import time
from pathlib import Path

from . import Failure, programs
from .harness import Harness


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


def _count_frames(path: Path) -> int:
    count = [
        "-threads",
        "0",
        "-select_streams",
        "v",
        "-count_frames",
        "-show_entries",
        "stream=nb_read_frames",
    ]
    return int(programs.run(["ffprobe", "-v", "error", *count, "-of", "csv=p=0", path]))


def files(bench: Harness) -> None:
    """The `cudah264` command's transcode of an H.264 MP4, decoded by NVDEC and in software."""
    try:
        from cudah264.files.transcode import SetupError, TranscodeError, transcode
    except ImportError as error:
        raise Failure(f"the cudah264 package is not installed: {error}") from None

    source, frames = _make_source(bench)
    for config in bench.configs:
        properties = config.properties(bench.arguments.point)
        digests = set()
        for use_nvdec in (True, False):
            runs = []
            for _ in range(bench.arguments.repeats):
                output, cpu_seconds = bench.temporary(".mp4"), time.process_time()
                try:
                    result = transcode(source, output, properties, use_nvdec=use_nvdec)
                except (SetupError, TranscodeError) as error:
                    raise Failure(f"{config.name}: {error}") from None
                runs.append((result.seconds, time.process_time() - cpu_seconds))
                digest = hashlib.sha256(output.read_bytes()).hexdigest()
                if digest not in digests and (decoded := _count_frames(output)) != frames:
                    raise Failure(f"{config.name}: FFmpeg decodes {decoded} of {frames} frames")
                digests.add(digest)
                output.unlink()
            seconds, cpu_seconds = min(runs)
            row = {
                "config": config.name,
                "decoder": result.decoder,
                "frames": result.frames,
                "read_on_gpu": result.frames_on_gpu,
                "fps": frames / seconds,
                "first_run_fps": frames / runs[0][0],
                "cpu_ms": 1000 * cpu_seconds / frames,
            }
            bench.report.add("files", row)
        if len(digests) > 1:
            bench.report.fail(f"{config.name}: the bytes depend on the decoder or on the run")
