"""Containers, names, pipes, overwriting and `--set`."""

import os
import subprocess
from pathlib import Path

import pytest
from media import (
    COMMAND,
    FAST,
    NOISE,
    PICTURE,
    TONE,
    assert_looks_the_same,
    click,
    click_times,
    ffmpeg,
    probe,
    tracks,
)

from cudah264.files.errors import SetupError
from cudah264.files.properties import check_properties
from cudah264.session import Session


@pytest.mark.parametrize(
    ("name", "demuxer", "brand"),
    [
        ("out.MKV", "matroska", None),
        ("out.ts", "mpegts", None),
        ("out.mov", "mov", "qt  "),
        ("out.avi", "mov", "isom"),
        ("out", "mov", "isom"),
    ],
)
def test_the_suffix_chooses_the_container(encode, name, demuxer, brand):
    ffmpeg(f"{PICTURE} {TONE} in.mkv")
    encode("in.mkv", name)
    found = probe(name, "-show_format")["format"]
    assert (found["format_name"].split(",")[0], found.get("tags", {}).get("major_brand")) == (demuxer, brand)
    assert [track["codec_name"] for track in tracks(name)] == ["h264", "aac"]
    assert_looks_the_same(name, "in.mkv")


def test_the_index_comes_first(encode):
    ffmpeg(f"{PICTURE} in.mkv")
    encode("in.mkv", "out.mp4")
    data = Path("out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.parametrize(
    "stem", ['l\'été "à" ! $(touch x) %d', os.fsdecode(b"latin \xe9"), "concat:a|b", "-x", "pipe:1"]
)
def test_names_are_only_names(stem):
    ffmpeg(f"{PICTURE} -frames:v 2 in.mp4")
    os.rename("in.mp4", f"{stem}.mp4")
    for output in ([], [f"{stem}.mkv"]):
        subprocess.run([*COMMAND, *FAST, "--", f"{stem}.mp4", *output], check=True, capture_output=True)
    assert sorted(os.listdir()) == [f"{stem}-h264.mp4", f"{stem}.mkv", f"{stem}.mp4"]


def test_the_longest_name_gives_one_that_fits(encode):
    name = "é" * 125 + ".mp4"
    ffmpeg(f"{PICTURE} -frames:v 1 {name}")
    encode(name)
    assert sorted(os.listdir()) == ["é" * 117 + "-h264.mp4", name]


def test_a_playlist_does_not_lead_to_other_files(encode):
    ffmpeg(f"{PICTURE} private.mp4")
    Path("in.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    assert "text file" in encode("in.mp4", "out.mp4", status=1).err


@pytest.mark.parametrize(
    ("name", "options", "container"),
    [
        ("index-last.mp4", "", "mp4"),
        ("fragments.mp4", "-movflags frag_keyframe+delay_moov", "ts"),
        ("in.ts", "-c:v h264 -c:a aac", "mp4"),
        ("in.ts", "-c:v h264 -c:a aac", "mkv"),
        ("in.mkv", "-c:a flac", "mkv"),
    ],
)
def test_a_pipe_can_be_either_end(name, options, container):
    ffmpeg(f"{PICTURE} {click(0.5, 48000)} -qp 0 {options} {name}")
    command = [*COMMAND, "-", "-", "--format", container, *FAST]
    done = subprocess.run(command, input=Path(name).read_bytes(), capture_output=True, check=True)
    assert os.listdir() == [name] and b"the pipe: 25 frames" in done.stderr
    Path("out").write_bytes(done.stdout)
    assert_looks_the_same("out", name)
    assert click_times("out") == pytest.approx(click_times(name), abs=0.004)


def test_a_pipe_that_closes_is_named(long_noise):
    with subprocess.Popen(
        [*COMMAND, long_noise, "-", *FAST], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.read(100)
        run.stdout.close()
        message = run.stderr.read()
    assert run.returncode == 1 and b"cannot write the output: Broken pipe" in message
    assert b"Traceback" not in message


def test_nothing_is_overwritten(encode):
    ffmpeg(f"{PICTURE} in.mp4")
    before = Path("in.mp4").read_bytes()
    Path("in-h264.mp4").symlink_to("in.mp4")
    for output in ("in.mp4", "in-h264.mp4", "--set=recon-location=in.mp4"):
        assert "exists already" in encode("in.mp4", output, status=1).err
    for output in ("in.mp4", "in-h264.mp4"):
        assert "is the input" in encode("in.mp4", output, "--overwrite", status=1).err
    assert encode("in.mp4").out.startswith("in-h264-2.mp4")
    assert Path("in.mp4").read_bytes() == before


def test_only_a_whole_output_overwrites_a_file(encode):
    ffmpeg(f"{NOISE} -t 1 whole.mkv")
    Path("cut.mkv").write_bytes(Path("whole.mkv").read_bytes()[:-20_000])
    Path("out.mp4").write_text("old")
    Path("out.mp4").chmod(0o600)
    os.mkfifo("fifo")
    assert "Nothing was written" in encode("absent.mkv", "out.mp4", "--overwrite", status=1).err
    assert "out-partial.mp4" in encode("cut.mkv", "out.mp4", "--overwrite", status=1).err
    assert "is not a file" in encode("whole.mkv", "fifo", "--overwrite", status=1).err
    assert Path("out.mp4").read_text() == "old" and tracks("out-partial.mp4")
    encode("whole.mkv", "out.mp4", "--overwrite")
    assert tracks("out.mp4")[0]["nb_read_frames"] == "25" and Path("out.mp4").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir()) == ["cut.mkv", "fifo", "out-partial.mp4", "out.mp4", "whole.mkv"]


@pytest.mark.parametrize(
    ("name", "spelling", "plain"),
    [
        ("cabac", "No", "false"),
        ("scenecut", "t", "true"),
        ("quantizer", "0x10", "16"),
        ("quantizer", "020", "16"),
        ("quantizer", "+20", "20"),
        ("quantizer", "min", "0"),
        ("key_int_max", "5", "5"),
        ("speed-preset", "0x3", "veryfast"),
        ("tune", "+zerolatency+0x2", "fastdecode+zerolatency"),
        ("pass", "crf", "qual"),
        ("pass", "cqp", "quant"),
        ("preset", "veryslow", "p7"),
        ("ip-factor", ".5", "0.5"),
        ("min-force-key-unit-interval", "1000", "1000"),
        ("min-force-key-unit-interval", "max", "1000000000000000000"),
        ("min-force-key-unit-interval", "-1", "1000000000000000000"),
        ("gop-size", "max", "2147483647"),
        ("gop-size", "0xffffffff", "-1"),
        ("vbv-buffer-size", "MAX", "4294967295"),
        ("vbv-buffer-size", "-1", "4294967295"),
        ("bitrate", "big_endian", "4321"),
        ("const-quality", "+20.5", "20.5"),
        ("const-quality", "0x14", "20"),
    ],
)
def test_a_value_may_be_spelt_as_for_gst_launch(name, spelling, plain):
    spelt = Session(check_properties({name: spelling}).options)
    assert spelt.get_option(name) == Session({name: plain}).get_option(name) != None  # noqa: E711


@pytest.mark.parametrize(
    "setting",
    ["quantizer=-1", "quantizer=max", "quantizer=4294967316", "gop-size=min", "const-quality=+-1", "ref=1_0"],
)
def test_a_number_that_gst_launch_refuses_is_refused(setting):
    name, text = setting.split("=")
    with pytest.raises(SetupError, match="is not a value"):
        check_properties({name: text})


def test_properties_that_only_the_element_has_are_accepted(encode):
    ffmpeg(f"{PICTURE} -frames:v 2 in.mp4")
    settings = ["name=a b", "qos=true", "byte-stream=yes", "cc-insert=insert-and-drop", "output-height=32"]
    encode("in.mp4", "out.mp4", *(f"--set={setting}" for setting in settings))
    assert tracks("out.mp4")[0]["height"] == 32
