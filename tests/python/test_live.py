"""Loss, layers, filler, option-string and screens, through the library's options."""

import warnings

import numpy as np
import pytest
from movies import clip, decode_packets

import cudah264


def encode(frames, **options):
    with cudah264.Encoder(frames.shape[2], frames.shape[1], speed_preset="veryfast", **options) as encoder:
        return encoder.encode(frames) + encoder.flush()


def data(packets):
    return [packet.data for packet in packets]


@pytest.mark.parametrize("window", [0, 500])
def test_after_invalidate_a_receiver_needs_none_of_the_lost_frames(window):
    frames = clip(20)
    with cudah264.Encoder(64, 48, recovery_window=window) as encoder:
        packets = encoder.encode(frames[:4])
        encoder.invalidate(4)  # It has not been sent.
        packets += encoder.encode(frames[4:16])
        encoder.invalidate(15)
        encoder.invalidate(13)
        packets += encoder.encode(frames[16:])
    assert [packet.pts for packet in packets if packet.repairs] == [16]
    assert packets[16].keyframe == (window == 0)
    assert np.array_equal(decode_packets(packets[:13] + packets[16:])[-4:], decode_packets(packets)[-4:])


def test_each_packet_says_its_layer():
    assert [packet.temporal_layer for packet in encode(clip(6), temporal_layers=3)] == [0, 2, 1, 2, 0, 2]


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("keyint=3:no-scenecut", {"key_int_max": 3, "scenecut": False}),
        ("bframes=2:ref=1:slices=2:scenecut=40", {"bframes": 2, "ref": 1, "num_slices": 2, "scenecut": True}),
        ("crf=30.2:cabac=0:no-8x8dct", {"quantizer": 30, "cabac": False, "dct8x8": False}),
        ("qp=40", {"rc_mode": "cqp", "quantizer": 40}),
        (
            "crf=10:vbv_maxrate=50:vbv-bufsize=10",
            {"quantizer": 10, "max_bitrate": 50, "vbv_buf_capacity": 200},
        ),
        ("bitrate=300:vbv-maxrate=300:nal-hrd=cbr", {"bitrate": 300, "nal_hrd": "cbr"}),
    ],
)
def test_option_string_does_what_our_own_options_do(line, options):
    frames = clip(6)
    assert data(encode(frames, option_string=line)) == data(encode(frames, **options)) != data(encode(frames))


def test_one_warning_names_the_rest_of_option_string_and_an_option_overrides_it():
    with pytest.warns(Warning, match=r"ignored: deblock=1,1, ref=many \(.*\), no-psy$"):
        packets = encode(clip(5), option_string="deblock=1,1:keyint=2:ref=many:no-psy", key_int_max=4)
    assert [packet.pts for packet in packets if packet.keyframe] == [0, 4]


@pytest.mark.parametrize(
    ("options", "winner"),
    [
        ({"temporal_layers": 2, "bframes": 2}, "temporal-layers wins"),
        ({"recovery_window": 500, "bframes": 2}, "recovery-window wins"),
        ({"temporal_layers": 2, "intra_refresh": True}, "intra-refresh wins"),
        ({"nal_hrd": "cbr", "rc_mode": "cqp"}, "cqp wins"),
        ({"nal_hrd": "cbr", "rc_mode": "vbr", "bitrate": 100, "max_bitrate": 200}, "vbr wins"),
        ({"nal_hrd": "vbr", "bitrate": 100, "vbv_buf_capacity": 0}, "vbv-buf-capacity=0 wins"),
    ],
)
def test_a_combination_that_cannot_work_says_which_setting_won(options, winner):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        packets = encode(clip(4), **options)
    assert sum(winner in str(warning.message) for warning in caught) == 1
    assert all(packet.type != "B" and b"\0\0\1\x0c" not in packet.data for packet in packets)


def page(seed, paper):
    ink = np.random.default_rng(seed).random((96, 160, 1)) < 0.3
    ink[np.arange(96) % 14 >= 8] = False
    return np.where(ink, 128, paper).astype("u1").repeat(3, 2)


def test_a_new_window_after_a_still_one_takes_most_of_the_buffer():
    packets = encode(np.array([page(1, 20)] * 45 + [page(2, 240)] * 2), bitrate=60)
    assert 0.65 < 8 * len(packets[45].data) / (60 * 600) <= 1


def test_a_still_picture_falls_silent():
    stripes = np.random.default_rng(2).integers(0, 255, (1, 1, 64, 1), "u1").repeat(5, 2)
    packets = encode(np.tile(stripes, (10, 96, 1, 3)), rc_mode="cqp", quantizer=32)
    assert max(len(packet.data) for packet in packets[6:]) <= 26
