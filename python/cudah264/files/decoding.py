"""Decodes the video track: with NVDEC while it can, and else in software, without losing a frame between."""

import itertools
import logging
from collections import deque
from collections.abc import Iterator
from typing import Any

import av
from av.codec.context import ThreadType

from . import nvdec

_log = logging.getLogger(__name__)

# Since the last key frame. Beyond them, software could no longer take over, and so does it at once.
_MOST_KEPT_PACKETS = 2000
# The last packet of a stream that just stops is partial, and threads may report it twice.
_TOLERATED_LAST_FAILURES = 2
_FIRST_INTERLACED_ORDER = 2  # Of FFmpeg's AVFieldOrder.


def _thread_type(decoder: av.VideoCodecContext) -> ThreadType:
    """Where H.264 may be film with pulldown, only one frame is decoded at a time.

    FFmpeg tells such a frame from an interlaced one by the frame before, which each thread remembers apart.
    """
    # PyAV 17, which is the last for Python 3.10, does not have the field order.
    has_fields = getattr(decoder, "field_order", 0) >= _FIRST_INTERLACED_ORDER
    may_be_film = has_fields and decoder.name == "h264" and decoder.pix_fmt == "yuv420p"
    return ThreadType.SLICE if may_be_film else ThreadType.AUTO


class VideoDecoder:
    """The first frame is always decoded in software, since only that decoder has the container's rotation."""

    def __init__(self, stream: av.VideoStream, gpu: int | None) -> None:
        self._software = stream.codec_context
        self._software.thread_type = _thread_type(self._software)
        self._gpu = gpu if nvdec.decodes(self._software) else None  # None once NVDEC is ruled out.
        self._hardware: av.VideoCodecContext | None = None
        # What software would have to decode again to take over, and how many frames of that have been given.
        self._kept: deque[av.Packet[Any] | None] = deque(maxlen=_MOST_KEPT_PACKETS)
        self._given = 0
        self._to_skip = 0
        self._failures_in_a_row = 0
        self.first_frame: av.VideoFrame | None = None
        self.damaged_packets = 0  # Those before the first frame do not count: a recording may begin anywhere.

    @property
    def context(self) -> av.VideoCodecContext:
        return self._hardware or self._software

    @property
    def name(self) -> str:
        codec = self._software.codec.canonical_name
        return f"{codec} on NVDEC" if self._hardware else codec

    @property
    def has_failed(self) -> bool:
        """Whether the stream's end, and not just a part in its middle, does not decode."""
        return self._failures_in_a_row > _TOLERATED_LAST_FAILURES

    def decode(self, packet: "av.Packet[Any] | None") -> Iterator[av.VideoFrame]:
        """None ends the stream."""
        if self._gpu is None:
            yield from self._in_software(packet)
            return
        self._kept.append(packet)
        if self._hardware:
            yield from self._in_hardware([packet])
        elif list(self._in_software(packet)):
            while self._kept[0] and not self._kept[0].is_keyframe and self._keeps_a_key_frame():
                self._kept.popleft()
            yield from self._in_hardware(list(self._kept))

    def close(self) -> None:
        """Waits for FFmpeg's threads. One that logs an error while Python exits would hang the process."""
        for decoder in filter(None, (self._hardware, self._software)):
            decoder.flush_buffers()

    def _keeps_a_key_frame(self) -> bool:
        return any(packet is not None and packet.is_keyframe for packet in self._kept)

    def _in_software(self, packet: "av.Packet[Any] | None") -> Iterator[av.VideoFrame]:
        # A failure that surfaces while the decoder drains hides the frames behind it.
        for _ in range(1 if packet is not None else _MOST_KEPT_PACKETS):
            try:
                frames = self._software.decode(packet)
            except av.EOFError:
                return
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
                self._failures_in_a_row += 1
                continue
            for frame in frames:
                self.damaged_packets += self._failures_in_a_row if self.first_frame else 0
                self.first_frame = self.first_frame or frame
                self._failures_in_a_row = 0
                if self._to_skip:
                    self._to_skip -= 1
                else:
                    yield frame
            return

    def _in_hardware(self, packets: "list[av.Packet[Any] | None]") -> Iterator[av.VideoFrame]:
        assert self._gpu is not None and self.first_frame
        try:
            if len(self._kept) == _MOST_KEPT_PACKETS:
                raise OSError("the key frames are too far apart")
            self._hardware = self._hardware or nvdec.open_decoder(self._software, self._gpu)
            for packet in packets:
                for frame in self._hardware.decode(packet):
                    size = (frame.width, frame.height)
                    if not self._given and size != (self.first_frame.width, self.first_frame.height):
                        raise OSError("FFmpeg crops a frame on the GPU only at its right and bottom")
                    self._count(frame)
                    yield frame
        except (av.FFmpegError, OSError) as error:
            _log.info("software takes over from NVDEC: %s", error)
            self._gpu = self._hardware = None
            self._software.flush_buffers()
            self._to_skip = self._given
            while self._kept:
                yield from self._in_software(self._kept.popleft())

    def _count(self, frame: av.VideoFrame) -> None:
        """Forgets the packets before a key frame once that frame has come out."""
        if frame.key_frame and self._given:
            for index, packet in enumerate(itertools.islice(self._kept, 1, None), 1):
                if packet is not None and packet.is_keyframe and packet.pts == frame.pts:
                    for _ in range(index):
                        self._kept.popleft()
                    self._given = 0
                    break
        self._given += 1
