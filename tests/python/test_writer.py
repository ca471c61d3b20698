"""A movie that is written a piece at a time."""

import io

import numpy as np
import pytest
from movies import boxes, clip, decode, shows

import cudah264


def test_pieces_give_the_file_that_the_whole_does_once_it_is_closed(tmp_path):
    frames, path = clip(9), tmp_path / "clip.mp4"
    with cudah264.Writer(path, fps=30) as writer:
        writer.write(frames[0])
        writer.write(frames[1:])
        assert not path.exists()
    assert path.read_bytes() == cudah264.encode(frames, fps=30)
    writer.close()
    with pytest.raises(cudah264.StateError, match="closed"):
        writer.write(frames)


@pytest.mark.parametrize("to_path", [True, False])
def test_a_fragmented_movie_can_be_played_while_it_is_written(tmp_path, to_path):
    frames, path = clip(120, 32, 32), tmp_path / "long.mp4"
    with (
        (tmp_path / "other" if to_path else path).open("wb") as file,
        cudah264.Writer(
            path if to_path else file, fps=10, fragmented=True, speed_preset="veryfast"
        ) as writer,
    ):
        writer.write(frames)
        early = decode(path.read_bytes())
    assert len(early) >= 10 and shows(early[:3], frames[:3])
    assert shows(path, frames)
    assert boxes(path.read_bytes())[:4] == ["ftyp", "moov", "moof", "mdat"]


def test_a_refused_array_leaves_the_writer_usable():
    frames, file = clip(), io.BytesIO()
    with cudah264.Writer(file, sample_rate=8000) as writer:
        writer.write(frames[:3])
        for wrong in (frames[:, :16], frames.astype(np.int32), frames[..., :2]):
            with pytest.raises(ValueError, match="frames"):
                writer.write(wrong)
        with pytest.raises(ValueError, match="audio must begin with the first frames"):
            writer.write(frames, audio=np.zeros(100))
        writer.write(frames[3:])
    assert shows(file.getvalue(), frames)


def interrupted(path, **arguments):
    with pytest.raises(KeyError), cudah264.Writer(path, **arguments) as writer:
        writer.write(clip())
        raise KeyError


@pytest.mark.parametrize("fragmented", [False, True])
def test_the_callers_exception_leaves_the_file_that_was_there(tmp_path, fragmented):
    path = tmp_path / "clip.mp4"
    path.write_bytes(b"precious")
    interrupted(path, fragmented=fragmented)
    assert path.read_bytes() == b"precious"
    assert list(tmp_path.iterdir()) == [path]


def test_the_callers_exception_keeps_the_frames_of_a_new_fragmented_file(tmp_path):
    interrupted(tmp_path / "clip.mp4", fragmented=True)
    assert shows(tmp_path / "clip.mp4", clip())


def test_a_failure_that_the_caller_swallows_comes_again_at_the_end(tmp_path):
    writer = cudah264.Writer(tmp_path / "clip.mp4", speed_preset="ultrafast")
    with pytest.raises(ValueError, match="value_range"):
        writer.write(clip(200, 16, 16).astype(np.float32))
    with pytest.raises(cudah264.StateError, match="unfinished"):
        writer.close()
    assert not list(tmp_path.iterdir())


def test_a_file_objects_error_reaches_the_caller():
    class Gone:
        def write(self, data):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError), cudah264.Writer(Gone(), fragmented=True) as writer:
        writer.write(clip())


def test_a_writer_that_is_never_closed_says_so(tmp_path):
    with pytest.warns(RuntimeWarning, match="never closed"):
        cudah264.Writer(tmp_path / "clip.mp4").write(clip())
    assert not list(tmp_path.iterdir())
