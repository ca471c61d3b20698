"""Every row of the manual's "When it goes wrong"."""

import fcntl
import os
import pty
import resource
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import av
import numpy as np
import pytest
from media import (
    COMMAND,
    FAST,
    NOISE,
    PICTURE,
    TONE,
    assert_looks_the_same,
    ffmpeg,
    frame_times,
    probe,
    shown,
    tracks,
)

CUT_FILES = [
    ("in.mkv", ""),
    ("in.webm", "-c:v libvpx -b:v 5M -deadline realtime"),
    ("in.avi", ""),
    ("in.mp4", "-movflags faststart"),
    ("in.mp4", "-movflags frag_keyframe+empty_moov"),
    ("in.flv", "-c:v h264"),
]


@pytest.mark.parametrize(("name", "options"), CUT_FILES)
def test_a_cut_off_file_is_named_and_its_start_is_kept(encode, name, options):
    ffmpeg(f"{NOISE} {TONE} -t 1 -g 5 {options} {name}")
    os.truncate(name, os.stat(name).st_size * 2 // 3)
    assert f"{name}: it is cut off. What was encoded" in encode(name, "out.mp4", status=1).err
    assert 8 <= len(shown("out.mp4", 160, 96)) < 25


@pytest.mark.parametrize(("name", "options"), CUT_FILES[:-1])
def test_a_file_that_lacks_only_its_last_frame_is_cut_off(encode, name, options):
    ffmpeg(f"{PICTURE} -bf 0 {options} {name}")
    last = probe(name, "-show_packets")["packets"][-1]
    for size in (int(last["pos"]) + int(last["size"]) // 2, int(last["pos"]) - 2):
        os.truncate(name, size)
        assert "it is cut off" in encode(name, status=1).err


@pytest.mark.parametrize(("name", "size"), [("in.mp4", 50_000), ("in.mkv", 200)])
def test_a_file_that_has_lost_its_index_or_header_leaves_nothing(encode, name, size):
    ffmpeg(f"{NOISE} -t 1 {name}")
    os.truncate(name, size)
    message = encode(name, "out.mp4", status=1).err
    assert f"{name}: it is cut off" in message and "Nothing was written" in message
    assert os.listdir() == [name]


def test_a_matroska_file_that_lacks_only_a_b_frame_is_cut_off_and_one_with_a_tail_is_not(encode):
    ffmpeg(f"{PICTURE} -x264-params b-adapt=0:bframes=3 in.mkv")
    Path("tail.mkv").write_bytes(Path("in.mkv").read_bytes() + bytes(range(256)))
    last = probe("in.mkv", "-show_packets")["packets"][-1]
    assert float(last["pts_time"]) < 0.96
    os.truncate("in.mkv", int(last["pos"]) + 2)
    assert "it is cut off" in encode("in.mkv", status=1).err
    encode("tail.mkv")


def test_a_subtitle_that_lasts_to_the_end_does_not_hide_a_cut(encode):
    Path("cue.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nAll along\n")
    ffmpeg(f"{NOISE} -i cue.srt -t 1 in.mkv")
    os.truncate("in.mkv", os.stat("in.mkv").st_size * 2 // 3)
    assert "it is cut off" in encode("in.mkv", status=1).err


def test_an_avi_that_ends_with_a_whole_first_part_is_cut_off(encode):
    """So it is with one that is cut after its first GiB, where the first RIFF chunk ends."""
    ffmpeg(f"{PICTURE} in.avi")
    data = bytearray(Path("in.avi").read_bytes())
    length = data.index(b"strh") + 40
    data[length : length + 4] = (1000).to_bytes(4, "little")
    Path("in.avi").write_bytes(data)
    assert "it is cut off" in encode("in.avi", status=1).err


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("longer-sound.mkv", "-f lavfi -i sine=duration=12 -c:a mp2"),
        ("streamed.mkv", f"{TONE} -c:a ac3 -b:a 32k -qp 0 -live 1"),
        ("streamed.avi", f"{TONE} -seekable 0"),
        ("late.mkv", "-output_ts_offset 100"),
        ("late.flv", "-output_ts_offset 100"),
        ("pause.mkv", "-bf 0 -bsf:v 'setts=duration=if(eq(N\\,24)\\,3000\\,DURATION)'"),
        ("pause.avi", "-bf 0 -bsf:v 'setts=duration=if(eq(N\\,24)\\,75\\,DURATION)'"),
    ],
)
def test_a_whole_file_is_not_taken_for_a_cut_one(encode, name, options):
    ffmpeg(f"{PICTURE} {options} {name}")
    assert ": 25 frames" in encode(name).out


@pytest.mark.parametrize("name", ["in.ts", "in.y4m", "in.h264"])
def test_a_stream_that_states_no_length_counts_as_whole(encode, name):
    ffmpeg(f"{NOISE} -t 1 {name}")
    os.truncate(name, os.stat(name).st_size * 2 // 3)
    encode(name, "out.mp4")
    assert 8 <= len(shown("out.mp4", 160, 96)) < 25


@pytest.mark.parametrize(
    ("damaged", "status", "message"),
    [
        (slice(10, 12), 0, "2 damaged packets are left out"),
        (slice(15, 25), 1, "the rest of its video does not"),
    ],
)
def test_frames_that_do_not_decode_are_named(encode, damaged, status, message):
    ffmpeg(f"{PICTURE} -c:v png in.mov")
    packets = probe("in.mov", "-show_packets")["packets"][damaged]
    with open("in.mov", "r+b") as file:
        for packet in packets:
            file.seek(int(packet["pos"]))
            file.write(bytes(int(packet["size"])))
    assert message in encode("in.mov", "out.mp4", status=status).err
    assert len(shown("out.mp4")) == 25 - len(packets)


def test_an_animated_webp_is_encoded_where_ffmpeg_decodes_it_and_is_else_refused_by_name(encode):
    ffmpeg(f"{PICTURE} -frames:v 4 -lossless 1 moving.webp -frames:v 4 -c:v ffv1 same.mkv")
    if "webp_anim" in av.codecs_available:  # From PyAV 19 on.
        encode("moving.webp", "out.mp4")
        assert_looks_the_same("out.mp4", "same.mkv")
        assert frame_times("out.mp4") == pytest.approx([0, 0.04, 0.08, 0.12])
    else:
        assert "animated WebP" in encode("moving.webp", "out.mp4", status=1).err
        assert not Path("out.mp4").exists()


def test_bad_requests_name_their_cause_and_leave_nothing(encode):
    ffmpeg(f"{TONE} song.flac")
    ffmpeg(f"{PICTURE} in.mp4 -frames:v 1 cover.png")
    ffmpeg(f"{TONE} -i cover.png -map 0 -map 1 -c:v copy song.mp3")
    key = "1" * 32
    ffmpeg(
        f"{PICTURE} -encryption_scheme cenc-aes-ctr -encryption_key {key} -encryption_kid {key} locked.mp4"
    )
    Path("empty.mp4").touch()
    Path("zeros.mp4").write_bytes(bytes(5000))
    for name in ("letter.mp4", "letter.txt"):
        Path(name).write_text("Not a video at all.\n" * 50)
    before = sorted(os.listdir())
    for arguments, status, cause in [
        (["absent.mp4"], 1, "No such file"),
        (["absent%d.png"], 1, "No such file"),
        (["empty.mp4"], 1, "it is empty"),
        (["."], 1, "not a file"),
        (["letter.mp4"], 1, "text file"),
        (["letter.txt"], 1, "text file"),
        (["zeros.mp4"], 1, "no format that FFmpeg reads"),
        (["song.flac"], 1, "no video"),
        (["song.mp3"], 1, "no video"),
        (["locked.mp4"], 1, "it is encrypted"),
        (["*.mp4"], 1, "empty"),
        (["i*.mp4"], 1, "in.mp4 is not a still image"),
        (["in.mp4", "absent/out.mp4"], 1, "cannot create"),
        (["in.mp4", "--fps", "30"], 2, "has times of its own"),
        (["in.mp4", "--set", "colour=red"], 2, "no property colour"),
        (["in.mp4", "--set", "stats=x"], 2, "no property stats"),
        (["in.mp4", "--set", "speed-preset=warp"], 2, "'warp' is not a value"),
        (["in.mp4", "--set", "quantizer=999"], 2, "'999' is not a value"),
        (["in.mp4", "--set", "qos=maybe"], 2, "'maybe' is not a value"),
    ]:
        assert cause in encode(*arguments, status=status).err
        assert sorted(os.listdir()) == before


def test_a_gpu_that_is_asked_for_and_is_not_there_is_named(encode):
    ffmpeg(f"{PICTURE} in.mp4")
    message = encode("in.mp4", "--set=backend=cuda", "--set=cuda-device-id=99", status=1).err
    assert "Nothing was written" in message and os.listdir() == ["in.mp4"]


def wait_for_output(process):
    while process.poll() is None and not (os.path.exists("out.mp4") and os.stat("out.mp4").st_size > 50_000):
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_playable_file(long_noise, number):
    command = ["env", "--default-signal", *COMMAND, long_noise, "out.mp4", *FAST]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for_output(process)
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "interrupted. What was encoded until then is in" in message
    assert 0 < len(shown("out.mp4", 160, 96)) < 15000
    video, audio = (float(track["duration"]) for track in tracks("out.mp4"))
    assert audio == pytest.approx(video, abs=0.2)
    assert np.diff(frame_times("out.mp4")).max() < 0.075, "a frame is missing"


def test_a_terminal_shows_a_progress_bar_and_may_close(long_noise):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = ["env", "--default-signal", "setsid", "--ctty", *COMMAND, long_noise, "out.mp4", *FAST]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        printed = b""
        while b"%" not in printed:
            printed += os.read(ours, 1000)
        wait_for_output(process)
        os.close(ours)
    assert process.returncode == 130 and len(shown("out.mp4", 160, 96)) > 0


def test_a_full_disk_leaves_a_playable_file(long_noise):
    Path("disk").mkdir()
    on_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none disk && eval "$0"']
    if subprocess.run([*on_small_disk, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot mount a small file system")
    script = '"$@"; status=$?; cp disk/out.mp4 .; exit $status'
    command = [*on_small_disk, script, *COMMAND, long_noise, "disk/out.mp4", *FAST, "--set", "quantizer=1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 1 and "the disk is full. What was encoded until then" in done.stderr
    assert len(shown("out.mp4", 160, 96)) > 0


def test_a_failed_write_is_named_and_leaves_no_broken_file(long_noise):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [*COMMAND, long_noise, "out.mp4", *FAST]
    done = subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=limit_file_size)
    assert done.returncode == 1 and "cannot write the output: File too large" in done.stderr
    assert os.listdir() == []
