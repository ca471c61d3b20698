import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()


@pytest.fixture
def shell(tmp_path, tmp_path_factory):
    """Runs a bash script in an empty folder that has `build` in it. A networked one has only loopback."""
    (tmp_path / "build").symlink_to(BUILD)
    registry = tmp_path_factory.getbasetemp() / "registry.bin"
    environment = {**os.environ, "GST_PLUGIN_PATH": str(BUILD / "gst"), "GST_REGISTRY": str(registry)}

    def run(script, networked=False):
        isolation = [ROOT / "tests/loopback-only"] if networked else []
        command = [*isolation, "timeout", "200", "bash", "-euo", "pipefail", "-c", script]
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
