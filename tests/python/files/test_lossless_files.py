"""The file encoder's own conversions must not lose what a lossless or 4:4:4 stream would keep."""

import pytest
from media import ffmpeg, tracks

LOSSLESS = "--set=tune=lossless"


def source(size="48x32"):
    return f"-f lavfi -i testsrc=size={size}:rate=25:duration=0.12,format=gbrp,noise=alls=40:allf=t"


def raw(name, pixels):
    return ffmpeg(f"-i {name} -sws_flags neighbor -fps_mode passthrough -pix_fmt {pixels} -f rawvideo -")


@pytest.mark.parametrize(
    ("name", "size", "pixels", "compared", "coded"),
    [
        ("in.y4m", "48x32", "yuv420p", "yuv420p", "yuv420p"),
        ("in.y4m", "48x32", "yuv422p", "yuv422p", "yuv444p"),
        ("in.y4m", "47x31", "yuv444p", "yuv444p", "yuv444p"),
        ("in.y4m", "48x32", "gray", "gray", "yuvj420p"),
        ("in.mkv", "48x32", "yuva444p", "yuv444p", "yuv444p"),
        ("in.mkv", "48x32", "yuv440p", "yuv440p", "yuv444p"),
        ("in.nut", "47x31", "gbrp", "rgb24", "gbrp"),
        ("in%d.png", "47x31", "rgb24", "rgb24", "gbrp"),
        ("in%d.png", "47x31", "pal8", "rgb24", "gbrp"),
        ("in%d.png", "47x31", "gray", "gray", "yuvj444p"),
        ("in%d.png", "48x32", "monob", "gray", "yuvj420p"),
        ("in.gif", "47x31", "rgb8", "rgb24", "gbrp"),
    ],
)
def test_a_lossless_copy_is_exact(name, size, pixels, compared, coded, encode):
    codec = {"in.mkv": "-c:v ffv1", "in.nut": "-c:v utvideo"}.get(name, "")
    ffmpeg(f"{source(size)} {codec} -pix_fmt {pixels} {name}")
    assert encode(name, "out.mp4", LOSSLESS).err == ""
    assert tracks("out.mp4")[0]["pix_fmt"] == coded
    assert raw("out.mp4", compared) == raw(name, compared)


def test_images_that_begin_with_a_grey_one_keep_their_colour(encode):
    ffmpeg(f"{source()} in%d.png")
    ffmpeg(f"-y {source()} -frames:v 1 -pix_fmt gray in1.png")
    assert encode("in%d.png", "out.mp4", LOSSLESS).err == ""
    assert raw("out.mp4", "rgb24") == b"".join(raw(f"in{number}.png", "rgb24") for number in (1, 2, 3))


@pytest.mark.parametrize("pixels", ["rgb48be", "gray16be"])
def test_deep_images_are_said_to_be_rounded(pixels, encode):
    ffmpeg(f"{source()} -pix_fmt {pixels} in%d.png")
    assert encode("in%d.png", "out.mp4", LOSSLESS).err.count("rounded to 8 bits") == 1


def test_an_image_of_another_size_is_said_to_be_converted(encode):
    ffmpeg(f"{source()} in%d.png")
    ffmpeg(f"-y {source('24x16')} -frames:v 1 in2.png")
    assert encode("in%d.png", "out.mp4", LOSSLESS).err.count("unlike the first") == 1


def test_the_profile_keeps_the_chroma_of_a_format_that_is_converted_first(encode):
    stripes = "-f lavfi -i nullsrc=s=32x16:d=0.08,format=yuva444p,geq=128:60+120*mod(X\\\\,2):128:255"
    ffmpeg(f"{stripes} -c:v ffv1 in.mkv")
    encode("in.mkv", "out.mp4", "--set=profile=high-4:4:4", "--set=quantizer=10")
    pairs = zip(raw("out.mp4", "yuv444p"), raw("in.mkv", "yuv444p"), strict=True)
    assert max(abs(ours - theirs) for ours, theirs in pairs) < 20
