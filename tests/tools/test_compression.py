"""Compression on generated clips, as BD-rate against the points in compression.json.

The encoder gives the same bytes everywhere, so any difference is a change in the encoder. To record anew:
    CUDAH264_RECORD=1 .venv/bin/python -m pytest tests/tools/test_compression.py
"""

import hashlib
import json
import os
from contextlib import closing
from pathlib import Path
from statistics import mean

import numpy as np
import pytest

from benchmarks.clips import FRAME_MARK, Clip
from benchmarks.config import Config
from benchmarks.driver import Driver
from benchmarks.harness import fed
from benchmarks.quality import Point, bd_rate

RECORD = Path(__file__).with_name("compression.json")
CONFIGS = ["medium", "medium,psnr", "veryfast,zerolatency,psnr", "ultrafast,zerolatency,baseline,cqp"]
QUANTIZERS = (22, 27, 32, 37)
# In percent. One small clip swings further than the mean does.
MEAN_LIMIT, CLIP_LIMIT = 2, 4
WIDTH, HEIGHT, FRAMES = 160, 96, 17


def texture(random):
    """A 256x256 tile with detail at every scale and some sharp edges. Integers keep it exact."""
    total = 0
    for side, weight in ((32, 12), (8, 4), (2, 1)):
        layer = random.randint(-128, 128, (256 // side,) * 2).repeat(side, 0).repeat(side, 1)
        for axis in (0, 1):
            layer = sum(np.roll(layer, step, axis) for step in range(side)) // side
        total = total + weight * layer
    tile = 128 + total // 16
    for top, left, height, width, step in random.randint(0, 256, (40, 5)):
        tile[top : top + height // 8, left : left + width // 8] += step // 3 - 42
    return tile


def view(tile, x, y):
    """The tile's samples at positions in sixteenths of a pixel."""
    return (
        sum(
            tile[((y >> 4) + down) & 255, ((x >> 4) + right) & 255]
            * (x & 15 if right else 16 - (x & 15))
            * (y & 15 if down else 16 - (y & 15))
            for down in (0, 1)
            for right in (0, 1)
        )
        >> 8
    )


def pan(tiles, x, y, time):
    """A camera pans and zooms by fractions of a pixel, and two discs go their own ways."""
    picture = view(tiles[0], x + 21 * time + x * time // 512, y - 6 * time + y * time // 512)
    for u, v in ((x - 400 - 70 * time, y - 500 - 9 * time), (x - 2000 + 27 * time, y - 1300 + 45 * time)):
        picture = np.where(u * u + v * v < 330**2, view(tiles[1], u, v), picture)
    return picture


def fade(tiles, x, y, time):
    """A still scene with one swaying object, and then a cut to a slow pan that fades to grey."""
    if time < 10:
        u, v = x - 1200 - 23 * abs(time - 5), y - 800
        return np.where((abs(u) < 400) & (abs(v) < 450), view(tiles[0], u, v), view(tiles[1], x, y))
    return 128 + (view(tiles[0], x + 9 * time, y + 2000) - 128) * (24 - time) // 14


def make_clip(scene, folder):
    random = np.random.RandomState(1)  # NumPy never changes this generator's numbers.
    tiles = [(texture(random), texture(random)) for _ in "YUV"]
    y, x = 16 * np.mgrid[:HEIGHT, :WIDTH]
    data = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 C420\n".encode()
    for time in range(FRAMES):
        luma = scene(tiles[0], x, y, time) + random.randint(-2, 3, x.shape)
        chroma = [128 + (scene(pair, x[::2, ::2], y[::2, ::2], time) - 128) // 3 for pair in tiles[1:]]
        data += FRAME_MARK + b"".join(p.clip(16, 235).astype(np.uint8).tobytes() for p in (luma, *chroma))
    path = folder / f"{scene.__name__}.y4m"
    path.write_bytes(data)
    return Clip.open(path)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return [make_clip(scene, tmp_path_factory.mktemp("clip")) for scene in (pan, fade)]


@pytest.fixture(scope="module")
def measure(build, plugin, tmp_path_factory):
    """A configuration's four points on a clip. Other tests show that decoders give the reconstruction."""
    reconstruction = tmp_path_factory.mktemp("points") / "reconstruction.yuv"

    def point(name, clip, quantizer):
        config = Config.parse(name).with_settings({"backend": "cpu", "recon-location": str(reconstruction)})
        result = driver.run(fed(config.cudah264enc(quantizer)), 120, clip=clip.path, frames=clip.frames)
        source = np.stack([clip.frame(index) for index in range(clip.frames)]).astype(float)
        errors = (np.fromfile(reconstruction, np.uint8).reshape(source.shape) - source) ** 2
        planes = np.split(errors, [WIDTH * HEIGHT, WIDTH * HEIGHT * 5 // 4], axis=1)
        y, u, v = (10 * np.log10(255**2 / plane.mean()) for plane in planes)
        return Point(sum(result["streams"][0]["output_bytes"]), round((6 * y + u + v) / 8, 3), 0)

    with closing(Driver(build / "bench/bench-driver", {"GST_PLUGIN_PATH": str(plugin.parent)})) as driver:
        yield lambda name, clip: [point(name, clip, quantizer) for quantizer in QUANTIZERS]


@pytest.fixture(scope="module")
def recorded(clips, measure):
    digests = {clip.name: hashlib.sha256(clip.path.read_bytes()).hexdigest()[:16] for clip in clips}
    if os.environ.get("CUDAH264_RECORD"):
        curves = {
            f"{name} on {clip.name}": [(point.bytes, point.psnr) for point in measure(name, clip)]
            for name in CONFIGS
            for clip in clips
        }
        RECORD.write_text(json.dumps({"clips": digests, "bytes and PSNR": curves}, indent=1) + "\n")
    record = json.loads(RECORD.read_text())
    assert record["clips"] == digests, "these are not the clips that the points were recorded on"
    return {key: [Point(*pair, 0) for pair in curve] for key, curve in record["bytes and PSNR"].items()}


def changes(measure, clips, recorded, name, against):
    return {c.name: bd_rate(measure(name, c), recorded[f"{against} on {c.name}"]) for c in clips}


@pytest.mark.parametrize("name", CONFIGS)
def test_compression_stays_as_recorded(measure, clips, recorded, name):
    percent = changes(measure, clips, recorded, name, name)
    overall = mean(percent.values())
    assert overall < MEAN_LIMIT and max(percent.values()) < CLIP_LIMIT, f"more bytes, in percent: {percent}"
    # Otherwise a later loss could hide behind the gain.
    assert overall > -MEAN_LIMIT, f"compression is better, so record it anew: {percent}"


def test_the_clips_show_the_loss_of_cabac(measure, clips, recorded):
    name = "veryfast,zerolatency,psnr"
    assert mean(changes(measure, clips, recorded, f"{name},cabac=false", name).values()) > MEAN_LIMIT
