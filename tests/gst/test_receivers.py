"""What parsers, servers and decoders find in the stream itself, whatever the caps said."""

import re

import numpy as np
import pytest

SPEED_PRESETS = "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo"
MP4 = "mp4mux ! filesink location=out.mp4"


def ball(frames, width=64, height=48, caps="format=I420"):
    return (
        f"videotestsrc pattern=ball num-buffers={frames} "
        f"! video/x-raw,width={width},height={height},framerate=30/1,{caps}"
    )


@pytest.fixture
def header(shell):
    """Gives the syntax elements of a file's parameter sets and first slice, by the standard's names."""

    def read(name):
        trace = shell(f"ffmpeg -i {name} -c copy -frames:v 1 -bsf:v trace_headers -f null - 2>&1")
        return {key: int(value) for key, value in re.findall(r"(\w+) +[01]+ = (-?\d+)", trace)}

    return read


@pytest.mark.parametrize("preset", SPEED_PRESETS.split())
def test_no_preset_has_more_b_frames_in_a_row_than_mediamtx_takes(preset, shell, probe):
    shell(f"gst-launch-1.0 -q {ball(34)} ! cudah264enc tune=high-quality speed-preset={preset} ! {MP4}")
    longest = max(map(len, re.findall("B+", "".join(probe("out.mp4", "frame=pict_type")))))
    assert 7 <= longest <= 11


@pytest.mark.parametrize("setting", ["", "speed-preset=veryfast", "speed-preset=slower", "bframes=3"])
def test_openh264_shows_b_frames_in_order(setting, shell, tmp_path):
    shell(f"""
        gst-launch-1.0 -q {ball(34)} ! cudah264enc tune=high-quality {setting} recon-location=sent.yuv \\
          ! h264parse ! openh264dec ! filesink location=shown.yuv
    """)
    sent, shown = (
        np.fromfile(tmp_path / name, np.uint8).reshape(34, -1).astype(int)
        for name in ("sent.yuv", "shown.yuv")
    )
    # OpenH264 decodes some B-frames inexactly, x264's too, so each counts as the nearest that was sent.
    assert [np.square(sent - picture).sum(axis=1).argmin() for picture in shown] == list(range(34))


@pytest.mark.parametrize("parser", ["", "! h264parse"], ids=["bare", "parser"])
@pytest.mark.parametrize(("level", "level_idc"), [("1.3", 13), ("3", 30), ("4", 40), ("5.1", 51)])
def test_the_stream_has_the_level_named_downstream(level, level_idc, parser, shell, header):
    shell(f"""gst-launch-1.0 -q {ball(3)} ! cudah264enc bitrate=2000 {parser} \\
        ! 'video/x-h264,level=(string){level}' ! {MP4}""")
    assert header("out.mp4")["level_idc"] == level_idc


def test_a_level_limits_the_references(shell, header, decoded_frames):
    # Table A-1: level 1.1 stores 900 macroblocks, which is three of these pictures.
    shell(f"""gst-launch-1.0 -q {ball(10, 320, 240).replace("30/1", "10/1")} \\
        ! cudah264enc tune=high-quality speed-preset=ultrafast ref=6 \\
        ! h264parse ! 'video/x-h264,level=(string)1.1' ! {MP4}""")
    sps = header("out.mp4")
    assert (sps["level_idc"], sps["max_num_ref_frames"], sps["max_dec_frame_buffering"]) == (11, 3, 3)
    assert decoded_frames("out.mp4") == 10


@pytest.mark.parametrize("setting", ["bitrate=2000", "pass=qual quantizer=10"])
def test_a_level_limits_the_rate(setting, shell, probe):
    shell(f"""gst-launch-1.0 -q {ball(90).replace("ball", "snow")} \\
        ! cudah264enc speed-preset=ultrafast {setting} \\
        ! h264parse ! 'video/x-h264,profile=constrained-baseline,level=(string)1' ! {MP4}""")
    # Table A-1: 64 kbit/s and a buffer of 175 kbit, each a fifth more for whole NAL units.
    assert 8 * sum(map(int, probe("out.mp4", "packet=size"))) <= 1200 * (3 * 64 + 175)


def test_a_capped_picture_keeps_the_levels_minimum_compression_ratio(shell, probe):
    shell(f"""gst-launch-1.0 -q {ball(1, 352, 288).replace("ball", "snow")} \\
        ! cudah264enc speed-preset=superfast pass=qual quantizer=4 bitrate=2000 vbv-buf-capacity=1000 \\
        ! 'video/x-h264,profile=main,level=(string)2' ! filesink location=out.264""")
    (size,) = map(int, probe("out.264", "packet=size"))
    # A.3.1: half of the raw picture. The buffer alone would allow 250,000 bytes.
    assert 40_000 < size <= 352 * 288 * 3 // 2 // 2


@pytest.mark.parametrize("parser", ["", "! h264parse"], ids=["bare", "parser"])
def test_progressive_high_may_be_asked_for(parser, shell, header):
    shell(f"""gst-launch-1.0 -q {ball(10)} ! cudah264enc tune=high-quality {parser} \\
        ! video/x-h264,profile=progressive-high ! {MP4}""")
    sps = header("out.mp4")
    assert (sps["profile_idc"], sps["constraint_set4_flag"], sps["constraint_set5_flag"]) == (100, 1, 0)


@pytest.mark.parametrize(
    ("name", "profile_idc", "same_as"),
    [
        ("Profile Baseline", 66, "bframes=0 cabac=false dct8x8=false"),
        ("Profile Main", 77, "cabac=true dct8x8=false"),
        ("Profile High", 100, "cabac=true dct8x8=true"),
        ("Profile YouTube", 100, "pass=qual cabac=true dct8x8=true bframes=2"),
        ("Quality Low", 100, "pass=qual quantizer=27"),
        ("Quality Normal", 100, "pass=qual quantizer=21"),
        ("Quality High", 100, "pass=qual quantizer=18"),
        ("Zero Latency", 100, "tune=zerolatency"),
    ],
)
def test_a_named_preset_of_x264enc_gives_the_stream_of_its_settings(
    name, profile_idc, same_as, shell, header, tmp_path
):
    # Every preset changes something of this.
    start = "cudah264enc tune=high-quality speed-preset=ultrafast"
    if name in ("Profile Baseline", "Profile Main"):
        start += " cabac=true dct8x8=true"
    elif not name.startswith("Profile"):
        start += " dct8x8=true"
    settings = {"preset": f"@preset='{name}'", "spelt": same_as, "neither": ""}
    branches = (
        f"t. ! queue ! {start} {words} ! filesink location={key}.264" for key, words in settings.items()
    )
    shell(f"gst-launch-1.0 -q {ball(10)} ! tee name=t {' '.join(branches)}")
    preset, spelt, neither = ((tmp_path / f"{key}.264").read_bytes() for key in settings)
    assert preset == spelt != neither
    assert header("preset.264")["profile_idc"] == profile_idc


# As GStreamer writes them: range (1 is full, 2 is limited), matrix, transfer and primaries; 0 is unknown.
@pytest.mark.parametrize(
    ("colorimetry", "grey"), [("1:0:0:0", 32), ("2:0:0:0", 19), ("1:4:0:0", 32), ("1:0:0:1", 32)]
)
@pytest.mark.parametrize("raw_format", ["I420", "NV12", "Y444"])
def test_a_range_is_kept_whatever_else_is_unknown(colorimetry, grey, raw_format, shell, tmp_path):
    chroma = 2 * 32 * 32 // (1 if raw_format == "Y444" else 4)
    (tmp_path / "in.yuv").write_bytes(bytes([32] * 32 * 32 + [128] * chroma))
    shell(f"""
        gst-launch-1.0 -q filesrc location=in.yuv \\
          ! rawvideoparse format={raw_format.lower()} width=32 height=32 \\
          ! capssetter caps='video/x-raw,colorimetry=(string){colorimetry}' \\
          ! cudah264enc ! {MP4}
        ffmpeg -v error -i out.mp4 -sws_flags accurate_rnd -f rawvideo -pix_fmt rgb24 shown.rgb
    """)
    assert np.fromfile(tmp_path / "shown.rgb", np.uint8).mean() == pytest.approx(grey, abs=2)


def test_a_full_range_file_that_names_no_matrix_stays_as_bright(shell, probe):
    shell(f"""
        ffmpeg -v error -f lavfi -i color=0x202020:s=32x32:d=0.1 -c:v libx264 -pix_fmt yuvj420p in.mp4
        gst-launch-1.0 -q filesrc location=in.mp4 ! decodebin ! cudah264enc ! {MP4}
    """)
    assert probe("out.mp4", "stream=color_range") == ["pc"]
