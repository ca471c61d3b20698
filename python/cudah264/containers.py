"""The containers that an output can have."""

import os
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path


@dataclass(frozen=True)
class Container:
    muxer: str  # FFmpeg's name.
    suffixes: tuple[str, ...]
    time_base: Fraction | None = None  # None where each track has its own.
    stream_format: str = "avc"
    copied_subtitles: frozenset[str] = frozenset()
    text_subtitles: str = ""  # The codec in which it holds other text.
    options: dict[str, str] = field(default_factory=dict)

    @property
    def is_mp4(self) -> bool:
        return self.muxer in ("mp4", "mov")


# A track's delay is stated in the movie's ticks, of which FFmpeg would have only 1000 a second.
# It would also refuse MP3 under 16 kHz, which players take.
_MP4_OPTIONS = {"movie_timescale": "90000", "strict": "unofficial"}

# With delay_moov the index waits for the first fragment, and so can hold the edit lists.
FRAGMENT_FLAGS = "frag_keyframe+delay_moov+default_base_moof"

CONTAINERS = {
    "mp4": Container("mp4", (".mp4",), text_subtitles="mov_text", options=_MP4_OPTIONS),
    "mov": Container("mov", (".mov", ".qt"), text_subtitles="mov_text", options=_MP4_OPTIONS),
    "mkv": Container(
        "matroska",
        (".mkv",),
        Fraction(1, 1000),
        copied_subtitles=frozenset(
            {"ass", "dvb_subtitle", "dvd_subtitle", "hdmv_pgs_subtitle", "subrip", "webvtt"}
        ),
        text_subtitles="subrip",
    ),
    "ts": Container(
        "mpegts",
        (".ts", ".m2t", ".m2ts", ".mts"),
        Fraction(1, 90000),
        "byte-stream",
        frozenset({"dvb_subtitle"}),
        options={"max_delay": "700000"},  # Microseconds by which data comes before it is due.
    ),
}


def container_for(path: str | os.PathLike[str]) -> str:
    """By the suffix. Any that is not another container's gives MP4."""
    suffix = Path(path).suffix.lower()
    return next((name for name, kind in CONTAINERS.items() if suffix in kind.suffixes), "mp4")
