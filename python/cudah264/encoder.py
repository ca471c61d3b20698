"""Frames in and packets out, with no container."""

import operator
import threading
from fractions import Fraction
from typing import Any

from .errors import InputError, StateError
from .frames import FrameReader
from .options import OptionValue
from .rgb_stream import RgbStream
from .session import Packet, StreamInfo
from .times import Rate, frame_rate, to_nanoseconds, to_ticks


class Encoder:
    """Encodes RGB frames to H.264 packets, by default each before `encode` returns.

    Times count in `time_base`, which is one frame unless given. Other keywords are the encoder's options.
    """

    def __init__(
        self,
        width: int,
        height: int,
        fps: Rate = 30,
        *,
        layout: str = "THWC",
        value_range: tuple[float, float] | None = None,
        time_base: Fraction | None = None,
        **options: OptionValue,
    ) -> None:
        self._reader = FrameReader(layout, value_range)
        self._stream = RgbStream(frame_rate(fps), {"tune": "zerolatency"} | options)
        self._stream.fix_size(operator.index(width), operator.index(height), self._reader.is_grey)
        self.time_base = 1 / self._stream.rate if time_base is None else Fraction(time_base)
        if self.time_base <= 0:
            raise InputError(f"time_base must be a positive fraction of a second, not {time_base!r}")
        self._turn = threading.Lock()
        self._packets: list[Packet] = []
        self._checked = 0  # How many of those have been checked against the value range.
        self._closed = False

    @property
    def info(self) -> StreamInfo:
        """The stream's size, colour, profile, level and parameter sets."""
        return self._stream.info

    def encode(self, frames: Any, *, pts: int | None = None, keyframe: bool = False) -> list[Packet]:
        """Takes one frame or many, which may be overwritten on return. `pts` and `keyframe` are the first's.

        Packets that an exception keeps back come with the next call, so the stream stays whole.
        """
        time = None if pts is None else self._in_nanoseconds(pts)
        with self._turn:
            self._require_open()
            for batch in self._reader.read(frames):
                for packets in self._stream.send(batch, time=time, key=bool(keyframe)):
                    self._packets += packets
                self._stream.session.wait_until_read()
                time, keyframe = None, False
            self._packets += self._stream.session.wait_for_packets()
            return self._hand_over()

    def flush(self) -> list[Packet]:
        """Gives the packets of all the frames that are still held. More frames may follow."""
        with self._turn:
            self._require_open()
            if self._stream.started:
                self._packets += self._stream.session.drain()
            return self._hand_over()

    def invalidate(self, pts: int) -> None:
        """Says that the receiver lacks the packet with this `pts`, and perhaps later ones, from any thread.

        The next frame is predicted only from earlier ones. Without `recovery_window` it is a key frame.
        """
        self._require_open()
        self._stream.session.invalidate(self._in_nanoseconds(pts))

    def set(self, **options: OptionValue) -> None:
        """Changes options from the next frame on. One that is not live brings a key frame."""
        with self._turn:
            self._stream.set_options(options)

    def close(self) -> None:
        """Frees the encoder's threads and device memory, and drops what has not been flushed."""
        with self._turn:
            self._closed = True
            self._stream.session.close()

    def __enter__(self) -> "Encoder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._closed:
            raise StateError("the encoder is closed")

    def _hand_over(self) -> list[Packet]:
        unchecked, self._checked = self._packets[self._checked :], len(self._packets)
        for packet in unchecked:
            self._reader.check_range(packet)
        packets, self._packets, self._checked = self._packets, [], 0
        return [self._in_ticks(packet) for packet in packets]

    def _in_nanoseconds(self, pts: int) -> int:
        time = to_nanoseconds(operator.index(pts), self.time_base)
        if abs(time) >= 2**62:
            raise InputError(f"pts={pts} is over a century, in units of time_base={self.time_base}")
        return time

    def _in_ticks(self, packet: Packet) -> Packet:
        pts, dts, duration = (
            to_ticks(time, self.time_base) for time in (packet.pts, packet.dts, packet.duration)
        )
        return packet._replace(pts=pts, dts=dts, duration=duration)
