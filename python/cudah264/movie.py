"""Frames and samples on their way into one container. Only this, and what it imports, needs PyAV."""

import contextlib
import math
import operator
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import Any

import av

from .audio_track import AudioTrack, Samples, read_samples
from .containers import CONTAINERS, FRAGMENT_FLAGS, container_for
from .errors import InputError
from .frames import Batch, FrameReader
from .options import OptionValue
from .rgb_stream import RgbStream
from .session import Packet
from .targets import Destination, MemoryTarget, Target, open_target
from .times import NANOSECONDS
from .video_track import VideoTrack

_INDEX_FIRST = {"movflags": "faststart"}
_FRAGMENTED = {"movflags": FRAGMENT_FLAGS, "frag_duration": "1000000"}  # In microseconds.
# Muxing may wait for the audio, so a short clip does none until the GPU has all of its frames.
_MOST_WAITING_PACKETS = 250
_AT_ONCE = contextlib.nullcontext()


class Movie:
    def __init__(
        self,
        destination: Destination | None,
        rate: Fraction,
        reader: FrameReader,
        sample_rate: int | None,
        fragmented: bool,
        options: Mapping[str, OptionValue],
    ) -> None:
        self._reader = reader
        self._sample_rate = None if sample_rate is None else _checked_sample_rate(sample_rate)
        self._fragmented = fragmented
        name = destination if isinstance(destination, str | os.PathLike) else ""
        self._kind = CONTAINERS[container_for(name)]
        # MP4's own framing spares the muxer a search for start codes.
        defaults = {"tune": "high-quality", "stream-format": self._kind.stream_format}
        self._stream = RgbStream(rate, {**defaults, **options})
        self._container: av.container.OutputContainer | None = None
        self._video: VideoTrack | None = None
        self._audio: AudioTrack | None = None
        self._channels: int | None = None
        self._early_samples: list[Samples] = []  # From before the first frame, which the container needs.
        self._waiting: list[Packet] = []
        self._highest_sample = 0.0
        self.target: Target = MemoryTarget() if destination is None else open_target(destination, fragmented)

    def read_audio(self, audio: Any) -> Samples:
        """Checks and copies samples for `add_audio`, and changes nothing."""
        if self._sample_rate is None:
            raise InputError("audio needs its sample_rate, such as 48000")
        if self._stream.started and self._channels is None:
            raise InputError("audio must begin with the first frames")
        return read_samples(audio, self._channels)

    def add_audio(self, samples: Samples) -> None:
        self._channels = len(samples)
        if self._audio:
            self._audio.write(samples)
        else:
            self._early_samples.append(samples)

    def check(self, batch: Batch) -> None:
        """Raises what `add_frames` would for frames of the wrong size or device."""
        self._stream.check(batch)

    def add_frames(self, batches: Iterable[Batch], *, may_change: bool) -> None:
        """With `may_change`, each batch has been read before the next is asked for."""
        for batch in batches:
            if self._early_samples:  # AAC takes longer than the video, so it goes first.
                self.check(batch)
                self._open_container()
            for packets in self._stream.send(batch):
                self._accept(packets)
                if self._fragmented or len(self._waiting) > _MOST_WAITING_PACKETS:
                    self._mux()
            if may_change:
                self._stream.session.wait_until_read()

    def finish(self, turn: AbstractContextManager[object] = _AT_ONCE) -> None:
        """Muxes the last packets within `turn`, unless it may have to wait for the audio."""
        if not self._stream.started:
            raise InputError("frames is empty: a movie needs at least one")
        container = self._open_container()
        if self._audio:
            self._audio.finish()
        self._accept(self._stream.session.finish())
        self._stream.session.close()
        self._reader.check_brightest(self._highest_sample)
        with _AT_ONCE if self._audio else turn:
            self._mux()
        if self._audio:
            self._audio.mux_until(math.inf)
        container.close()
        self.target.commit()

    def worth_finishing(self) -> bool:
        """Whether to keep the frames so far when the caller fails: where that loses nobody's file."""
        return self._fragmented and self._stream.started and not self.target.would_replace_a_file()

    def cancel(self) -> None:
        """Ends another thread's call."""
        self._stream.session.cancel()

    def release(self) -> None:
        """Frees everything, and removes an unfinished movie unless its first fragments are already out."""
        with contextlib.ExitStack() as steps:  # They run in reverse, whatever fails.
            steps.callback(self.target.release)
            steps.callback(self._close_container)
            if self._audio:
                steps.callback(self._audio.close)
            steps.callback(self._stream.session.close)

    def _close_container(self) -> None:
        # After finish() this does nothing. Otherwise an error is on its way, which says more than this one.
        with contextlib.suppress(av.FFmpegError, OSError, ValueError):
            if self._container:
                self._container.close()

    def _accept(self, packets: list[Packet]) -> None:
        for packet in packets:
            self._reader.check_range(packet)
            self._highest_sample = max(self._highest_sample, packet.highest_sample)
        self._waiting += packets

    def _mux(self) -> None:
        if not self._waiting:
            return
        self._open_container()
        assert self._video
        packets, self._waiting = self._waiting, []
        for packet in packets:
            if self._audio:
                self._audio.mux_until(packet.dts / NANOSECONDS)
            self._video.mux([packet])
        if self._fragmented:
            self.target.publish_so_far()

    def _open_container(self) -> av.container.OutputContainer:
        if self._container:
            return self._container
        options = self._kind.options | ({"flush_packets": "1"} if self._fragmented else {})
        if self._kind.is_mp4:
            options |= _FRAGMENTED if self._fragmented else _INDEX_FIRST
            # Edit lists count in this unit, so that they can end the sound at its last sample.
            options["movie_timescale"] = str(self._sample_rate if self._early_samples else 90000)
        output = self.target.muxer_output()
        self._container = av.open(output, "w", format=self._kind.muxer, container_options=options)
        self._video = VideoTrack(self._container, self._stream.info, 1 / self._stream.rate)
        if self._sample_rate and self._channels:
            self._audio = AudioTrack(self._container, self._sample_rate, self._channels)
            while self._early_samples:
                self._audio.write(self._early_samples.pop(0))
        return self._container


def _checked_sample_rate(sample_rate: Any) -> int:
    whole = int(sample_rate) if isinstance(sample_rate, float) and sample_rate.is_integer() else sample_rate
    with contextlib.suppress(TypeError):
        if 1000 <= operator.index(whole) <= 768_000:
            return operator.index(whole)
    raise InputError(f"sample_rate must be a whole number of hertz, such as 48000, not {sample_rate!r}")
