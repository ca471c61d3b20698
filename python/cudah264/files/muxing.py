"""The output's container: the encoded video, and the input's other tracks in step with it."""

import heapq
import itertools
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from ..containers import FRAGMENT_FLAGS, Container
from ..session import Packet, StreamInfo
from ..times import NANOSECONDS, to_nanoseconds
from ..video_track import VideoTrack
from . import tags
from .audio import COPIED_CODECS, AacAudio, CopiedAudio
from .destination import Destination
from .pyav import TAGS_IN_ANY_ENCODING, fraction
from .source import Source, describe_track
from .subtitles import CopiedSubtitles, TextSubtitles

# Room kept on the disk for the index, which is written last and without which an MP4 does not play.
_INDEX_BYTES = 256 << 10
_INDEX_BYTES_PER_PACKET = 50
_BYTES_BETWEEN_LOOKS_AT_THE_DISK = 64 << 10
_LONGEST_CODEC_DELAY = Fraction(1, 5)
_FEWEST_TICKS, _MOST_TICKS = 10_000, 1_200_000  # In a second of an MP4's video track.

_Track = CopiedAudio | AacAudio | CopiedSubtitles | TextSubtitles


class DiskFull(Exception):
    """There is still room to end the file."""


def _origin(source: Source, first_frame: Fraction) -> Fraction:
    """The input's time at which the output begins."""
    others = (stream for stream in source.container.streams if stream.type in ("audio", "subtitle"))
    starts = [s.start_time * s.time_base for s in others if s.start_time is not None and s.time_base]
    origin = min([first_frame, *starts])
    # Audio that begins just before zero is its codec's lead-in, and stays there.
    return Fraction(0) if -_LONGEST_CODEC_DELAY < origin < 0 <= first_frame else origin


def _video_time_base(source: Source) -> Fraction:
    """One in which every time of the input is whole."""
    tick = 1 / source.frame_rate if source.is_untimed else source.video.time_base
    ticks = tick.denominator if tick else _MOST_TICKS
    return Fraction(1, min(ticks * -(-_FEWEST_TICKS // ticks), _MOST_TICKS))


def _has_sound(codec: av.AudioCodecContext) -> bool:
    return bool(codec.sample_rate and codec.channels)


class Muxer:
    """Other tracks are written only as far as the video has come, so a file that is ended early is even."""

    def __init__(
        self,
        source: Source,
        first_frame_time: int,
        info: StreamInfo,
        kind: Container,
        destination: Destination,
        notes: list[str],
    ) -> None:
        self._source = source
        self._kind = kind
        self._destination = destination
        self._notes = notes
        self._origin = _origin(source, Fraction(first_frame_time, NANOSECONDS))
        self.origin = round(self._origin * NANOSECONDS)
        self.time_base = kind.time_base or _video_time_base(source)
        self.frames = 0
        self._output: av.container.OutputContainer = av.open(
            destination.for_writing,
            "w",
            format=kind.muxer,
            container_options=self._options(),
            **TAGS_IN_ANY_ENCODING,
        )
        tags.copy_file_tags(source.container, self._output, self._origin)
        self._video = VideoTrack(self._output, info, self.time_base)
        tags.copy_track_tags(source.video, self._video.stream, kind.is_mp4)
        self._tracks: dict[Stream, _Track] = {}
        for stream in source.container.streams:
            if stream is not source.video:
                self._add_track(stream)
        self._output.start_encoding()
        # For fragments FFmpeg turns this off, and would then refuse AAC as a transport stream frames it.
        self._output.flags |= av.container.Flags.auto_bsf.value
        self._heard: set[Stream] = set()
        self._waiting: list[tuple[int, int, av.Packet[Any]]] = []  # A heap, by time and then by arrival.
        self._arrivals = itertools.count()
        self._group: list[Packet] = []
        self._packets = self._bytes = self._bytes_at_last_look = 0

    def add(self, packet: "av.Packet[Any]") -> None:
        """Takes a packet of one of the input's other tracks."""
        if track := self._tracks.get(packet.stream):
            self._hold(packet.stream, track.convert(packet))

    def write_video(self, packets: Iterable[Packet]) -> None:
        """Keeps a frame back until the B-frames before it have come, so that an early end leaves no hole."""
        for packet in packets:
            if self._group and packet.pts > self._group[0].pts:
                self._write_group()
            self._group.append(packet)

    def write_the_rest(self) -> None:
        """Writes the last frames, and what the other tracks have after them."""
        self._write_group()
        for stream, track in self._tracks.items():
            self._hold(stream, track.convert(None))
        self._write_others(None)
        silent = (stream for stream in self._tracks if stream not in self._heard)
        self._notes += [f"{describe_track(stream)} holds nothing that decodes" for stream in silent]

    def close(self) -> None:
        self._output.close()

    def note_missing_tags(self) -> None:
        """Reads the closed output, since only the muxer knows what it could hold."""
        kept = [self._source.video, *(s for s in self._tracks if s in self._heard or not self._kind.is_mp4)]
        with (
            suppress(av.FFmpegError),  # Of a pipe there is only the start.
            av.open(self._destination.for_reading, "r", **TAGS_IN_ANY_ENCODING) as written,
        ):
            self._notes += tags.missing_from(written, self._source.container, kept)

    def _options(self) -> dict[str, str]:
        if not self._kind.is_mp4:
            return self._kind.options
        flags = FRAGMENT_FLAGS if self._destination.is_pipe else "faststart"
        flags += "+use_metadata_tags" if tags.has_vendor_tags(self._source.container) else ""
        return self._kind.options | {"movflags": flags}

    def _add_track(self, stream: Stream) -> None:
        track: _Track | None = None
        codec = stream.codec_context.codec if stream.codec_context else None
        if isinstance(stream, av.AudioStream) and codec and _has_sound(stream.codec_context):
            # Matroska wants AAC's settings in its header, and a pipe cannot go back to add them.
            is_unsettled = codec.name == "aac" and not stream.codec_context.extradata
            is_too_late = is_unsettled and self._kind.muxer == "matroska" and self._destination.is_pipe
            if codec.canonical_name in COPIED_CODECS and not is_too_late:
                track = CopiedAudio(stream, self._output, self._origin)
            else:
                track = AacAudio(stream, self._output, self._origin, self._notes)
        elif isinstance(stream, SubtitleStream) and codec:
            if codec.canonical_name in self._kind.copied_subtitles:
                track = CopiedSubtitles(stream, self._output, self._origin)
            elif codec.text_sub and self._kind.text_subtitles:
                track = TextSubtitles(stream, self._output, self._origin, self._kind.text_subtitles)
        elif stream.type == "attachment" and self._kind.muxer == "matroska":
            self._output.add_stream_from_template(stream)  # The fonts of subtitles.
            return
        if track:
            self._tracks[stream] = track
            tags.copy_track_tags(stream, track.stream, self._kind.is_mp4)
        elif not self._travels_as_tags(stream):
            self._notes.append(f"{describe_track(stream)} is left out")

    def _travels_as_tags(self, stream: Stream) -> bool:
        """An MP4 has tracks for its time code and its chapters."""
        if stream.type != "data":
            return False
        is_text = getattr(stream, "name", None) == "bin_data"
        return "timecode" in stream.metadata or (is_text and bool(self._source.container.chapters()))

    def _hold(self, stream: Stream, packets: Iterable["av.Packet[Any]"]) -> None:
        for packet in packets:
            self._heard.add(stream)
            time = to_nanoseconds(packet.dts or 0, fraction(packet.time_base))
            heapq.heappush(self._waiting, (time, next(self._arrivals), packet))

    def _write_group(self) -> None:
        group, self._group = self._group, []
        for packet in group:
            self._make_room(len(packet.data))
        self._video.mux(group)
        self.frames += len(group)
        if group:
            self._write_others(group[0].pts + group[0].duration)

    def _write_others(self, until: int | None) -> None:
        while self._waiting and (until is None or self._waiting[0][0] < until):
            packet = heapq.heappop(self._waiting)[2]
            self._make_room(packet.size)
            self._output.mux_one(packet)

    def _make_room(self, size: int) -> None:
        self._packets += 1
        self._bytes += size
        if self._bytes - self._bytes_at_last_look < _BYTES_BETWEEN_LOOKS_AT_THE_DISK:
            return
        self._bytes_at_last_look = self._bytes
        # FFmpeg holds packets back to interleave them.
        unwritten = max(size, self._bytes - self._destination.size)
        room = self._destination.room
        if room is not None and room < unwritten + _INDEX_BYTES + _INDEX_BYTES_PER_PACKET * self._packets:
            raise DiskFull
