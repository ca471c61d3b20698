"""Interlaced and HDR files come out progressive and in BT.709, and the command says so."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from media import PICTURE, ffmpeg, frame_times, probe, shown, tracks

FINE = "--set=quantizer=6"
COLOURS = "color_space", "color_transfer", "color_primaries"


# Soft waves of light and colour that move sideways.
WAVES = "'128+60*sin((X+5*N)/5+Y/9)':'128+30*sin((X+5*N)/9)':128"


def interlace(first, options):
    """Gives the progressive frames at the times of the first fields."""
    source = f'-f lavfi -i "nullsrc=s=96x64:r=50:d=0.16,format=yuv444p,geq={WAVES}"'
    weave = f"tinterlace=interleave_{first},setfield={first[0]}ff,scale=interl=1"
    ffmpeg(f"{source} -vf {weave} -flags +ildct+ilme -top {int(first == 'top')} {options}")
    ffmpeg(f"{source} -c:v ffv1 -y progressive.mkv")
    return shown("progressive.mkv")[::2]


@pytest.mark.parametrize(
    ("first", "name", "options"),
    [
        ("top", "in.mpg", "-c:v mpeg2video -q:v 1 -pix_fmt yuv420p"),
        ("bottom", "in.mpg", "-c:v mpeg2video -q:v 1 -pix_fmt yuv420p"),
        ("top", "in.ts", "-c:v h264 -qp 4 -pix_fmt yuv420p"),
        ("bottom", "in.mp4", "-c:v h264 -qp 4 -pix_fmt yuv422p10le"),
        ("bottom", "in.y4m", "-pix_fmt yuv411p"),  # As NTSC DV is.
    ],
)
def test_an_interlaced_file_is_deinterlaced_unless_that_is_turned_off(encode, first, name, options):
    wanted = interlace(first, f"{options} {name}")
    assert encode(name, "on.mp4", FINE).err.count("it is deinterlaced") == 1
    assert encode(name, "off.mp4", FINE, "--set=deinterlace=false").err == ""
    assert np.abs(shown("on.mp4") - wanted).mean() < 5
    assert np.abs(shown("off.mp4") - wanted).mean() > 15


def test_a_recording_that_turns_interlaced_is_deinterlaced_from_there(encode):
    wanted = interlace("bottom", "-c:v h264 -qp 4 -pix_fmt yuv420p later.h264")
    ffmpeg("-i progressive.mkv -vf framestep=2 -qp 4 -pix_fmt yuv420p earlier.h264")
    ffmpeg("-i concat:earlier.h264|later.h264 -c copy in.h264")
    assert "it is deinterlaced" in encode("in.h264", "out.mp4", FINE).err
    assert np.abs(shown("out.mp4") - np.concatenate([wanted, wanted])).mean(axis=(1, 2, 3)).max() < 5


def test_film_with_pulldown_keeps_its_frames_and_its_length(encode):
    ffmpeg(f"{PICTURE} -r 24000/1001 -frames:v 20 film.y4m")
    subprocess.run(["x264", "--quiet", "--pulldown", "32", "-o", "in.264", "film.y4m"], check=True)
    assert encode("in.264", "out.mp4").err == ""
    fields = np.cumsum([0] + 10 * [3, 2])[:-1]
    assert frame_times("out.mp4") == pytest.approx(fields * 1.001 / 60, abs=1e-4)
    encode("in.264", "given.mp4", "--fps", "24")
    assert frame_times("given.mp4") == pytest.approx(np.arange(20) / 24, abs=1e-4)


@pytest.mark.parametrize("degrees", [90, 180])
def test_rotated_fields_are_deinterlaced_while_they_are_rows(encode, degrees):
    wanted = interlace("top", "-c:v h264 -qp 4 -pix_fmt yuv420p upright.mp4")
    ffmpeg(f"-i upright.mp4 -c copy -metadata:s:v rotate={degrees} in.mp4")
    said = encode("in.mp4", "out.mp4", FINE).err
    if degrees == 90:
        assert "it stays interlaced" in said
    else:
        assert np.abs(shown("out.mp4") - wanted[:, ::-1, ::-1]).mean() < 5


def test_pictures_that_are_single_fields_are_not_split_again(encode):
    interlace("top", "-c:v ffv1 -pix_fmt yuv420p woven.mkv")
    ffmpeg("-i woven.mkv -vf separatefields -c:v libx265 -x265-params log-level=none:interlace=tff in.ts")
    said = encode("in.ts", "out.mp4", FINE).err
    assert "single fields" in said and "deinterlaced" not in said
    encode("in.ts", "plain.mp4", FINE, "--set=deinterlace=false")
    assert np.array_equal(shown("out.mp4"), shown("plain.mp4"))


def make_hdr(name, transfer, code, pixels="yuv420p10le", parameters=""):
    """A flat grey of this 10-bit code."""
    np.repeat([code, 512], [96 * 64, 96 * 32]).astype("<u2").tofile("grey.yuv")
    ffmpeg(
        f"-f rawvideo -s 96x64 -pix_fmt yuv420p10le -i grey.yuv -pix_fmt {pixels} -c:v libx265 -y"
        f" -color_primaries bt2020 -colorspace bt2020nc -color_trc {transfer}"
        f" -x265-params log-level=none:lossless=1{parameters} {name}"
    )


@pytest.mark.parametrize(
    ("transfer", "name", "reference_white", "pixels"),
    [
        ("smpte2084", "PQ", 573, "yuv420p10le"),
        ("arib-std-b67", "HLG", 721, "yuv420p10le"),
        ("smpte2084", "PQ", 573, "yuv420p12le"),
    ],
)
def test_hdr_is_tone_mapped_unless_that_is_turned_off(encode, transfer, name, reference_white, pixels):
    make_hdr("upright.mp4", transfer, reference_white, pixels, ":max-cll=1000,400")
    ffmpeg("-i upright.mp4 -c copy -metadata:s:v rotate=180 in.mp4")
    assert f"its HDR ({name}) is tone-mapped to BT.709" in encode("in.mp4", "on.mp4", FINE).err
    assert shown("on.mp4") == pytest.approx(0.9 * 255, abs=3)
    (track,), (frame,) = tracks("on.mp4"), probe("on.mp4", "-show_frames")["frames"]
    assert {part[colour] for part in (track, frame) for colour in COLOURS} == {"bt709"}
    assert "light level" not in f"{track}{frame}"

    assert encode("in.mp4", "off.mp4", FINE, "--set=tone-map=false").err == ""
    assert tracks("off.mp4")[0]["color_transfer"] == transfer


def test_the_files_own_peak_becomes_white(encode):
    def level(parameters):
        make_hdr("in.mkv", "smpte2084", 636, parameters=parameters)  # 400 nits.
        encode("in.mkv", "out.mp4", FINE, "--overwrite")
        return round(shown("out.mp4").mean())

    display = ":master-display='G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,1)'"
    assert level(display) < level("") < level(f"{display}:max-cll=400,100") == 255


def make_part(name, transfer):
    """Three frames with colour, as a broadcast or its advertisements have them."""
    colours = {
        "bt709": "-color_trc bt709 -color_primaries bt709 -colorspace bt709",
        "bt601": "-color_trc smpte170m -color_primaries smpte170m -colorspace smpte170m",
        "full": "-color_trc bt709 -color_primaries bt709 -colorspace bt709 -color_range pc",
        "untagged": "",
    }
    hdr = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc -pix_fmt yuv420p10le"
    peak = ":max-cll=400,100" * (transfer == "smpte2084")
    source = f'-f lavfi -i "nullsrc=s=96x64:d=0.12,format=yuv444p,geq={WAVES},format=yuv420p"'
    ffmpeg(f"{source} {colours.get(transfer, hdr)} -x265-params log-level=none:qp=4{peak} -y {name}")


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("bt709", "arib-std-b67"),
        ("bt601", "smpte2084"),
        ("full", "arib-std-b67"),
        ("untagged", "smpte2084"),
        ("smpte2084", "bt709"),
        ("arib-std-b67", "bt601"),
        ("arib-std-b67", "full"),
        ("smpte2084", "untagged"),
        ("smpte2084", "arib-std-b67"),
    ],
)
def test_parts_of_different_dynamic_range_look_as_they_do_when_encoded_apart(encode, first, later):
    said = ""
    for name, transfer in ("first", first), ("later", later):
        make_part(f"{name}.hevc", transfer)
        said += encode(f"{name}.hevc", f"{name}.mp4", FINE).err
    turns = 1 if said.count("tone-mapped") == 2 else 2  # The decoder takes PQ after HLG for more HLG.
    Path("in.hevc").write_bytes(turns * (Path("first.hevc").read_bytes() + Path("later.hevc").read_bytes()))
    assert encode("in.hevc", "out.mp4", FINE).err == said
    wanted = np.concatenate(turns * [shown("first.mp4"), shown("later.mp4")])
    assert np.abs(shown("out.mp4") - wanted).mean(axis=(1, 2)).max() < 3
    assert frame_times("out.mp4") == pytest.approx(np.arange(6 * turns) / 25)
    # A player may take these from the track's header alone.
    frames = probe("out.mp4", "-show_frames")["frames"]
    matrices = {frame.get("color_space", "smpte170m") for frame in frames}
    assert len(matrices) == len({frame.get("color_range", "tv") for frame in frames}) == 1


@pytest.mark.parametrize("setting", ["tone-map=false", "tune=lossless"])
@pytest.mark.parametrize(
    ("first", "later", "words"),
    [
        ("bt709", "arib-std-b67", "from SDR to HLG"),
        ("smpte2084", "bt709", "from PQ to SDR"),
        ("smpte2084", "arib-std-b67", "from PQ to HLG"),
        ("bt709", "smpte170m", None),
    ],
)
def test_a_change_of_dynamic_range_is_named_where_nothing_is_tone_mapped(
    encode, first, later, words, setting
):
    make_hdr("first.hevc", first, 500)
    make_hdr("later.hevc", later, 500)
    ffmpeg("-i concat:first.hevc|later.hevc|later.hevc -c copy in.hevc")
    said = encode("in.hevc", "out.mp4", f"--set={setting}").err
    assert said.count(words) == 1 if words else "it changes" not in said


def test_a_lossless_copy_keeps_its_fields_and_its_hdr_unless_a_filter_is_asked_for(encode):
    interlace("top", "-c:v h264 -pix_fmt yuv420p -color_trc arib-std-b67 in.mp4")
    assert encode("in.mp4", "copy.mp4", "--set=tune=lossless").err == ""
    assert ffmpeg("-i copy.mp4 -f rawvideo -") == ffmpeg("-i in.mp4 -f rawvideo -")
    filters = "--set=deinterlace=true", "--set=tone_map=true"
    said = encode("in.mp4", "filtered.mp4", "--set=tune=lossless", *filters).err
    assert "it is deinterlaced" in said and "not an exact copy of the input: HDR is tone-mapped" in said
