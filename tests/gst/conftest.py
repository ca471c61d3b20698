import hashlib
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()

# Ends the last job once all its threads have slept through 30 looks. On a busy machine a thread that has work
# to do is never asleep, however long that takes.
UNTIL_ENDED_OR_HUNG = """
    for ((looks = 0; looks < 30; ++looks)); do
      kill -0 $! 2>/dev/null || { wait $!; exit; }
      if grep -qs '^State:.[RD]' /proc/$!/task/*/status; then looks=0; fi
      sleep 0.1
    done
    kill $!
"""


@pytest.fixture
def shell(tmp_path, tmp_path_factory):
    """Runs a bash script in an empty folder that has `build` in it. A networked one has only loopback."""
    (tmp_path / "build").symlink_to(BUILD)
    registry = tmp_path_factory.getbasetemp() / "registry.bin"
    environment = {**os.environ, "GST_PLUGIN_PATH": str(BUILD / "gst"), "GST_REGISTRY": str(registry)}

    def run(script, networked=False):
        isolation = [ROOT / "tests/loopback-only"] if networked else []
        command = [*isolation, "timeout", "600", "bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode == 77:
            pytest.skip(done.stderr.strip())
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def decoded_frames(shell):
    """Counts a file's H.264 frames by decoding them, and fails on the decoder's least complaint."""

    def count(name):
        report = shell(
            "ffprobe -v error -count_frames -select_streams v -show_entries stream=codec_name,nb_read_frames "
            f"-of csv=p=0 {name} 2>&1"
        )
        codec, frames = report.splitlines()[0].split(",")[:2]
        assert codec == "h264" and set(report.split()) == {report.split()[0]}, report
        return int(frames)

    return count


@pytest.fixture
def pictures(shell):
    """Decodes each file by itself, and gives each video stream's pictures as MD5s. A complaint fails."""

    def decode(*names):
        inputs = " ".join(f"-threads 1 -i {name}" for name in names)
        maps = " ".join(f"-map {index}:v" for index in range(len(names)))
        report = shell(f"ffmpeg -v error {inputs} {maps} -fps_mode passthrough -f framemd5 - 2>&1")
        sums = defaultdict(list)
        for line in report.splitlines():
            if not line.startswith("#"):
                row = re.fullmatch(r"(\d+),.* ([0-9a-f]{32})", line)
                assert row, line
                sums[int(row[1])].append(row[2])
        return [sums[stream] for stream in sorted(sums)]

    return decode


@pytest.fixture
def raw_pictures(tmp_path):
    """Gives the MD5 of every picture in a file of raw I420, such as the encoder's reconstruction."""

    def read(name, width, height):
        data, size = (tmp_path / name).read_bytes(), width * height * 3 // 2
        return [hashlib.md5(data[start : start + size]).hexdigest() for start in range(0, len(data), size)]

    return read


@pytest.fixture
def probe(shell):
    """Gives the values that ffprobe shows for one entry of a file's video, such as `frame=pict_type`."""

    def values(name, entry):
        return shell(
            f"ffprobe -v error -select_streams v -show_entries {entry} -of default=nw=1:nk=1 {name}"
        ).split()

    return values


@pytest.fixture
def launch(shell):
    """Runs a gst-launch-1.0 line to its end."""

    def run(line):
        # GStreamer 1.22's segmenters may hang after their last segment, behind x264enc too. The files tell
        # whether they got so far.
        if re.search("dashsink|hlssink2|splitmuxsink", line):
            # The first command fills the registry, for which the second would sleep.
            line = f"gst-inspect-1.0 --exists fakesink; {line} & {UNTIL_ENDED_OR_HUNG}"
        shell(line)

    return run
