"""RGB through the element, and back to RGB by FFmpeg, which has only the stream's word for its colours."""

import itertools

import numpy as np
import pytest

BAR = 32


# As GStreamer writes them: range, matrix, transfer and primaries.
@pytest.mark.parametrize("colorimetry", ["bt601", "bt709", "1:4:16:4", "1:3:5:1"])
def test_colour_bars_come_back_within_two_levels(shell, tmp_path, colorimetry):
    colours = np.array([c for level in (191, 255) for c in itertools.product((0, level), repeat=3)], np.uint8)
    np.tile(colours.repeat(BAR, axis=0), (BAR, 1, 1)).tofile(tmp_path / "bars.rgb")
    shell(f"""
        gst-launch-1.0 -q filesrc location=bars.rgb \\
          ! rawvideoparse format=rgb width={BAR * len(colours)} height={BAR} \\
          ! cudah264enc rc-mode=cqp quantizer=10 ! video/x-h264,colorimetry='(string){colorimetry}' \\
          ! filesink location=bars.264
        ffmpeg -v error -i bars.264 -sws_flags accurate_rnd+full_chroma_int \\
          -f rawvideo -pix_fmt rgb24 back.rgb
    """)
    back = np.fromfile(tmp_path / "back.rgb", np.uint8).reshape(BAR, len(colours), BAR, 3)
    inside = back[:, :, 8:-8].astype(int)
    error = np.abs(inside - colours[:, np.newaxis]).max()
    print(f"{colorimetry}: at most {error} levels off")
    assert error <= 2
