"""What a program that was written against version 1.0 of cudah264_batch may import and call."""

import sys
from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from threading import Event

import av
import pytest

from cudah264.files import command
from cudah264_batch import encode
from cudah264_batch.library import mp4_names
from cudah264_batch.properties import add_set_option
from cudah264_batch.transcode import DEFAULT_PROPERTIES, SetupError, TranscodeError, transcode

QUICK = {"speed-preset": "ultrafast", "output-height": "36"}


def assert_is_the_sample(path):
    with av.open(str(path)) as file:
        assert "mp4" in file.format.name
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        assert len({frame.to_ndarray().tobytes() for frame in file.decode(video=0)}) > 45
        assert file.streams.video[0].frames == 90 and file.duration == pytest.approx(3e6, abs=5e4)


def test_transcode_with_no_source_makes_an_mp4_of_the_sample_whatever_the_suffix(tmp_path):
    assert transcode(None, tmp_path / "out.ts", QUICK).frames == 90
    assert_is_the_sample(tmp_path / "out.ts")


def test_the_command_with_no_input_encodes_the_sample(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "stop_on_signals", Event)
    monkeypatch.setattr(sys, "argv", ["encode", *(f"--set={name}={text}" for name, text in QUICK.items())])
    assert encode.main() == 0
    assert capfd.readouterr().out.startswith("sample-h264.mp4: 90 frames")
    assert_is_the_sample("sample-h264.mp4")


def test_failures_have_their_classes(tmp_path):
    with pytest.raises(SetupError):
        transcode(Path("absent.mp4"), tmp_path / "out.mp4", {"colour": "red"})
    with pytest.raises(TranscodeError) as failure:
        transcode(Path("absent.mp4"), tmp_path / "out.mp4")
    assert failure.value.kept is False


def test_the_helpers_for_names_and_properties_are_there():
    assert list(islice(mp4_names("a", "-h264"), 2)) == ["a-h264.mp4", "a-h264-2.mp4"]
    add_set_option(parser := ArgumentParser())
    assert parser.parse_args(["--set", "quantizer=20"]).set == [("quantizer", "20")]
    assert DEFAULT_PROPERTIES == {"tune": "high-quality"}
