"""Where a source's times are uneven or missing, a recording keeps its length and a stream its rate."""

import itertools
import json
import sys
from pathlib import Path

import pytest

PUSH_FRAMES = Path(__file__).with_name("push_frames.py")
FRAMES, STEP_NS = 40, 40_000_000
EVERY = range(FRAMES)
# The caps' frame rate, the frames with no PTS, and those with no duration.
GAPS = {
    "no-durations": ("25/1", [], EVERY),
    "no-durations-or-rate": ("0/1", [], EVERY),
    "no-durations-and-a-wrong-rate": ("1000/1", [], EVERY),
    "some-durations": ("25/1", [], EVERY[::3]),
    "one-time": ("25/1", [10], []),
    "first-time": ("25/1", [0], []),
    "last-time": ("25/1", [FRAMES - 1], []),
    "a-run-of-both": ("0/1", EVERY[10:20], EVERY[10:20]),
    "nothing-but-a-rate": ("25/1", EVERY, EVERY),
}
TUNES = ["zerolatency", "high-quality"]
KBPS = 100
# The time of frame n, in steps.
RHYTHMS = {
    "threes": lambda n: n // 3 * 3 + n % 3 / 40,
    "repeats": lambda n: n // 2 * 2,
    "pause": lambda n: n + 75 * (n > 0),
    "two-rates": lambda n: sum(1 + earlier // 12 % 2 for earlier in range(n)),
}


@pytest.fixture
def push(shell):
    def run(rate, line, frames):
        return json.loads(shell(f"{sys.executable} {PUSH_FRAMES} {rate} '{line}' '{json.dumps(frames)}'"))

    return run


def lowest_fill_kbit(packets, buffer_ms):
    """Follows a decoder's buffer, which starts full and loses each packet at its DTS."""
    size = KBPS * buffer_ms / 1000
    fill, lowest, last = size, size, packets[0][0]
    for dts, length, _ in packets:
        fill = min(size, fill + KBPS * (dts - last) / 1e9) - length / 125
        lowest, last = min(lowest, fill), dts
    return lowest


@pytest.mark.parametrize("tune", TUNES)
@pytest.mark.parametrize("gap", GAPS)
def test_an_mp4_keeps_every_frame_and_its_length(gap, tune, push, probe):
    rate, untimed, endless = GAPS[gap]
    frames = [
        (None if n in untimed else n * STEP_NS, None if n in endless else STEP_NS, 32, 32) for n in EVERY
    ]
    line = f"cudah264enc tune={tune} speed-preset=ultrafast ! mp4mux ! filesink location=out.mp4"
    push(rate, line, frames)
    *shown, length = map(float, probe("out.mp4", "frame=pts_time:format=duration"))
    step = STEP_NS / 1e9
    # A missing time can only be estimated.
    assert shown == [pytest.approx(n * step, abs=step / 2 if n in untimed else 0.002) for n in EVERY]
    assert length == pytest.approx(FRAMES * step, abs=1.05 * step)


@pytest.mark.parametrize("tune", TUNES)
def test_a_file_whose_decoder_gives_no_durations_keeps_its_length(tune, shell, probe):
    shell(f"""
        gst-launch-1.0 -q videotestsrc num-buffers=90 ! video/x-raw,width=64,height=48,framerate=2941/100 \\
          ! openh264enc ! h264parse ! mp4mux ! filesink location=in.mp4
        gst-launch-1.0 -q filesrc location=in.mp4 ! decodebin \\
          ! cudah264enc tune={tune} speed-preset=ultrafast \\
          ! mp4mux ! filesink location=out.mp4
    """)
    before, after = (float(probe(name, "format=duration")[0]) for name in ("in.mp4", "out.mp4"))
    assert after == pytest.approx(before, abs=0.05)


@pytest.mark.parametrize("tune", TUNES)
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_any_rhythm_gets_the_bitrate_and_never_empties_the_buffer(rhythm, tune, push):
    times = [round(RHYTHMS[rhythm](n) * STEP_NS) for n in range(181)]
    line = f"cudah264enc tune={tune} speed-preset=superfast bitrate={KBPS} vbv-buf-capacity=300 ! fakesink"
    packets = push("25/1", line, [(time, STEP_NS, 96, 64) for time in times[:-1]])
    assert len(packets) == 180
    assert all(earlier[0] < later[0] for earlier, later in itertools.pairwise(packets))
    assert lowest_fill_kbit(packets, 300) >= 0
    # The first frame is left out, since a pause after it earns no bits.
    kbit = sum(length for _, length, _ in packets[1:]) / 125
    assert kbit / ((times[-1] - times[1]) / 1e9) == pytest.approx(KBPS, rel=0.1)


@pytest.mark.parametrize("tune", TUNES)
def test_a_window_that_is_being_resized_stays_within_the_buffer(tune, push):
    frames = [(n * STEP_NS, STEP_NS, 128 - n // 2 * 4, 96 - n // 2 * 2) for n in range(30)]
    packets = push(
        "25/1", f"cudah264enc tune={tune} speed-preset=superfast bitrate={KBPS} ! fakesink", frames
    )
    assert sum(key for _, _, key in packets) == 15
    assert lowest_fill_kbit(packets, 600) >= 0


@pytest.mark.parametrize("rate", ["0/1", "30/1"])
@pytest.mark.parametrize("step_ms", [20, 500])
def test_the_default_key_interval_is_two_seconds_of_the_timestamps(step_ms, rate, push):
    frames = [(ms * 1_000_000, None, 32, 32) for ms in range(0, 4600, step_ms)]
    packets = push(rate, "cudah264enc speed-preset=ultrafast ! fakesink", frames)
    assert [dts / 1e9 for dts, _, key in packets if key] == [0, 2, 4]
