"""Lossless and 4:4:4 streams from the element, as FFmpeg and avdec_h264 give them back."""

import numpy as np
import pytest

FRAMES = 4
LOSSLESS = "cudah264enc backend=cpu tune=lossless"
HIGH_444 = "cudah264enc backend=cpu quantizer=10 ! video/x-h264,profile=high-4:4:4"
MP4 = "h264parse ! mp4mux ! filesink location=out.mp4"


def source(caps="", width=40, height=24):
    return (
        f"videotestsrc num-buffers={FRAMES} horizontal-speed=1 "
        f"! video/x-raw,width={width},height={height}{',format=' + caps if caps else ''}"
    )


@pytest.fixture
def packed(shell, tmp_path):
    """Gives a file's frames as FFmpeg decodes them, in a pixel format of its own."""

    def read(name, pixels, options=""):
        shell(
            f"ffmpeg -v error -y -i {name} {options} -fps_mode passthrough -pix_fmt {pixels} -f rawvideo raw"
        )
        return np.fromfile(tmp_path / "raw", np.uint8).reshape(FRAMES, -1)

    return read


@pytest.fixture
def encode(shell):
    """Runs a line, keeps its input in `in.mkv` as `kept`, and gives the warnings."""

    def run(frames, rest, kept="video/x-raw"):
        said = shell(f"""gst-launch-1.0 {frames} ! tee name=t ! queue ! {rest} \\
            t. ! queue ! videoconvert dither=none ! {kept} ! avenc_ffv1 ! matroskamux \\
            ! filesink location=in.mkv 2>&1""")
        return [line for line in said.splitlines() if line.startswith("WARNING")]

    return run


@pytest.mark.parametrize(
    ("layout", "kept", "pixels", "coded"),
    [
        ("I420", "I420", "yuv420p", "yuv420p"),
        ("NV12", "I420", "yuv420p", "yuv420p"),
        ("Y444", "Y444", "yuv444p", "yuv444p"),
        ("VUYA", "Y444", "yuv444p", "yuv444p"),
        ("GRAY8", "GRAY8", "gray", "yuvj420p"),
        ("BGRx", "BGRx", "rgb24", "gbrp"),
        ("RGB", "BGRx", "rgb24", "gbrp"),
        ("GBR", "BGRx", "rgb24", "gbrp"),
    ],
)
def test_lossless_frames_come_back_bit_for_bit(layout, kept, pixels, coded, encode, packed, probe):
    warnings = encode(source(layout), f"{LOSSLESS} ! {MP4}", f"video/x-raw,format={kept}")
    assert probe("out.mp4", "stream=pix_fmt") == [coded]
    assert np.array_equal(packed("out.mp4", pixels), packed("in.mkv", pixels))
    assert ["alpha" in warning for warning in warnings] == ([True] if layout == "VUYA" else [])


@pytest.mark.parametrize(("layout", "pixels"), [("GRAY8", "gray"), ("BGRx", "rgb24")])
def test_lossless_frames_keep_an_odd_size(layout, pixels, encode, packed):
    assert not encode(source(layout, 33, 17), f"{LOSSLESS} ! matroskamux ! filesink location=out.mkv")
    assert np.array_equal(packed("out.mkv", pixels), packed("in.mkv", pixels))


@pytest.mark.parametrize("layout", ["YUY2", "Y42B"])
def test_lossless_422_comes_back_from_every_other_column(layout, encode, packed):
    assert not encode(source(layout), f"{LOSSLESS} ! {MP4}", "video/x-raw,format=Y42B")
    assert np.array_equal(packed("out.mp4", "yuv422p", "-sws_flags neighbor"), packed("in.mkv", "yuv422p"))


@pytest.mark.parametrize("layout", ["I420", "Y444", "BGRx"])
def test_avdec_h264_gives_lossless_frames_back_over_rtp(layout, shell, tmp_path):
    shell(f"""gst-launch-1.0 -q {source(layout)} ! tee name=t ! queue ! filesink location=sent \\
        t. ! queue ! {LOSSLESS} ! rtph264pay ! rtph264depay ! avdec_h264 \\
        ! videoconvert dither=none ! video/x-raw,format={layout} ! filesink location=shown""")
    assert (tmp_path / "shown").read_bytes() == (tmp_path / "sent").read_bytes()


@pytest.mark.parametrize("layout", ["", "I420", "Y444", "BGRx"])
def test_the_profile_downstream_gives_444(layout, shell, probe, decoded_frames):
    shell(f"gst-launch-1.0 -q {source(layout)} ! {HIGH_444} ! {MP4}")
    assert probe("out.mp4", "stream=pix_fmt") == ["yuv444p"]
    assert decoded_frames("out.mp4") == FRAMES


@pytest.mark.parametrize(("colorimetry", "coded"), [("", "yuv444p"), (",colorimetry=sRGB", "gbrp")])
def test_444_keeps_colour_that_changes_with_every_pixel(colorimetry, coded, shell, packed, probe, tmp_path):
    stripes = np.tile(np.array([[200, 40, 40], [40, 120, 200]], np.uint8), (FRAMES, 16 * 16, 1))
    stripes.tofile(tmp_path / "stripes")
    shell(f"""gst-launch-1.0 -q filesrc location=stripes ! rawvideoparse format=rgb width=32 height=16 \\
        ! videoconvert ! {HIGH_444}{colorimetry} ! {MP4}""")
    assert probe("out.mp4", "stream=pix_fmt") == [coded]
    assert np.abs(packed("out.mp4", "rgb24") - stripes.reshape(FRAMES, -1).astype(int)).mean() < 5
