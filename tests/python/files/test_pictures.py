"""The output's video shows what FFmpeg shows of the input's."""

import os
import shutil
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from media import (
    PICTURE,
    TONE,
    assert_looks_the_same,
    ffmpeg,
    frame_times,
    probe,
    shown,
    tracks,
    transport_stream,
)

from cudah264.files.pictures import assumed_matrix


@pytest.mark.parametrize(("height", "matrix"), [(1, 6), (575, 6), (576, 6), (577, 1), (1080, 1), (50_000, 1)])
def test_a_matrix_that_is_not_stated_is_assumed_from_the_height(height, matrix):
    assert assumed_matrix(2, height) == matrix
    assert assumed_matrix(9, height) == 9


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.gif", ""),
        ("in.png", "-f apng"),
        ("browser.webm", "-c:v libvpx -pix_fmt yuv420p -metadata:s:v alpha_mode=1"),
        ("fragments.mp4", "-g 15 -movflags frag_keyframe"),
        ("raw.avi", "-c:v rawvideo -pix_fmt bgr24"),
        ("xvid.avi", "-c:v mpeg4 -vtag XVID -bf 2 -q:v 2"),
        ("h264.avi", "-c:v h264 -bf 3"),
        ("grey.mkv", "-c:v ffv1 -pix_fmt gray"),
        ("planar-rgb.mkv", "-c:v libx264rgb"),
        ("twelve-bits.mkv", "-c:v ffv1 -pix_fmt yuv444p12le"),
        ("prores.mov", "-c:v prores"),
        ("in.flv", "-c:v h264"),
        ("in.wmv", "-q:v 2"),
        ("in.mpg", "-c:v mpeg2video -bf 2 -q:v 2"),
        ("in.y4m", ""),
        ("bare.hevc", "-x265-params log-level=none"),
    ],
)
def test_an_ordinary_file_keeps_its_frames_and_their_times(encode, name, options):
    ffmpeg(f"{PICTURE} {options} {name}")
    assert encode(name, "out.mp4").err == ""
    assert_looks_the_same("out.mp4", name)
    assert frame_times("out.mp4") == pytest.approx(np.arange(25) / 25, abs=0.001)
    assert float(probe("out.mp4", "-show_format")["format"]["duration"]) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("kind", ["h264", "m4v", "mpeg2video"])
def test_a_bare_stream_has_its_own_rate_unless_one_is_given(encode, kind):
    ffmpeg(f"{PICTURE} -r 30000/1001 -frames:v 4 -f {kind} bare")
    encode("bare", "own.mp4")
    encode("bare", "given.mp4", "--fps", "10")
    assert frame_times("own.mp4") == pytest.approx(np.arange(4) * 1.001 / 30, abs=1e-5)
    assert frame_times("given.mp4") == pytest.approx(np.arange(4) / 10)


@pytest.mark.parametrize("tagged", [0, 1])
def test_a_part_of_an_hd_recording_that_names_no_matrix_counts_as_bt709(encode, tagged):
    red = "-f lavfi -i color=0xc03020:size=64x592:duration=0.04 -vf scale=out_color_matrix=bt709"
    for part in 0, 1:
        ffmpeg(f"{red} {'-colorspace bt709' * (part == tagged)} -x265-params log-level=none {part}.hevc")
    ffmpeg("-i concat:0.hevc|1.hevc -c copy in.hevc")
    encode("in.hevc", "out.mp4", "--set=quantizer=6")
    first, later = np.frombuffer(ffmpeg("-i out.mp4 -f rawvideo -"), np.uint8).reshape(2, -1).astype(int)
    assert np.abs(first - later).max() <= 2


@pytest.mark.parametrize("name", ["in.png", "in.jpg", "in.bmp", "in.tga"])
def test_a_still_image_gives_one_frame(encode, name):
    ffmpeg(f"{PICTURE} -frames:v 1 {name}")
    encode(name, "out.mp4")
    assert_looks_the_same("out.mp4", name)


def test_a_png_with_a_colour_profile_is_encoded(encode):
    picture = ffmpeg(f"{PICTURE} -frames:v 1 -c:v png -f image2pipe -")
    profile = b"iCCP" + b"name\0\0" + zlib.compress(bytes(128))
    chunk = (len(profile) - 4).to_bytes(4, "big") + profile + zlib.crc32(profile).to_bytes(4, "big")
    header_end = picture.index(b"IHDR") + 21
    Path("in.png").write_bytes(picture[:header_end] + chunk + picture[header_end:])
    encode("in.png", "out.mp4")
    assert_looks_the_same("out.mp4", "in.png")


def test_transparency_is_named(encode):
    ffmpeg("-f lavfi -i color=red@0.5:size=32x32,format=rgba -frames:v 1 in.png")
    assert "transparency is left out" in encode("in.png", "out.mp4").err


@pytest.mark.parametrize("pattern", ["shot%d.png", "shot*.png"])
def test_numbered_images_become_frames_in_the_order_of_their_numbers(encode, pattern):
    ffmpeg(f"{PICTURE} -frames:v 12 -start_number 7 shot%d.png -frames:v 12 -c:v png all.mkv")
    os.rename("shot18.png", "shot100.png")
    assert encode(pattern, "--fps", "12").out.startswith("shot-h264.mp4: 12 frames")
    assert_looks_the_same("shot-h264.mp4", "all.mkv")
    assert frame_times("shot-h264.mp4") == pytest.approx(np.arange(12) / 12, abs=1e-5)


def test_an_image_that_does_not_decode_fails_its_sequence(encode):
    ffmpeg(f"{PICTURE} -frames:v 5 %03d.png")
    Path("003.png").write_text("Not an image.")
    assert "1 of its images does not decode" in encode("%03d.png", "out.mp4", status=1).err
    assert len(shown("out.mp4")) == 4


def test_a_file_that_is_named_like_a_pattern_is_one_file(encode):
    ffmpeg(f"{PICTURE} -frames:v 3 %d.jpg")
    shutil.copy("1.jpg", "%d.jpg")
    assert encode("%d.jpg").out.startswith("%d-h264.mp4: 1 frames")


@pytest.mark.parametrize(
    "options",
    [
        "-pix_fmt yuvj420p -colorspace bt709 -color_primaries bt709 -color_trc bt709",
        "-pix_fmt yuv420p -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -color_range tv",
        "-c:v ffv1 -vf scale=out_range=pc -pix_fmt yuv440p -color_range pc -colorspace smpte170m",
    ],
)
def test_range_and_colour_are_kept(encode, options):
    ffmpeg(f"-f lavfi -i color=0x204060:size=96x64:duration=0.2 {options} in.mkv")
    encode("in.mkv", "out.mp4", "--set=tone-map=false")
    assert np.abs(shown("out.mp4") - shown("in.mkv")).max() <= 3
    (theirs,), (ours,) = tracks("in.mkv"), tracks("out.mp4")
    for field in ("color_range", "color_space", "color_primaries", "color_transfer"):
        assert ours.get(field) == theirs.get(field)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.ts"])
def test_the_containers_aspect_ratio_wins(encode, output):
    ffmpeg(f"{PICTURE} -vf setsar=1/2 -frames:v 3 coded.mp4")
    ffmpeg("-i coded.mp4 -c copy -aspect 2:1 in.mp4")
    encode("in.mp4", output)
    assert tracks(output)[0]["display_aspect_ratio"] == "2:1"


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_phone_video_comes_out_upright(encode, degrees, mirrored):
    ffmpeg(f"{PICTURE} -vf setsar=4/3 -frames:v 3 level.mp4")
    with av.open("level.mp4") as level, av.open("turned.mp4", "w") as turned:
        copy = turned.add_stream_from_template(level.streams.video[0])
        copy.set_display_rotation(degrees, hflip=mirrored)
        for packet in filter(lambda packet: packet.size, level.demux()):
            packet.stream = copy
            turned.mux(packet)
    encode("turned.mp4", "out.mp4")
    right = np.rot90(shown("level.mp4"), degrees // 90, axes=(1, 2))
    right = right[:, :, ::-1] if mirrored else right
    assert np.abs(shown("out.mp4", right.shape[2], right.shape[1]) - right).mean() < 8
    assert tracks("out.mp4")[0]["sample_aspect_ratio"] == ("3:4" if degrees % 180 else "4:3")


def test_an_odd_size_grows_by_a_line(encode):
    ffmpeg(f"{PICTURE} -vf scale=95:63 -c:v ffv1 odd.mkv")
    encode("odd.mkv", "out.mp4")
    assert_looks_the_same("out.mp4", "odd.mkv", 95, 63)


def test_pictures_that_change_their_size_are_fitted_to_the_first(encode):
    grey = "-f lavfi -i color=0xdcdcdc:rate=25:duration=0.2:size="
    parts = (f"{grey}96x64 -bf 0", f"{grey}192x128 -bf 0", f"{grey}64x128 -pix_fmt yuvj422p")
    Path("in.ts").write_bytes(b"".join(map(transport_stream, parts)))
    encode("in.ts", "out.mp4")
    assert [frame["width"] for frame in probe("out.mp4", "-show_frames")["frames"]] == [96] * 15
    middle_rows = shown("out.mp4")[:, 32, :, 1]
    assert (middle_rows > 100).sum(axis=1) == pytest.approx([96] * 10 + [32] * 5, abs=2)
    assert middle_rows[[2, 7, 12], 48] == pytest.approx([0xDC] * 3, abs=3), "the range changes too"


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_variable_frame_rate_keeps_its_times(encode, output):
    ffmpeg(f"{PICTURE} -vf settb=1/1000,setpts=N*N*7+N*10 -fps_mode passthrough -enc_time_base 1/1000 in.mkv")
    encode("in.mkv", output)
    assert len(set(np.round(np.diff(frame_times("in.mkv")), 3))) > 10
    assert frame_times(output) == pytest.approx(frame_times("in.mkv"), abs=0.002)


def test_a_gif_keeps_the_pause_at_its_end(encode):
    ffmpeg(f"{PICTURE} -final_delay 300 in.gif")
    encode("in.gif", "out.mp4")
    assert float(probe("out.mp4", "-show_format")["format"]["duration"]) == pytest.approx(3.96, abs=0.01)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_frames_that_share_a_time_are_all_kept(encode, output):
    ffmpeg(f"{PICTURE} -c:v ffv1 -bsf:v setts=ts=trunc(N/3)*120 in.mkv")
    encode("in.mkv", output)
    assert len(set(frame_times(output))) == 25


def test_an_mp4_that_was_trimmed_by_its_edit_list_keeps_its_end(encode):
    ffmpeg(f"{PICTURE} {TONE} -g 20 whole.mp4")
    ffmpeg("-ss 0.4 -i whole.mp4 -c copy in.mp4")
    encode("in.mp4", "out.mp4")
    assert [float(track["duration"]) for track in tracks("out.mp4")] == pytest.approx([0.6, 0.6], abs=0.03)
    assert_looks_the_same("out.mp4", "in.mp4")


def test_closed_captions_stay_in_the_video_unless_they_are_turned_off(encode):
    cc_data = b"\xfc\x94\x20\xfc\xc8\xe9"
    sei = b"\0\0\1\x06\x04\x11\xb5\x00\x31GA94\x03\x42\xff" + cc_data + b"\xff\x80"
    stream = ffmpeg(f"{PICTURE} -frames:v 1 -f h264 -")
    Path("in.h264").write_bytes(stream.replace(b"\0\0\1\x65", sei + b"\0\0\1\x65"))
    encode("in.h264", "kept.mp4")
    encode("in.h264", "off.mp4", "--set", "cc-insert=disabled")
    assert cc_data in Path("kept.mp4").read_bytes()
    assert cc_data not in Path("off.mp4").read_bytes()


@pytest.mark.parametrize(
    ("width", "height", "output"), [(1, 1, "out.mp4"), (88, 3, "out.mkv"), (2, 40, "out.ts")]
)
def test_a_tiny_gif_is_encoded(encode, width, height, output):
    ffmpeg(f"-f lavfi -i color=white:d=0.4,fade=in:d=0.4 -s {width}x{height} -pix_fmt gray in.gif")
    encode("in.gif", output)
    assert_looks_the_same(output, "in.gif", width, height)
