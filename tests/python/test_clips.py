"""encode() and encode_many(): what a player finds in the file, and where the file goes."""

import io
import os
import threading
from fractions import Fraction

import cv2
import numpy as np
import pytest
from movies import boxes, clip, decode, opened, shows

import cudah264

COLOURS = np.array(
    [(255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255), (200, 120, 40)], np.uint8
)


def bars(height):
    return np.tile(COLOURS.repeat(16, axis=0), (1, height, 1, 1))


def colour_error(frame):
    return np.abs(frame[8, 8::16].astype(int) - COLOURS).max()


def test_the_mp4_has_its_index_first_and_shows_the_frames_from_time_zero():
    frames = clip(12)
    mp4 = cudah264.encode(frames, fps=24)
    assert boxes(mp4).index("moov") < boxes(mp4).index("mdat")
    assert shows(mp4, frames)
    with opened(mp4) as container:
        decoded = list(container.decode(video=0))
        assert [frame.pts * frame.time_base for frame in decoded] == [Fraction(i, 24) for i in range(12)]
        assert container.duration == 500_000
        assert container.streams.video[0].codec_context.has_b_frames


@pytest.mark.parametrize(
    ("fps", "rate"),
    [(29.97, "30000/1001"), (23.976, "24000/1001"), (12.5, "25/2"), ("60", "60"), (0.5, "1/2")],
)
def test_the_frame_rate_is_exact(fps, rate):
    with opened(cudah264.encode(clip(3), fps=fps)) as container:
        assert container.streams.video[0].average_rate == Fraction(rate)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), None, "fast"])
def test_a_frame_rate_that_is_none_is_refused_by_name(fps):
    with pytest.raises(ValueError, match="fps"):
        cudah264.encode(clip(1), fps=fps)


@pytest.mark.parametrize("height", [16, 592])
@pytest.mark.parametrize("options", [{}, {"colour_range": "full"}, {"colour_matrix": "bt709"}])
def test_pyav_reads_the_colours_that_went_in(height, options):
    assert colour_error(decode(cudah264.encode(bars(height), quantizer=10, **options))[0]) <= 4


def test_opencv_reads_the_colours_that_went_in_with_the_matrix_that_the_manual_names(tmp_path):
    cudah264.encode(bars(592), tmp_path / "bars.mp4", quantizer=10, colour_matrix="bt601")
    _, frame = cv2.VideoCapture(str(tmp_path / "bars.mp4")).read()
    assert colour_error(frame[..., ::-1]) <= 4
    with opened(tmp_path / "bars.mp4") as movie:
        assert movie.streams.video[0].codec_context.colorspace in (5, 6)  # Older versions need it.


def test_options_reach_the_encoder_and_a_wrong_one_is_named():
    frames = clip()
    assert len(cudah264.encode(frames, quantizer=10)) > len(cudah264.encode(frames, quantizer=40))
    for name, value in [("quantiser", 1), ("quantizer", 99), ("speed_preset", "quick")]:
        with pytest.raises(ValueError, match=name.replace("_", ".")):
            cudah264.encode(frames, **{name: value})


class Dribble:
    """An unseekable file that takes a little at a time, as a raw socket may."""

    data = b""

    def write(self, data):
        self.data += data[:100]
        return len(data[:100])


def test_every_destination_gets_the_same_bytes(tmp_path):
    frames = clip()
    expected = cudah264.encode(frames)
    path, pipe = tmp_path / "pipe:1 %d é.mp4", tmp_path / "fifo"
    memory, dribble, piped = io.BytesIO(), Dribble(), []
    memory.write(b"before")
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: piped.append(pipe.read_bytes()), daemon=True)
    reader.start()
    for destination in (str(path), memory, dribble, pipe):
        assert cudah264.encode(frames, destination) is None
    reader.join()
    assert [path.read_bytes(), dribble.data, *piped] == [expected] * 3
    assert memory.getvalue() == b"before" + expected
    assert sorted(tmp_path.iterdir()) == [pipe, path]


@pytest.mark.parametrize(
    ("suffix", "name"), [(".mkv", "matroska"), (".ts", "mpegts"), (".m2ts", "mpegts"), (".MOV", "mov")]
)
def test_the_suffix_chooses_the_container(tmp_path, suffix, name):
    path = tmp_path / f"clip{suffix}"
    cudah264.encode(clip(), path, audio=np.zeros(4000), sample_rate=16000)
    assert name in opened(path).format.name
    assert shows(path, clip())


def test_a_replaced_file_keeps_its_permissions_and_the_link_to_it(tmp_path):
    path, link = tmp_path / "clip.mp4", tmp_path / "link.mp4"
    path.touch(0o600)
    link.symlink_to(path)
    cudah264.encode(clip(), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert shows(path, clip())


@pytest.mark.parametrize("fragmented", [False, True])
def test_a_failure_leaves_the_file_that_was_there_and_nothing_else(tmp_path, fragmented):
    path = tmp_path / "clip.mp4"
    path.write_bytes(b"precious")
    frames = clip() / 255
    frames[-1] *= 255
    with pytest.raises(ValueError, match=r"frame 5 .*value_range"):
        cudah264.encode(frames, path, fragmented=fragmented, tune="zerolatency")
    assert path.read_bytes() == b"precious"
    assert list(tmp_path.iterdir()) == [path]


def test_an_unusable_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/clip\.mp4"):
        cudah264.encode(clip(), tmp_path / "missing/clip.mp4")
    with pytest.raises(IsADirectoryError):
        cudah264.encode(clip(), tmp_path)
    with pytest.raises(OSError, match="No space"):
        cudah264.encode(clip(), "/dev/full")
    for wrong in (24, io.StringIO()):
        with pytest.raises(TypeError, match="destination"):
            cudah264.encode(clip(), wrong)


def test_many_clips_each_get_the_bytes_that_they_would_alone():
    clips = [clip(3 + number, 32 + 16 * number, seed=number) for number in range(5)]
    sounds = [np.sin(np.arange(3000) / (2 + number)) if number % 2 else None for number in range(5)]
    settings = {"fps": 30, "sample_rate": 16000, "quantizer": 20}
    alone = [cudah264.encode(one, audio=sound, **settings) for one, sound in zip(clips, sounds, strict=True)]
    assert cudah264.encode_many(iter(clips), audio=sounds, workers=3, **settings) == alone


def test_many_clips_may_be_one_array_or_none():
    batch = np.stack([clip(seed=0), clip(seed=1)])
    assert cudah264.encode_many(batch) == [cudah264.encode(one) for one in batch]
    assert cudah264.encode_many([]) == []
    with pytest.raises(ValueError, match="clips"):
        cudah264.encode_many(clip())
    with pytest.raises(ValueError, match="audio"):
        cudah264.encode_many(batch, audio=[None])


@pytest.mark.parametrize("wrong", [clip().astype(np.float32), clip().astype(np.int64)])
def test_the_clip_that_fails_among_many_is_named(wrong):
    with pytest.raises(ValueError, match="clip 1: "):
        cudah264.encode_many([clip(), wrong, clip()])
