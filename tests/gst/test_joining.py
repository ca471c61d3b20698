"""A receiver that has only the packets can start at any key frame or recovery point."""

import itertools

import pytest

WIDTH, HEIGHT, FRAMES, PERIOD = 64, 48, 24, 8
SOURCE = (
    f"videotestsrc pattern=ball num-buffers={FRAMES} "
    f"! video/x-raw,format=I420,width={WIDTH},height={HEIGHT},framerate=30/1"
)
ENCODER = f"cudah264enc speed-preset=veryfast key-int-max={PERIOD} scenecut=false recon-location=sent.yuv"
MODES = {"live": "", "b-frames": "tune=high-quality", "refresh": "intra-refresh=true"}
LINKS = {
    "bare": "",
    "parser": "! h264parse",
    "avc": "! video/x-h264,stream-format=avc",
    "avc-parser": "! video/x-h264,stream-format=avc ! h264parse",
    "byte-stream": "! video/x-h264,stream-format=byte-stream",
    "byte-stream-parser": "! video/x-h264,stream-format=byte-stream ! h264parse",
}


def packets_by_frame(stream):
    """Splits RFC 4571's framing, and joins the packets that share an RTP timestamp."""
    packets = []
    while stream:
        end = 2 + int.from_bytes(stream[:2], "big")
        packets.append(stream[:end])
        stream = stream[end:]
    return [b"".join(group) for _, group in itertools.groupby(packets, key=lambda packet: packet[6:10])]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("mode", MODES)
def test_an_rtp_receiver_joins_at_every_entry_point(mode, link, shell, tmp_path, raw_pictures):
    shell(f"""gst-launch-1.0 -q {SOURCE} ! {ENCODER} {MODES[mode]} {LINKS[link]} \\
        ! rtph264pay mtu=200 ! rtpstreampay ! filesink location=sent.rtp""")
    frames = packets_by_frame((tmp_path / "sent.rtp").read_bytes())
    assert len(frames) == FRAMES
    entries = range(0, FRAMES, PERIOD)
    for entry in entries:
        (tmp_path / f"{entry}.rtp").write_bytes(b"".join(frames[entry:]))
    receivers = (
        f"""filesrc location={entry}.rtp \\
        ! application/x-rtp-stream,media=video,encoding-name=H264,clock-rate=90000 ! rtpstreamdepay \\
        ! rtph264depay ! h264parse ! avdec_h264 max-threads=1 ! filesink location={entry}.yuv"""
        for entry in entries
    )
    shell(f"gst-launch-1.0 -q {' '.join(receivers)}")

    sent = raw_pictures("sent.yuv", WIDTH, HEIGHT)
    for entry in entries:
        # A refresh is whole once it has passed each row of macroblocks.
        whole = entry + HEIGHT // 16 - 1 if mode == "refresh" and entry > 0 else entry
        assert raw_pictures(f"{entry}.yuv", WIDTH, HEIGHT)[whole - FRAMES :] == sent[whole:], entry


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("parser", ["", "! h264parse"], ids=["bare", "parser"])
def test_containers_hold_the_parameter_sets_in_their_header_and_play_whole(
    mode, parser, shell, probe, pictures, raw_pictures
):
    muxers = {"out.mp4": "mp4mux", "out.mkv": "matroskamux", "out.flv": "flvmux streamable=true"}
    branches = (f"t. ! queue ! {muxer} ! filesink location={name}" for name, muxer in muxers.items())
    shell(f"gst-launch-1.0 -q {SOURCE} ! {ENCODER} {MODES[mode]} {parser} ! tee name=t {' '.join(branches)}")
    sent = raw_pictures("sent.yuv", WIDTH, HEIGHT)
    assert len(sent) == FRAMES
    assert pictures(*muxers) == [sent] * len(muxers)

    # Some players read only the header's copies.
    for name in muxers:
        shell(f"ffmpeg -v error -i {name} -c copy -bsf:v 'filter_units=remove_types=7|8' bare-{name}")
    assert pictures(*(f"bare-{name}" for name in muxers)) == [sent] * len(muxers)
    assert probe("out.mp4", "stream=codec_tag_string") == ["avc1"]
