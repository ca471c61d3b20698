"""Interlaced and HDR input through the element, as FFmpeg sees the result."""

import re

import numpy as np
import pytest

WIDTH, HEIGHT = 96, 64
FINE = "rc-mode=cqp quantizer=4 speed-preset=superfast"
# Soft stripes that move sideways.
MOVING = f"nullsrc=s={WIDTH}x{HEIGHT}:r=50:d=0.24,format=yuv420p,geq='128+90*sin((X+5*N)/5+Y/4)':128:128"


@pytest.fixture
def luma(shell, tmp_path):
    def decode(arguments):
        shell(f"ffmpeg -y -v error {arguments} -fps_mode passthrough -pix_fmt yuv420p -f rawvideo luma.yuv")
        frames = np.fromfile(tmp_path / "luma.yuv", np.uint8).reshape(-1, HEIGHT * 3 // 2, WIDTH)
        return frames[:, :HEIGHT].astype(float)

    return decode


@pytest.mark.parametrize("first", ["top", "bottom"])
@pytest.mark.parametrize(
    "source",
    [
        # The decoder says `mixed` or `interleaved`, and flags each buffer.
        "filesrc location=in.ts ! decodebin ! cudah264enc",
        "filesrc location=in.yuv ! rawvideoparse width=96 height=64 interlaced=true top-field-first={top}"
        " ! cudah264enc",
        "filesrc location=in.yuv ! rawvideoparse width=96 height=64 ! capssetter"
        " caps=video/x-raw,interlace-mode=interleaved,field-order={first}-field-first ! cudah264enc",
        "filesrc location=in.yuv ! rawvideoparse width=96 height=64 ! cudah264enc field-order={first}-first",
    ],
    ids=["decoder", "buffer flags", "caps", "property"],
)
def test_deinterlace_gives_each_frame_as_it_was_at_its_first_field(shell, luma, source, first):
    fields = f'-f lavfi -i "{MOVING},tinterlace=interleave_{first},setfield={first[0]}ff"'
    top = int(first == "top")
    shell(f"ffmpeg -v error {fields} -flags +ildct+ilme -top {top} -c:v h264 -qp 4 in.ts in.yuv")
    line = f"gst-launch-1.0 -q {source.format(first=first, top=top)} {FINE}"
    shell(f"{line} deinterlace=true ! filesink location=on.264; {line} ! filesink location=off.264")
    wanted = luma(f'-f lavfi -i "{MOVING}"')[::2]
    assert np.abs(luma("-i on.264") - wanted).mean() < 1.5
    assert np.abs(luma("-i off.264") - luma("-i in.ts")).mean() < 1 < np.abs(luma("-i in.ts") - wanted).mean()


def test_progressive_sdr_gives_the_same_bytes_with_both_filters_on(shell):
    line = (
        f"gst-launch-1.0 -q videotestsrc num-buffers=3 ! video/x-raw,width=64,height=48 ! cudah264enc {FINE}"
    )
    shell(f"""
        {line} ! filesink location=off.264
        {line} deinterlace=true tone-map=true ! filesink location=on.264
        cmp on.264 off.264
    """)


def mastering(nits):
    return f"mastering-display-info=(string)34000:16000:13250:34500:7500:3000:15635:16450:{nits * 10000}:1"


@pytest.fixture
def map_grey(shell, tmp_path):
    """Encodes a flat grey of this 10-bit code into out.mp4, and gives the caps that left the encoder."""

    def run(code, caps, rest="tone-map=true"):
        np.repeat([code, 512], [WIDTH * HEIGHT, WIDTH * HEIGHT // 2]).astype("<u2").tofile(
            tmp_path / "in.yuv"
        )
        said = shell(f"""
            gst-launch-1.0 -v filesrc location=in.yuv ! rawvideoparse width=96 height=64 format=i420-10le \\
              ! capssetter caps='video/x-raw,{caps}' ! cudah264enc name=e {FINE} {rest} \\
              ! mp4mux ! filesink location=out.mp4
        """)
        return re.findall(r":e.GstPad:src: caps = (.*)", said)[-1]

    return run


@pytest.mark.parametrize("downstream", ["", "! video/x-h264,colorimetry=bt709"])
@pytest.mark.parametrize(("name", "reference_white"), [("pq", 573), ("hlg", 721)])
def test_tone_map_gives_bt709_with_no_trace_of_hdr(map_grey, luma, probe, name, reference_white, downstream):
    hdr = f"colorimetry=bt2100-{name},{mastering(1000)},content-light-level=(string)1000:400"
    caps = map_grey(reference_white, hdr, f"tone-map=true {downstream}")
    assert "colorimetry=(string)bt709" in caps and "mastering" not in caps and "light-level" not in caps
    assert luma("-i out.mp4").mean() == pytest.approx(16 + 0.9 * 219, abs=3)
    for owner in ("stream", "frame"):
        assert probe("out.mp4", f"{owner}=color_space,color_transfer,color_primaries") == ["bt709"] * 3


def test_without_tone_map_hdr_keeps_its_samples_and_its_tags(map_grey, luma):
    caps = map_grey(572, f"colorimetry=bt2100-pq,{mastering(1000)}", "")
    assert "bt2100-pq" in caps and "mastering" in caps
    assert luma("-i out.mp4").mean() == pytest.approx(143, abs=0.5)


def test_the_lower_of_the_believable_peaks_becomes_white(map_grey, luma):
    def level(*metadata):
        map_grey(636, ",".join(["colorimetry=bt2100-pq", *metadata]))  # 400 nits.
        return round(luma("-i out.mp4").mean())

    assert level(mastering(4000), "content-light-level=(string)400:100") == 235
    assert level(mastering(4000)) < level() < 235
    assert level(mastering(1), "content-light-level=(string)0:0") == level(mastering(1000)) == level()
