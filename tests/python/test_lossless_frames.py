"""Lossless and 4:4:4 movies of arrays, as PyAV gives them back."""

import struct
import warnings

import numpy as np
import pytest
from movies import clip, decode, decode_packets, opened

import cudah264

LOSSLESS = {"tune": "lossless", "backend": "cpu", "speed_preset": "superfast"}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def noise(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def greys(movie):
    with opened(movie) as container:
        frames = list(container.decode(video=0))
    return frames[0].format.name, np.stack([frame.to_ndarray(format="gray") for frame in frames])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_rgb_of_an_odd_size_comes_back_bit_for_bit(suffix, tmp_path):
    frames = noise(3, 3, 17, 33)
    cudah264.encode(frames, tmp_path / f"out.{suffix}", fps=24, layout="TCHW", **LOSSLESS)
    assert np.array_equal(decode(tmp_path / f"out.{suffix}"), frames.transpose(0, 2, 3, 1))


def test_the_colour_box_of_a_lossless_mp4_says_full_range_srgb():
    mp4 = cudah264.encode(clip(2), fps=24, **LOSSLESS)
    assert struct.unpack_from(">3HB", mp4, mp4.index(b"colrnclx") + 8) == (1, 13, 0, 0x80)


@pytest.mark.parametrize(("width", "coded"), [(32, "yuvj420p"), (33, "yuvj444p")])
def test_masks_come_back_as_the_same_grey_and_are_coded_once(width, coded):
    masks = noise(3, 16, 2 * width)[..., ::2]
    for mp4 in cudah264.encode_many([masks, masks.copy()], fps=24, layout="THW", **LOSSLESS):
        name, shown = greys(mp4)
        assert name == coded and np.array_equal(shown, masks)
    assert np.array_equal(greys(cudah264.encode(masks[..., None], fps=24, **LOSSLESS))[1], masks)


def test_a_mask_of_booleans_is_black_and_white():
    masks = noise(3, 17, 33) > 127
    assert np.array_equal(greys(cudah264.encode(masks, fps=24, layout="THW", **LOSSLESS))[1], 255 * masks)


def test_a_writer_refuses_colour_after_grey_and_keeps_what_it_has(tmp_path):
    masks = noise(2, 16, 16, 1)
    with cudah264.Writer(tmp_path / "out.mp4", fps=24, **LOSSLESS) as writer:
        writer.write(masks)
        with pytest.raises(ValueError, match="began with grey"):
            writer.write(noise(2, 16, 16, 3))
    assert np.array_equal(greys(tmp_path / "out.mp4")[1], masks[..., 0])


@pytest.mark.parametrize(
    ("frames", "words"), [(noise(2, 16, 16, 4), "alpha"), (noise(2, 16, 16, 3) / np.float32(255), "8 bits")]
)
def test_what_cannot_be_kept_is_warned_of_and_the_rest_is_exact(frames, words):
    with pytest.warns(RuntimeWarning, match=words) as said:
        mp4 = cudah264.encode(frames, fps=24, **LOSSLESS)
    assert len(said) == 1
    assert np.array_equal(decode(mp4), frames[..., :3] if words == "alpha" else np.round(frames * 255))


def test_an_encoder_stays_lossless_when_a_quantizer_is_set_and_says_so():
    frames = noise(2, 16, 16, 3)
    encoder = cudah264.Encoder(16, 16, **LOSSLESS | {"tune": "lossless+zerolatency"})
    assert encoder.info.lossless and encoder.info.chroma_format_idc == 3
    packets = encoder.encode(frames[0])
    encoder.set(quantizer=30)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        packets += encoder.encode(frames[1])
    assert ["quantizer is ignored" in str(warning.message) for warning in said] == [True]
    assert np.array_equal(decode_packets(packets), frames)


def test_the_profile_keeps_colour_that_changes_with_every_pixel():
    stripes = np.tile(np.array([[200, 40, 40], [40, 120, 200]], np.uint8), (2, 16, 16, 1))
    mp4 = cudah264.encode(stripes, fps=24, backend="cpu", profile="high-4:4:4", quantizer=10)
    assert np.abs(decode(mp4) - stripes.astype(int)).mean() < 5
