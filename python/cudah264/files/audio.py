"""Audio tracks: copied where every container and player takes them, and else coded as AAC."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import av.filter

from .source import describe_track

COPIED_CODECS = frozenset({"aac", "ac3", "mp3"})

_AAC_BITS_PER_CHANNEL = 96_000
_AAC_RATES = (7350, 8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000)
_LAYOUTS_BY_COUNT = ("mono", "stereo", "3.0", "4.0", "5.0", "5.1")
_OTHER_AAC_LAYOUTS = frozenset({"2.1", "3.1", "4.1", "quad"})
# Sound that is this far from its stated time is padded or trimmed. Less is the rounding of a container.
_MOST_DRIFT_SECONDS = 0.02
_LONGEST_SILENCE_SECONDS = 10  # A longer gap stays a gap.
# A decoder needs the packets just before the first one that is heard.
_LEAD_IN_SECONDS = 0.1


def _has_places(layout: av.AudioLayout) -> bool:
    return all(channel.name not in ("NONE", "UNK", "UNSD") for channel in layout.channels)


class CopiedAudio:
    def __init__(
        self, source: av.AudioStream, output: av.container.OutputContainer, origin: Fraction
    ) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        rate = source.codec_context.sample_rate
        self.stream.time_base = self._time_base = Fraction(1, rate)
        self._samples_per_tick = rate * (source.time_base or self._time_base)
        self._origin = round(origin * rate)
        self._frame_size = source.codec_context.frame_size
        self._earliest = -_LEAD_IN_SECONDS * rate
        self._last: int | None = None
        self._next = 0

    def convert(self, packet: "av.Packet[Any] | None") -> Iterator["av.Packet[Any]"]:
        if packet is None:
            return
        # Matroska rounds times to milliseconds, which an MP4 would keep as a jitter.
        rounding = 1.5 * self._samples_per_tick
        time = self._next if packet.pts is None else round(packet.pts * self._samples_per_tick) - self._origin
        if self._last is not None and abs(time - self._next) <= rounding:
            time = self._next
        duration = round((packet.duration or 0) * self._samples_per_tick)
        if not duration or abs(duration - self._frame_size) <= rounding:
            duration = self._frame_size or duration
        if self._last is not None and time <= self._last:
            if time < self._last + self._earliest:
                return
            time = self._last + 1
        self._last, self._next = time, time + duration
        if time >= self._earliest:
            packet.stream, packet.time_base = self.stream, self._time_base
            packet.pts = packet.dts = time
            packet.duration, packet.is_keyframe = duration, True
            yield packet


class AacAudio:
    def __init__(
        self, source: av.AudioStream, output: av.container.OutputContainer, origin: Fraction, notes: list[str]
    ) -> None:
        self._source = source
        self._origin = origin
        self._notes = notes
        layout = source.codec_context.layout
        count = min(layout.nb_channels, len(_LAYOUTS_BY_COUNT))
        self._layout = layout.name if layout.name in _OTHER_AAC_LAYOUTS else _LAYOUTS_BY_COUNT[count - 1]
        self._rate = next((rate for rate in _AAC_RATES if rate >= source.codec_context.sample_rate), 96000)
        self.stream = output.add_stream("aac", self._rate, layout=self._layout)
        self.stream.codec_context.bit_rate = _AAC_BITS_PER_CHANNEL * count
        self._graph: av.filter.Graph | None = None
        self._kind: tuple[str, str, int] | None = None
        self._next = Fraction(0)  # Seconds.
        self._last_pts: int | None = None
        self._has_decoded = False
        self._failures = 0

    def convert(self, packet: "av.Packet[Any] | None") -> Iterator["av.Packet[Any]"]:
        try:
            frames = self._source.codec_context.decode(packet)
        except av.FFmpegError:
            self._failures += self._has_decoded  # A recording may begin in the middle of a packet.
            frames = []
        for frame in frames:
            self._has_decoded = True
            yield from self._add(frame)
        if packet is None:
            yield from self._resample(None)
            yield from self._encode(None)
            if self._failures > 1:  # And it may end in one.
                track = describe_track(self._source)
                self._notes.append(f"in {track}, {self._failures} damaged packets are left out")

    def _add(self, frame: av.AudioFrame) -> Iterator["av.Packet[Any]"]:
        time = self._next if frame.pts is None else frame.pts * (self._source.time_base or 0) - self._origin
        kind = (frame.format.name, frame.layout.name, frame.sample_rate)
        if kind != self._kind or time - self._next > _LONGEST_SILENCE_SECONDS:
            yield from self._resample(None)
            self._kind, self._graph = kind, self._make_graph(frame)
        self._next = time + Fraction(frame.samples, frame.sample_rate)
        frame.pts, frame.time_base = round(time * frame.sample_rate), Fraction(1, frame.sample_rate)
        yield from self._resample(frame)

    def _make_graph(self, frame: av.AudioFrame) -> av.filter.Graph:
        graph, layout = av.filter.Graph(), frame.layout
        graph.threads = 1
        nodes = [graph.add_abuffer(sample_rate=frame.sample_rate, format=frame.format, layout=layout)]
        kept = av.AudioLayout(self._layout).nb_channels
        if layout.nb_channels > kept and not _has_places(layout):
            nodes.append(graph.add("pan", "|".join([self._layout, *(f"c{n}=c{n}" for n in range(kept))])))
            lost = f"those after the first {kept} are left out"
            self._note(f"of an audio track's {layout.nb_channels} channels, {lost}")
        elif layout.nb_channels > kept:
            self._note(f"an audio track's {layout.nb_channels} channels are mixed down to {self._layout}")
        nodes += [
            graph.add("aresample", f"async=1:min_hard_comp={_MOST_DRIFT_SECONDS}:rematrix_maxval=1"),
            graph.add(
                "aformat", f"sample_fmts=fltp:sample_rates={self._rate}:channel_layouts={self._layout}"
            ),
            graph.add("abuffersink"),
        ]
        graph.link_nodes(*nodes).configure()
        return graph

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _resample(self, frame: av.AudioFrame | None) -> Iterator["av.Packet[Any]"]:
        if not self._graph:
            return
        self._graph.push(frame)
        while True:
            try:
                resampled = self._graph.pull()
            except (av.BlockingIOError, av.EOFError):
                return
            assert isinstance(resampled, av.AudioFrame)
            yield from self._encode(resampled)

    def _encode(self, frame: av.AudioFrame | None) -> Iterator["av.Packet[Any]"]:
        for packet in self.stream.encode(frame):
            # Where the format changes, the new sound may overlap the old.
            if packet.pts is not None and (self._last_pts is None or packet.pts > self._last_pts):
                self._last_pts = packet.pts
                yield packet
