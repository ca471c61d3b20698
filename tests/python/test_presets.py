"""The manual's table of presets says what they set."""

import re
from pathlib import Path

import pytest

import cudah264

PAGE = Path(__file__).parents[2] / "docs/reference/presets.md"
TABLE = re.search(r"^\| `speed-preset`.*?\n\n", PAGE.read_text(), re.DOTALL | re.MULTILINE)[0]
NAMES, _, *LINES = (
    [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in TABLE.strip().split("\n")
)
ROWS = {line[0]: dict(zip(NAMES[1:], line[1:], strict=True)) for line in LINES}


def stream(preset, **options):
    with cudah264.Encoder(64, 48, speed_preset=preset, backend="cpu", **options) as encoder:
        return encoder.info


@pytest.mark.parametrize("preset", sorted(set(cudah264.option_table()["speed-preset"].choices) - {"None"}))
def test_a_preset_alone_gives_the_stream_that_its_row_spells_out(preset):
    options = dict(ROWS[preset])
    held_frames = int(options.pop("Frames held"))
    alone = stream(preset, tune="high-quality")
    assert alone == stream(preset, tune="high-quality", **options)
    assert alone.held_frames == held_frames
    # A B pyramid stores more frames than a small `ref` needs, so only a live stream's SPS shows that.
    assert stream(preset) == stream(preset, ref=options["ref"])
