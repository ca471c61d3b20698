"""Y4M clips, and the loops and mosaics made from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import Failure

FRAME_MARK = b"FRAME\n"


@dataclass(frozen=True)
class Clip:
    name: str
    path: Path
    width: int
    height: int
    fps: Fraction
    frames: int
    full_chroma: bool = False

    @staticmethod
    def open(path: Path, name: str = "") -> "Clip":
        with path.open("rb") as file:
            header = file.readline(1024)
        fields = {word[0]: word[1:] for word in header.decode(errors="replace").split()[1:]}
        if not header.startswith(b"YUV4MPEG2 ") or not {"W", "H", "F"} <= fields.keys():
            raise Failure(f"{path} is not a Y4M file")
        width, height = int(fields["W"]), int(fields["H"])
        if not re.fullmatch("420(jpeg|mpeg2|paldv)?|444", fields.get("C", "420")) or width % 2 or height % 2:
            raise Failure(f"{path} is not 8-bit 4:2:0 or 4:4:4 of an even size")
        fps = Fraction(fields["F"].replace(":", "/"))
        clip = Clip(name or path.stem, path, width, height, fps, 0, fields.get("C") == "444")
        frames, rest = divmod(path.stat().st_size - len(header), len(FRAME_MARK) + clip.frame_bytes)
        if rest or not frames:
            raise Failure(f"{path} does not hold whole frames")
        return replace(clip, frames=frames)

    @property
    def frame_bytes(self) -> int:
        return self.width * self.height * 3 // (1 if self.full_chroma else 2)

    @property
    def period(self) -> int:
        """The frames in one trip forward and back."""
        return max(1, 2 * self.frames - 2)

    def frame(self, index: int) -> NDArray[np.uint8]:
        """A frame of the clip played forward and backward for ever, as the driver plays it."""
        phase = index % self.period
        from_end = self.frames - min(phase, self.period - phase)
        offset = self.path.stat().st_size - from_end * (len(FRAME_MARK) + self.frame_bytes) + len(FRAME_MARK)
        return np.fromfile(self.path, np.uint8, self.frame_bytes, offset=offset)

    def played(self, frames: int, path: Path) -> "Clip":
        """The first `frames` of that endless play, as a file."""
        self._write(path, 1, map(self.frame, range(frames)))
        return Clip.open(path, f"{self.name}:{frames}")

    def mosaic(self, factor: int, path: Path) -> "Clip":
        """The clip side by side with itself, so that a larger picture is as hard a pixel to code."""

        def tiled(index: int) -> NDArray[np.uint8]:
            luma = self.width * self.height
            planes = np.split(self.frame(index), [luma, (luma + self.frame_bytes) // 2])
            chroma_height = self.height if self.full_chroma else self.height // 2
            heights = (self.height, chroma_height, chroma_height)
            pictures = (plane.reshape(rows, -1) for plane, rows in zip(planes, heights, strict=True))
            return np.concatenate([np.tile(picture, (factor, factor)).ravel() for picture in pictures])

        self._write(path, factor, map(tiled, range(self.frames)))
        return Clip.open(path, f"{self.name} {factor}x{factor}")

    def _write(self, path: Path, factor: int, frames: Iterable[NDArray[np.uint8]]) -> None:
        size = f"W{self.width * factor} H{self.height * factor}"
        chroma = "C444" if self.full_chroma else "C420"
        with path.open("wb") as file:
            file.write(
                f"YUV4MPEG2 {size} F{self.fps.numerator}:{self.fps.denominator} Ip A1:1 {chroma}\n".encode()
            )
            for frame in frames:
                file.write(FRAME_MARK)
                file.write(frame.data)
