"""tools/encode, on inputs as people have them."""

import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

PICTURE = ["-f", "lavfi", "-i", "testsrc2=size=96x64:rate=25:duration=1"]
TONE = ["-f", "lavfi", "-i", "sine=duration=1"]
# Hard to code, so that the output grows fast.
NOISE = ["-f", "lavfi", "-i", "color=gray:size=160x96:rate=25,noise=alls=80:allf=t"]
FAST = ["--set", "speed-preset=ultrafast"]


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-xerror", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def probe(path, *arguments):
    command = ["ffprobe", "-v", "error", "-of", "json", *arguments, path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def tracks(path):
    return probe(path, "-show_streams", "-count_frames")["streams"]


def luma(path, width, height):
    """As a player shows it, so turned upright."""
    raw = ffmpeg("-i", path, "-fps_mode", "passthrough", "-pix_fmt", "gray", "-f", "rawvideo", "-")
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width).astype(float)


def assert_looks_the_same(output, source, width=96, height=64):
    ours = luma(output, width + width % 2, height + height % 2)[:, :height, :width]
    theirs = luma(source, width, height)
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).mean(axis=(1, 2)).max() < 6


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def encode(root):
    def run(*arguments, status=0, **options):
        command = [root / "tools/encode", *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=300, check=False, **options
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def long_noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    ffmpeg(*NOISE, *TONE, "-t", "1", "-preset", "ultrafast", "-qp", "30", folder / "second.mp4")
    ffmpeg("-stream_loop", "600", "-i", folder / "second.mp4", "-c", "copy", folder / "long.mp4")
    return folder / "long.mp4"


def test_with_no_argument_it_encodes_a_sample_and_names_the_backend(encode):
    summary = encode(*FAST).stdout
    assert summary.startswith("sample-h264.mp4: 90 frames") and "backend" in summary
    assert [track["codec_name"] for track in tracks("sample-h264.mp4")] == ["h264", "aac"]


@pytest.mark.parametrize(
    ("name", "codecs", "audio"),
    [
        ("silent.mp4", ["-an"], []),
        ("plain.mp4", [], ["aac"]),
        ("broadcast.ts", ["-c:v", "mpeg2video", "-c:a", "aac"], ["aac"]),
        ("web.webm", ["-c:v", "libvpx", "-c:a", "libopus"], ["aac"]),
        ("old.avi", ["-c:v", "mjpeg", "-c:a", "pcm_s16le"], ["aac"]),
        ("deep.mkv", ["-pix_fmt", "yuv420p10le", "-c:a", "libmp3lame"], ["mp3"]),
        (
            "two.mkv",
            ["-map", "0", "-map", "1", "-map", "1", "-c:a:0", "ac3", "-c:a:1", "flac"],
            ["ac3", "aac"],
        ),
        ("bare.h264", ["-an"], []),
    ],
)
def test_every_frame_and_every_audio_track_is_kept(encode, name, codecs, audio):
    ffmpeg(*PICTURE, *TONE, *codecs, name)
    encode(name, "out.mp4")
    video, *others = tracks("out.mp4")
    assert (video["codec_name"], video["profile"], video["pix_fmt"][-4:]) == ("h264", "High", "420p")
    assert [track["codec_name"] for track in others] == audio
    for track in (video, *others):
        assert float(track["duration"]) == pytest.approx(1, abs=0.1)
        assert float(track["start_time"]) == pytest.approx(0, abs=0.05)
    assert_looks_the_same("out.mp4", name)


def test_aac_is_copied_as_it_is(encode):
    ffmpeg(*PICTURE, *TONE, "-c:a", "aac", "in.mp4")
    encode("in.mp4", "out.mp4")
    theirs, ours = (
        ffmpeg("-i", path, "-vn", "-c", "copy", "-f", "adts", "-") for path in ("in.mp4", "out.mp4")
    )
    assert ours in theirs and len(ours) > 0.9 * len(theirs)  # The edit list hides the codec's lead-in.


def test_channels_that_aac_cannot_hold_are_named(encode):
    ffmpeg(*PICTURE, *TONE, "-af", "pan=8c|c0=c0", "-c:a", "pcm_s16le", "in.mov")
    assert "8 channels, those after the first 6 are left out" in encode("in.mov", "out.mp4", *FAST).stderr
    sound = np.frombuffer(ffmpeg("-i", "out.mp4", "-f", "s16le", "-"), np.int16).reshape(-1, 6)
    assert list(np.abs(sound).mean(axis=0) > 1000) == [True] + [False] * 5


def test_an_mp4_that_was_trimmed_by_its_edit_list_keeps_its_end(encode):
    ffmpeg(*PICTURE, *TONE, "-g", "20", "whole.mp4")
    ffmpeg("-ss", "0.4", "-i", "whole.mp4", "-c", "copy", "in.mp4")
    encode("in.mp4", "out.mp4", *FAST)
    assert [float(track["duration"]) for track in tracks("out.mp4")] == pytest.approx([0.6, 0.6], abs=0.03)
    assert_looks_the_same("out.mp4", "in.mp4")


def test_pictures_that_change_their_size_are_fitted_to_the_first(encode, tmp_path):
    parts = (
        ffmpeg(
            *PICTURE,
            "-s",
            size,
            "-bf",
            "0",
            "-output_ts_offset",
            str(start),
            "-c:v",
            "h264",
            "-f",
            "mpegts",
            "-",
        )
        for start, size in enumerate(["96x64", "192x128"])
    )
    (tmp_path / "in.ts").write_bytes(b"".join(parts))
    encode("in.ts", "out.mp4", *FAST)
    assert [frame["width"] for frame in probe("out.mp4", "-show_frames")["frames"]] == [96] * 50


@pytest.mark.parametrize(
    ("degrees", "aspect", "size"), [(90, "1", (64, 96)), (180, "1", (96, 64)), (270, "4/3", (64, 96))]
)
def test_phone_video_comes_out_upright(encode, degrees, aspect, size):
    ffmpeg(*PICTURE, "-vf", f"setsar={aspect}", "level.mp4")
    options = subprocess.run(["ffmpeg", "-h", "full"], capture_output=True, check=True).stdout
    if b"-display_rotation" in options:
        ffmpeg("-display_rotation", str(degrees), "-i", "level.mp4", "-c", "copy", "turned.mp4")
    else:
        ffmpeg("-i", "level.mp4", "-c", "copy", "-metadata:s:v", f"rotate={degrees}", "turned.mp4")
    encode("turned.mp4", "out.mp4")
    assert_looks_the_same("out.mp4", "turned.mp4", *size)
    assert tracks("out.mp4")[0]["sample_aspect_ratio"] == ("1:1" if aspect == "1" else "3:4")


def test_a_variable_frame_rate_keeps_its_times(encode):
    ffmpeg(
        *PICTURE,
        "-vf",
        "settb=1/1000,setpts=N*N*7+N*10",
        "-fps_mode",
        "passthrough",
        "-enc_time_base",
        "1/1000",
        "in.mkv",
    )
    encode("in.mkv", "out.mp4")
    theirs, ours = (
        [float(frame["pts_time"]) for frame in probe(path, "-show_frames")["frames"]]
        for path in ("in.mkv", "out.mp4")
    )
    assert len(set(np.round(np.diff(theirs), 3))) > 10
    assert ours == pytest.approx(theirs, abs=0.002)


def test_an_odd_size_grows_by_a_line(encode):
    ffmpeg(*PICTURE, "-vf", "scale=95:63", "-c:v", "ffv1", "odd.mkv")
    encode("odd.mkv", "out.mp4")
    assert_looks_the_same("out.mp4", "odd.mkv", 95, 63)


@pytest.mark.parametrize("stem", ['l\'été "à" ! $(touch x) %d', os.fsdecode(b"latin \xe9")])
def test_names_are_only_names(encode, stem):
    ffmpeg(*PICTURE, "in.mp4")
    os.rename("in.mp4", f"{stem}.mp4")
    encode(f"{stem}.mp4")
    assert sorted(os.listdir()) == [f"{stem}-h264.mp4", f"{stem}.mp4"]


def test_the_longest_name_gives_one_that_fits(encode):
    name = "é" * 125 + ".mp4"
    ffmpeg(*PICTURE, "-frames:v", "1", name)
    encode(name, *FAST)
    assert sorted(os.listdir()) == ["é" * 117 + "-h264.mp4", name]


def test_nothing_is_overwritten(encode, tmp_path):
    ffmpeg(*PICTURE, "in.mp4")
    before = (tmp_path / "in.mp4").read_bytes()
    (tmp_path / "in-h264.mp4").symlink_to("in.mp4")
    for output in ("in.mp4", "in-h264.mp4", "--set=recon-location=in.mp4"):
        assert "exists already" in encode("in.mp4", output, status=1).stderr
    assert encode("in.mp4").stdout.startswith("in-h264-2.mp4")
    assert (tmp_path / "in.mp4").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "options", "kept"),
    [
        ("in.mkv", [], True),
        ("in.avi", [], True),
        ("in.mp4", ["-movflags", "faststart"], True),
        ("in.mp4", [], False),
    ],
)
def test_a_cut_off_file_is_named_and_its_start_is_kept(encode, name, options, kept):
    ffmpeg(*NOISE, *TONE, "-t", "1", "-g", "5", *options, name)
    os.truncate(name, os.stat(name).st_size * 2 // 3)
    message = encode(name, "out.mp4", *FAST, status=1).stderr
    assert f"{name}: it is cut off" in message
    if kept:
        assert 8 <= len(luma("out.mp4", 160, 96)) < 25
    else:
        assert "Nothing was written" in message and os.listdir() == [name]


def test_bad_requests_name_their_cause_and_leave_nothing(encode, tmp_path):
    ffmpeg(*TONE, "song.flac")
    ffmpeg(*PICTURE, "in.mp4", "-s", "8x8", "tiny.mkv")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "letter.mp4").write_text("Not a video at all.\n" * 50)
    before = sorted(os.listdir())
    for arguments, status, cause in [
        (["absent.mp4"], 1, "No such file"),
        (["empty.mp4"], 1, "it is empty"),
        (["."], 1, "not a file"),
        (["letter.mp4"], 1, "text file"),
        (["song.flac"], 1, "no video"),
        (["tiny.mkv"], 1, "under 16 pixels"),
        (["in.mp4", "absent/out.mp4"], 1, "cannot create"),
        (["in.mp4", "--set", "colour=red"], 2, "no property colour"),
        (["in.mp4", "--set", "speed-preset=warp"], 2, "'warp' is not a value"),
        (["in.mp4", "--set", "quantizer=999"], 2, "'999' is not a value"),
    ]:
        assert cause in encode(*arguments, status=status).stderr
        assert sorted(os.listdir()) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_closed_terminal_leaves_a_playable_file(root, tmp_path, long_noise, number):
    output = tmp_path / "out.mp4"
    command = [root / "tools/encode", long_noise, output, *FAST]
    with subprocess.Popen(
        ["env", "--default-signal", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (output.exists() and output.stat().st_size > 50_000):
            time.sleep(0.01)
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "interrupted. What was encoded until then is in" in message
    assert 0 < len(luma(output, 160, 96)) < 15000
    video, audio = (float(track["duration"]) for track in tracks(output))
    assert audio == pytest.approx(video, abs=0.2)


def test_a_full_disk_leaves_a_playable_file(root, tmp_path, long_noise):
    (tmp_path / "disk").mkdir()
    on_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m none disk && eval "$0"']
    if subprocess.run([*on_small_disk, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot mount a small file system")
    script = '"$@"; status=$?; cp disk/out.mp4 .; exit $status'
    command = [
        *on_small_disk,
        script,
        root / "tools/encode",
        long_noise,
        "disk/out.mp4",
        *FAST,
        "--set",
        "quantizer=1",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 1 and "the disk is full. What was encoded until then" in done.stderr
    assert len(luma("out.mp4", 160, 96)) > 0


def test_a_failed_write_is_named_and_leaves_no_broken_file(encode, long_noise):
    encode("absent.mp4", status=1)  # Brings the build and GStreamer's registry up to date, under no limit.

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    message = encode(long_noise, "out.mp4", *FAST, status=1, preexec_fn=limit_file_size).stderr
    assert "cannot write the output: File too large" in message
    assert os.listdir() == []
