"""Makes small clips, and reads movies back with FFmpeg's decoder."""

import io
import struct
from pathlib import Path
from typing import Any

import av
import numpy as np
import numpy.typing as npt

Frames = npt.NDArray[np.uint8]


def clip(count: int = 6, width: int = 64, height: int = 48, seed: int = 0) -> Frames:
    """Smooth waves, in which no two frames, rows, columns or channels are alike."""
    time, row, column, channel = np.ogrid[:count, :height, :width, :3]
    waves = np.sin(seed + 0.4 * time + row / 13 + column / 19 + 2 * channel)
    return np.asarray(127.5 + 110 * waves, np.uint8)


def opened(movie: bytes | Path) -> Any:
    return av.open(io.BytesIO(movie) if isinstance(movie, bytes) else str(movie))


def decode(movie: bytes | Path) -> Frames:
    with opened(movie) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def decode_packets(packets: list[Any]) -> Frames:
    return decode(b"".join(packet.data for packet in packets))


def shows(movie: bytes | Path | Frames, source: Any) -> bool:
    """Whether each frame is the source's. The one before or after it in `clip` is 20 levels away."""
    frames = movie if isinstance(movie, np.ndarray) else decode(movie)
    assert frames.shape == source.shape
    return bool(np.abs(frames.astype(float) - source).mean(axis=(1, 2, 3)).max() < 7)


def boxes(mp4: bytes) -> list[str]:
    names, place = [], 0
    while place < len(mp4):
        size, name = struct.unpack_from(">I4s", mp4, place)
        names.append(name.decode())
        place += size
    return names


def sound_of(movie: bytes | Path) -> tuple[npt.NDArray[np.float32], int]:
    """The samples from time zero on, as channels by samples, and their rate."""
    with opened(movie) as container:
        frames = list(container.decode(audio=0))
        rate = frames[0].sample_rate
        start = round(frames[0].time * rate)
        assert start <= 0
        return np.concatenate([frame.to_ndarray() for frame in frames], axis=1)[:, -start:], rate
