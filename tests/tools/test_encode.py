"""tools/encode: the sample, and the way to the command, whose own tests are in tests/python/files."""

import os
import shlex
import signal
import subprocess
import time

import pytest

FAST = ["--set", "speed-preset=ultrafast"]
SMALL = [*FAST, "--set", "output-height=36"]


def codecs(path):
    entries = ["-count_frames", "-show_entries", "stream=codec_name,nb_read_frames"]
    command = ["ffprobe", "-v", "error", *entries, "-of", "csv=p=0", path]
    return [line.split(",")[:2] for line in subprocess.check_output(command, text=True).split()]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def encode(root):
    def run(*arguments, status=0):
        command = [root / "tools/encode", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_with_no_input_it_encodes_a_sample_with_a_line_that_it_prints(encode, tmp_path):
    done = encode(*SMALL, "--set", 'name=a "b" ! c')
    assert done.stdout.startswith("sample-h264.mp4: 90 frames") and "backend" in done.stdout
    video, audio = codecs("sample-h264.mp4")
    assert (video, audio[0]) == (["h264", "90"], "aac")

    (line,) = (line for line in done.stderr.splitlines() if "gst-launch-1.0" in line)
    assert {"cudah264enc", "output-height=36"} <= set(shlex.split(line))
    os.remove("sample-h264.mp4")
    subprocess.run(["sh", "-c", line], check=True, timeout=300)
    assert codecs("sample-h264.mp4")[0] == ["h264", "90"]


def test_the_sample_leaves_the_checkout_clean(root):
    if not (root / ".git").exists():
        pytest.skip("this is no checkout")
    for name in ("sample-h264.mp4", "sample-h264-2.mp4"):
        subprocess.run(["git", "-C", root, "check-ignore", "-q", name], check=True)


def test_a_wrong_property_leaves_no_sample(encode):
    assert "no property colour" in encode("--set", "colour=red", status=2).stderr
    assert "'warp' is not a value" in encode("--set", "speed-preset=warp", status=2).stderr
    assert os.listdir() == []


def test_ctrl_c_leaves_a_playable_sample(root):
    command = ["env", "--default-signal", root / "tools/encode", *FAST, "--set", "quantizer=1"]
    with subprocess.Popen(
        [*command, "--set", "tune=zerolatency"], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (os.listdir() and os.stat("sample-h264.mp4").st_size > 1000):
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "the sample: interrupted. What was encoded" in message
    assert int(codecs("sample-h264.mp4")[0][1]) > 0


def test_given_a_file_it_runs_the_command(encode, tmp_path):
    (tmp_path / "av.py").write_text("raise SystemExit('the working folder is no place to import from')")
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=s=96x64:d=0.2", "in.gif"], check=True
    )
    assert encode("in.gif", *FAST, "out.mkv").stdout.startswith("out.mkv: 5 frames")
    assert codecs("out.mkv") == [["h264", "5"]]
    assert "tools/encode: in.gif: out.mkv exists already" in encode("in.gif", "out.mkv", status=1).stderr
