"""The manual says what the element does: its command lines work, and its property reference is current."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*/*.md"))]
STREAMING = ROOT / "docs/guide/streaming.md"
OPTIONAL_ELEMENTS = ["nvh264dec", "cudaupload"]
# These need a receiver, and have tests of their own.
TESTED_APART = ["dashsink", "rtmp2sink", "srtsink", "udpsink"]


def commands(page, program):
    text = page.read_text().replace("\\\n", " ")
    return re.findall(rf"^\s*((?:[A-Z_]+=\S+ )*{re.escape(program)} .*)$", text, re.MULTILINE)


def launch_lines():
    for page in PAGES:
        for number, line in enumerate(commands(page, "gst-launch-1.0"), 1):
            if not any(sink in line for sink in TESTED_APART):
                yield pytest.param(line, id=f"{page.stem}-{number}")


def streaming_line(program, word):
    (line,) = (line for line in commands(STREAMING, program) if word in line)
    return line


def with_small_rungs(line):
    return re.sub(r"output-height=(\d+)", lambda height: f"output-height={int(height[1]) // 20}", line)


def with_small_source(line):
    """Also keeps the reconstruction, as sent.yuv."""
    return line.replace(
        "! cudah264enc", "! video/x-raw,width=160,height=96 ! cudah264enc recon-location=sent.yuv"
    )


def until_more_are_sent(frames):
    """Shell commands that wait for a pipeline from with_small_source()."""
    size = "$(stat -c %s sent.yuv 2>/dev/null || echo 0)"
    return f"goal=$(({size} + {frames * 160 * 96 * 3 // 2})); until (({size} >= goal)); do sleep 0.02; done"


def make_input(shell, frames):
    shell(
        f"ffmpeg -v error -f lavfi -i testsrc2=s=256x144:r=30 -f lavfi -i sine -t {frames / 30} "
        "-c:v libx264 -preset ultrafast -pix_fmt yuv420p -c:a aac in.mp4"
    )


@pytest.mark.parametrize("line", list(launch_lines()))
def test_a_documented_line_runs_and_what_it_writes_decodes(line, shell, launch, decoded_frames):
    for element in OPTIONAL_ELEMENTS:
        if element in line:
            shell(f"gst-inspect-1.0 --exists {element} || {{ echo no {element} >&2; exit 77; }}")
    if "backend=cuda" in line:
        shell("gst-launch-1.0 -q videotestsrc num-buffers=0 ! cudah264enc backend=cuda ! fakesink || exit 77")
    # Large pictures are slow without a GPU.
    frames = 2 if "1080" in line else 10
    make_input(shell, frames)
    endless = "is-live=true" in line and "num-buffers" not in line
    launch(line.replace("is-live=true", f"is-live=true num-buffers={frames}") if endless else line)

    counted = re.search(r"num-buffers=(\d+)", line)
    for name in re.findall(r"(?:filesink |playlist-)location=(\S+)", line):
        assert decoded_frames(name) == (int(counted[1]) if counted else frames), name


def test_the_ladders_rungs_have_their_key_frames_on_the_same_frames(shell, probe):
    ladder = streaming_line("gst-launch-1.0", "1080.mp4")
    make_input(shell, 130)
    shell(with_small_rungs(ladder))
    for name in re.findall(r"filesink location=(\S+)", ladder):
        flags = probe(name, "packet=flags")
        assert [index for index, flag in enumerate(flags) if "K" in flag] == [0, 60, 120], name


def test_a_player_of_the_documented_dash_manifest_gets_both_renditions_whole(shell, launch, pictures):
    make_input(shell, 120)
    launch(with_small_rungs(streaming_line("gst-launch-1.0", "dashsink")))
    segments = pictures(*(f"video_{rung}_{number}.ts" for rung in (0, 1) for number in (1, 2)))
    assert [len(segment) for segment in segments] == [60] * 4
    for rung in (0, 1):
        shell(f'ffmpeg -v error -i "$PWD/film.mpd" -map 0:v:{rung} -c copy played{rung}.ts')
    assert pictures("played0.ts", "played1.ts") == [segments[0] + segments[1], segments[2] + segments[3]]


def test_the_documented_fragmented_mp4_plays_after_a_crash(shell, pictures, raw_pictures):
    recorder = with_small_source(streaming_line("gst-launch-1.0", "fragment-duration"))
    shell(f"""
        {recorder} >recorder.log & trap 'kill -KILL $!' EXIT
        until (($(grep -sao moof recording.mp4 | wc -l) >= 2)); do sleep 0.1; done
        # The muxer takes no more frames until it has written the fragment.
        {until_more_are_sent(5)}
    """)
    (shown,) = pictures("recording.mp4")
    assert len(shown) >= 60
    assert shown[:55] == raw_pictures("sent.yuv", 160, 96)[:55]


def places_of_received_pictures(folder):
    """Finds each picture of received.y4m in the reconstruction."""
    size = 160 * 96 * 3 // 2
    sent = (folder / "sent.yuv").read_bytes()
    received = (folder / "received.y4m").read_bytes().split(b"FRAME\n")[1:]
    offsets = [sent.find(picture) for picture in received]
    assert len(offsets) == 20
    assert all(offset >= 0 and offset % size == 0 for offset in offsets), offsets
    assert len(set(offsets)) > 1
    return [offset // size for offset in offsets]


def test_ffmpeg_joins_the_documented_rtp_stream_and_shows_the_reconstruction(shell, tmp_path):
    sender = with_small_source(streaming_line("gst-launch-1.0", "udpsink"))
    receiver = streaming_line("ffmpeg", "stream.sdp")
    (tmp_path / "stream.sdp").write_text(re.search(r"```sdp\n(.*?)```", STREAMING.read_text(), re.DOTALL)[1])
    under_way = until_more_are_sent(2)  # A frame is in the reconstruction just before it is sent.
    shell(f"{sender} >sender.log & trap 'kill $!' EXIT; {under_way}; {receiver}", networked=True)
    assert min(places_of_received_pictures(tmp_path)) > 0


@pytest.mark.parametrize("scheme", ["rtmp://", "srt://"])
def test_a_listening_ffmpeg_shows_the_reconstruction_of_the_documented_sender(scheme, shell, tmp_path):
    shell(
        f"""
        {streaming_line("ffmpeg", scheme)} & receiver=$!
        until [[ $(ss -Hlntu) ]]; do kill -0 $receiver; sleep 0.1; done
        {with_small_source(streaming_line("gst-launch-1.0", scheme))} >sender.log 2>&1 &
        trap 'kill $! || true' EXIT
        wait $receiver
        """,
        networked=True,
    )
    places = places_of_received_pictures(tmp_path)
    assert places[0] == 0
    assert places == sorted(places)


def test_the_property_reference_is_current(shell):
    generated = shell("build/tests/gst/property-reference")
    assert (ROOT / "docs/reference/properties.md").read_text() == generated, (
        "run the command at the top of the page"
    )
