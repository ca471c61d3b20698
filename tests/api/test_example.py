"""examples/encode_y4m.c and the manual's program, judged by what FFmpeg decodes."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", ROOT / "build")).resolve()


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def make_input(folder, pixels="yuv420p"):
    source = ["-f", "lavfi", "-i", "testsrc2=s=96x64:d=0.4", "-pix_fmt", pixels, "-strict", "-1"]
    assert run("ffmpeg", *source, "in.y4m", folder=folder).returncode == 0


def encode(folder, *arguments):
    return run(BUILD / "examples/encode_y4m", *arguments, folder=folder)


def frames_in(folder):
    entries = ["-show_entries", "stream=nb_read_frames", "-of", "csv=p=0"]
    return int(run("ffprobe", "-count_frames", *entries, "out.264", folder=folder).stdout)


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv422p", "yuv444p10le", "gray"])
def test_what_it_writes_decodes_to_the_input(tmp_path, pixels):
    make_input(tmp_path, pixels)
    assert encode(tmp_path, "in.y4m", "out.264", "quantizer=12").returncode == 0
    assert frames_in(tmp_path) == 10
    luma = "[0]format=gray[a];[1]format=gray[b];[a][b]psnr"
    report = run(
        "ffmpeg", "-i", "out.264", "-i", "in.y4m", "-lavfi", luma, "-f", "null", "-", folder=tmp_path
    )
    assert float(re.search(r"PSNR y:([\d.]+)", report.stderr)[1]) > 38


def test_a_cut_off_file_keeps_its_whole_frames_and_fails(tmp_path):
    make_input(tmp_path)
    (tmp_path / "in.y4m").write_bytes((tmp_path / "in.y4m").read_bytes()[:-100])
    done = encode(tmp_path, "in.y4m", "out.264")
    assert done.returncode == 1 and "cut off" in done.stderr
    assert frames_in(tmp_path) == 9


@pytest.mark.parametrize(
    ("arguments", "words"), [(["out.264", "quality=3"], "no option"), (["./in.y4m"], "overwrite")]
)
def test_a_wrong_argument_is_named_before_anything_is_written(tmp_path, arguments, words):
    make_input(tmp_path)
    before = (tmp_path / "in.y4m").read_bytes()
    done = encode(tmp_path, "in.y4m", *arguments)
    assert done.returncode == 1 and words in done.stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_the_manuals_program_writes_its_second_of_video(tmp_path):
    page = (ROOT / "docs/guide/c-api.md").read_text()
    (tmp_path / "program.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    library = [f"-I{ROOT}/common/api", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lcudah264"]
    built = run("cc", "-std=c99", "-Wall", "-Werror", "program.c", *library, folder=tmp_path)
    assert built.returncode == 0, built.stderr
    assert run("sh", "-c", "./a.out >out.264", folder=tmp_path).returncode == 0
    assert frames_in(tmp_path) == 25


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p", "gray"])
def test_a_lossless_stream_and_its_reconstruction_are_the_input(tmp_path, pixels):
    make_input(tmp_path, pixels)
    options = ["backend=cpu", "speed-preset=superfast", "tune=lossless", "recon-location=recon"]
    done = encode(tmp_path, "in.y4m", "out.264", *options)
    assert (done.returncode, done.stderr) == (0, "")
    outputs = f"-map 0 -f rawvideo sent -map 1 -pix_fmt {pixels} -f rawvideo shown -map 1 -f rawvideo coded"
    assert run("ffmpeg", "-i", "in.y4m", "-i", "out.264", *outputs.split(), folder=tmp_path).returncode == 0
    assert (tmp_path / "shown").read_bytes() == (tmp_path / "sent").read_bytes()
    assert (tmp_path / "recon").read_bytes() == (tmp_path / "coded").read_bytes()
