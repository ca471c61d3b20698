"""Which arrays are frames, and which cannot be what was meant."""

import numpy as np
import pytest
from movies import clip, decode, shows

import cudah264

FRAMES = clip()


@pytest.fixture(scope="module")
def expected():
    return cudah264.encode(FRAMES)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def stored_as(order):
    """The same frames, whose axes lie in memory in another order."""
    return np.ascontiguousarray(FRAMES.transpose(order)).transpose(np.argsort(order))


def one_array_refilled():
    frame = np.empty_like(FRAMES[0])
    for source in FRAMES:
        frame[:] = source
        yield frame


SAME_FRAMES = {
    "planar": lambda: stored_as((3, 0, 1, 2)),
    "columns first": lambda: stored_as((3, 2, 1, 0)),
    "backwards": lambda: np.flip(np.flip(FRAMES).copy()),
    "every second": lambda: FRAMES.repeat(2, 0).repeat(2, 1).repeat(2, 2)[::2, ::2, ::2],
    "with alpha": lambda: np.concatenate([FRAMES, FRAMES[..., :1]], axis=3),
    "read only": lambda: np.frombuffer(FRAMES.tobytes(), np.uint8).reshape(FRAMES.shape),
    "buffer": lambda: memoryview(FRAMES),
    "dlpack": lambda: OnlyDlpack(stored_as((0, 3, 1, 2))),
    "list": lambda: list(FRAMES),
    "chunks": lambda: [FRAMES[:2], FRAMES[2:2], FRAMES[2], FRAMES[3:]],
    "generator": one_array_refilled,
}


@pytest.mark.parametrize("kind", SAME_FRAMES)
def test_the_same_frames_give_the_same_bytes_however_they_are_held(kind, expected):
    assert cudah264.encode(SAME_FRAMES[kind]()) == expected


@pytest.mark.parametrize("layout", ["TCHW", "CTHW"])
def test_the_layout_names_the_axes(layout, expected):
    frames = np.ascontiguousarray(np.einsum(f"THWC->{layout}", FRAMES))
    assert cudah264.encode(frames, layout=layout) == expected


def test_frames_with_one_channel_or_none_are_grey():
    grey = FRAMES[..., :1]
    assert shows(cudah264.encode(grey[..., 0], layout="THW"), grey.repeat(3, axis=3))
    assert shows(cudah264.encode(grey), grey.repeat(3, axis=3))


@pytest.mark.parametrize("part", [np.s_[:1], np.s_[:, :1], np.s_[:, :, :1], np.s_[..., :1]])
def test_a_broadcast_axis_repeats_its_sample(part):
    frames = np.broadcast_to(FRAMES[part], FRAMES.shape)
    assert cudah264.encode(frames) == cudah264.encode(frames.copy())


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", ">f4"])
@pytest.mark.parametrize(("black", "white"), [(0, 1), (-1, 1), (0, 255)])
def test_floats_run_from_black_to_white(dtype, black, white):
    frames = (black + FRAMES / 255 * (white - black)).astype(dtype)
    assert shows(cudah264.encode(frames, value_range=(black, white)), FRAMES)


def test_a_small_overshoot_is_clamped():
    frames = (FRAMES / 255 - 0.5) * 1.5 + 0.5
    assert frames.min() < -0.1
    assert shows(cudah264.encode(frames), frames.clip(0, 1) * 255)


def test_the_type_may_change_between_frames():
    assert shows(cudah264.encode([FRAMES[:3], FRAMES[3:] / 255]), FRAMES)


def test_an_odd_side_gets_one_more_line():
    frames = clip(2, 33, 17)
    assert shows(cudah264.encode(frames), np.pad(frames, [(0, 0), (0, 1), (0, 1), (0, 0)], "edge"))


def test_one_frame_is_a_movie():
    assert len(decode(cudah264.encode(FRAMES[0]))) == 1


def with_one(value):
    frames = FRAMES / 255
    frames[2, 47, 63, 1] = value
    return frames


@pytest.mark.parametrize(
    ("frames", "arguments", "message"),
    [
        (FRAMES.astype(np.float32), {}, r"value_range=\(0, 1\)"),
        (FRAMES / 127.5 - 1, {}, "about -0.8.*value_range"),
        (with_one(np.nan), {}, "frame 2 holds NaN"),
        (with_one(-np.inf), {}, "frame 2 holds NaN, infinity"),
        (FRAMES / 255, {"value_range": (0, 255)}, "value_range"),
        (FRAMES, {"value_range": (-1, 1)}, "value_range"),
        (FRAMES / 255, {"value_range": (1, 1)}, "value_range"),
        (FRAMES / 255, {"value_range": 255}, "value_range"),
        (np.zeros((3, 81, 16, 32), np.uint8), {"layout": "TCHW"}, '81 channels.*layout to "CTHW"'),
        (FRAMES.transpose(0, 3, 1, 2), {}, 'layout to "TCHW"'),
        (np.zeros((4, 16, 32), np.uint8), {}, 'layout to "TCHW" or "THW"'),
        (FRAMES[..., 0], {}, 'layout to "THW"'),
        (FRAMES[0], {"layout": "THW"}, 'layout to "THWC"'),
        (FRAMES, {"layout": "NHWC"}, "layout"),
        (FRAMES[np.newaxis], {}, "encode_many"),
        (FRAMES.tobytes(), {}, "layout"),
        (FRAMES[:0], {}, "frames is empty"),
        (FRAMES[:, :0], {}, "no pixels"),
        (FRAMES.astype(np.int64), {}, "dtype of frames.*int64"),
        ([FRAMES[0], FRAMES[1, :32]], {}, "height=48"),
        (np.zeros((1, 16, 40000, 3), np.uint8), {}, "40000"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_the_argument_to_set(frames, arguments, message):
    with pytest.raises(ValueError, match=message):
        cudah264.encode(frames, **arguments)


@pytest.mark.parametrize("frames", [None, "clip.mp4", [[1, 2]]])
def test_what_is_no_array_is_refused(frames):
    with pytest.raises(TypeError, match="frames must be an array"):
        cudah264.encode(frames)
