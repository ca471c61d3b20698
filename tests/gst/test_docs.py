"""The manual says what the element does: its command lines work, and its property reference is current."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*/*.md"))]
OPTIONAL_ELEMENTS = ["nvh264dec", "cudaupload"]


def commands(page, program):
    text = page.read_text().replace("\\\n", " ")
    return re.findall(rf"^\s*((?:[A-Z_]+=\S+ )*{re.escape(program)} .*)$", text, re.MULTILINE)


def launch_lines():
    for page in PAGES:
        for number, line in enumerate(commands(page, "gst-launch-1.0"), 1):
            yield pytest.param(line, id=f"{page.stem}-{number}")


def make_input(shell, frames):
    shell(
        f"ffmpeg -v error -f lavfi -i testsrc2=s=256x144:r=25 -f lavfi -i sine -t {frames / 25} "
        "-c:v libx264 -preset ultrafast -pix_fmt yuv420p -c:a aac in.mp4"
    )


@pytest.mark.parametrize("line", list(launch_lines()))
def test_a_documented_line_runs_and_what_it_writes_decodes(line, shell, decoded_frames):
    for element in OPTIONAL_ELEMENTS:
        if element in line:
            shell(f"gst-inspect-1.0 --exists {element} || {{ echo no {element} >&2; exit 77; }}")
    if "backend=cuda" in line:
        shell("gst-launch-1.0 -q videotestsrc num-buffers=0 ! cudah264enc backend=cuda ! fakesink || exit 77")
    # Large pictures are slow without a GPU.
    frames = 2 if "1080" in line else 10
    make_input(shell, frames)
    endless = "is-live=true" in line and "num-buffers" not in line
    shell(
        line.replace("is-live=true", f"is-live=true num-buffers={frames}") if endless else line,
        "udpsink" in line,
    )

    counted = re.search(r"num-buffers=(\d+)", line)
    for name in re.findall(r"(?:filesink |playlist-)location=(\S+)", line):
        assert decoded_frames(name) == (int(counted[1]) if counted else frames), name


def test_the_ladders_rungs_have_their_key_frames_on_the_same_frames(shell):
    (ladder,) = (line for line in commands(ROOT / "docs/guide/streaming.md", "gst-launch-1.0") if "tee" in line)
    make_input(shell, 130)
    shell(re.sub(r"output-height=(\d+)", lambda height: f"output-height={int(height[1]) // 20}", ladder))
    for name in re.findall(r"filesink location=(\S+)", ladder):
        flags = shell(f"ffprobe -v error -show_entries packet=flags -of csv=p=0 {name}").split()
        assert [index for index, flag in enumerate(flags) if "K" in flag] == [0, 60, 120], name


def test_ffmpeg_joins_the_documented_rtp_stream_and_shows_the_reconstruction(shell, tmp_path):
    page = ROOT / "docs/guide/streaming.md"
    (sender,) = (line for line in commands(page, "gst-launch-1.0") if "udpsink" in line)
    (receiver,) = commands(page, "ffmpeg")
    (tmp_path / "stream.sdp").write_text(re.search(r"```sdp\n(.*?)```", page.read_text(), re.DOTALL)[1])
    sender = sender.replace(
        "! cudah264enc", "! video/x-raw,width=160,height=96 ! cudah264enc recon-location=sent.yuv"
    )
    under_way = "until [[ -s sent.yuv ]]; do sleep 0.1; done"
    shell(f"{sender} >sender.log & trap 'kill $!' EXIT; {under_way}; {receiver}", networked=True)

    size = 160 * 96 * 3 // 2
    sent = (tmp_path / "sent.yuv").read_bytes()
    received = (tmp_path / "received.y4m").read_bytes().split(b"FRAME\n")[1:]
    places = [sent.find(picture) for picture in received]
    assert len(places) == 20
    assert all(place > 0 and place % size == 0 for place in places), places
    assert len(set(places)) > 1


def test_the_property_reference_is_current(shell):
    generated = shell("build/tests/gst/property-reference")
    assert (ROOT / "docs/reference/properties.md").read_text() == generated, "run the command at the top of the page"
