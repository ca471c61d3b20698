"""Encoder, and the session under it: packets with no container."""

from fractions import Fraction

import numpy as np
import pytest
from movies import clip, decode_packets, shows

import cudah264
from cudah264.session import Colour, Format, Picture, PixelFormat, Sei, SeiKind, Session


def test_by_default_each_frame_comes_out_of_its_own_call():
    frames, packets = clip(), []
    with cudah264.Encoder(64, 48, fps=30, bitrate=2000) as encoder:
        for number, frame in enumerate(frames):
            (packet,) = encoder.encode(frame, keyframe=number == 4)
            assert (packet.pts, packet.dts, packet.keyframe) == (number, number, number in (0, 4))
            packets.append(packet)
        assert encoder.flush() == []
    assert shows(decode_packets(packets), frames)
    assert shows(decode_packets(packets[4:]), frames[4:])
    with pytest.raises(cudah264.StateError, match="closed"):
        encoder.encode(frames)


def test_none_unsets_an_option():
    session = Session({"quantizer": 30})
    session.set_options({"quantizer": None})
    assert session.get_option("quantizer") == Session().get_option("quantizer") != "30"
    assert cudah264.encode(clip(), bitrate=None, quantizer=None) == cudah264.encode(clip())


def test_held_frames_come_out_at_a_flush_and_more_may_follow():
    frames = clip(16)
    encoder = cudah264.Encoder(64, 48, fps=29.97, tune="high-quality")
    assert encoder.flush() == []
    packets = encoder.encode(frames[:8]) + encoder.flush()
    assert len(packets) == 8
    packets += encoder.encode(frames[8:]) + encoder.flush()
    times = [packet.pts for packet in packets]
    assert times != sorted(times) == list(range(16))
    assert all(packet.dts <= packet.pts for packet in packets)
    assert np.diff([packet.dts for packet in packets]).min() > 0
    assert shows(decode_packets(packets), frames)


def test_times_are_the_callers_own_in_its_time_base():
    encoder = cudah264.Encoder(64, 48, fps=25, time_base=Fraction(1, 90000))
    packets = encoder.encode(clip(1), pts=500) + encoder.encode(clip(2), pts=7001) + encoder.encode(clip(1))
    assert [packet.pts for packet in packets] == [500, 7001, 10601, 14201]


def test_options_change_from_the_next_frame_all_together_or_not_at_all():
    encoder = cudah264.Encoder(64, 48, rc_mode="cqp", quantizer=20)
    frames = iter(clip())
    encoder.encode(next(frames))
    encoder.set(quantizer=30)
    with pytest.raises(ValueError, match="ref"):
        encoder.set(quantizer=40, ref=-5)
    (live,) = encoder.encode(next(frames))
    encoder.set(output_width=32, output_height=24)
    (reopened,) = encoder.encode(next(frames))
    assert (round(live.mean_qp), live.keyframe) == (30, False)
    assert decode_packets([reopened]).shape == (1, 24, 32, 3)


def test_a_frame_out_of_range_is_reported_and_the_stream_stays_whole():
    frames = clip(3) / 255
    encoder = cudah264.Encoder(64, 48)
    packets = encoder.encode(frames[0])
    with pytest.raises(ValueError, match="value_range"):
        encoder.encode(frames[1] * 255)
    packets += encoder.encode(frames[2])
    assert shows(decode_packets(packets)[::2], clip(3)[::2])


def test_a_wrong_size_is_refused_at_once():
    with pytest.raises(ValueError, match="width=48"):
        cudah264.Encoder(48, 64).encode(clip(1))
    for size in [(0, 48), (-64, 48), (2**40, 48), (40000, 48)]:
        with pytest.raises(ValueError):
            cudah264.Encoder(*size)


def test_a_session_takes_planes_with_their_times_and_user_data():
    luma, chroma = clip(1)[0, ..., 0].copy(), np.full((24, 32), 128, np.uint8)
    note = bytes(range(1, 17)) + b"a note"
    with Session({"stream-format": "avc", "frame-stats": True}) as session:
        info = session.open(Format(PixelFormat.I420, 64, 48, Fraction(25), Fraction(4, 3)))
        packets = session.send(
            Picture.from_arrays([luma, chroma, chroma]), pts=7, sei=[Sei(SeiKind.USER_DATA, note)]
        )
        (packet,) = packets + session.finish()
        assert session.statistics().bytes == len(packet.data)
    assert info.length_prefixed and info.pixel_aspect == Fraction(4, 3)
    assert info.avc_record[:2] == bytes([1, info.profile_idc])
    assert packet.pts == 7 and note in packet.data and packet.psnr[0] > 35


@pytest.mark.parametrize("tune", ["zerolatency", "high-quality"])
@pytest.mark.parametrize(("options", "first_row"), [({}, 0), ({"field_order": "bottom-first"}, 1)])
def test_deinterlace_takes_arrays_for_interlaced_and_remembers_the_frame_before(tune, options, first_row):
    frames = np.full((4, 48, 64, 3), 60, np.uint8)
    frames[:, 1 - first_row :: 2] = 200
    with cudah264.Encoder(64, 48, deinterlace=True, tune=tune, quantizer=4, **options) as encoder:
        shown = decode_packets(encoder.encode(frames) + encoder.flush())
    assert np.abs(shown[0] - 60.0).max() < 4, "the first field alone"
    assert np.abs(shown[1:] - frames[1:].astype(float)).max() < 4, "both, since they stand still"


@pytest.mark.parametrize(("pixels", "matrix"), [(PixelFormat.RGB_FLOAT32, 0), (PixelFormat.I420_10, 14)])
def test_hdr_that_cannot_be_tone_mapped_keeps_its_tags_with_a_warning(pixels, matrix):
    with Session({"tone-map": True, "backend": "cpu"}) as session:
        assert session.open(Format(pixels, 64, 48, colour=Colour(9, 16, matrix))).colour.transfer == 16
        assert any("stays HDR" in notice.text for notice in session.notices())


def test_the_table_of_options_is_the_librarys():
    option = cudah264.option_table()["speed-preset"]
    assert option.choices["medium"] == 6 and not option.live
    assert cudah264.option_table()["bitrate"].live
