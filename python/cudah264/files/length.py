"""Tells a file that was cut off, which FFmpeg takes for one that has ended."""

import av

# The demuxers whose length is the file's own statement. FFmpeg measures or guesses that of the others.
_STATING = frozenset({"asf", "avi", "flv", "ivf", "matroska", "mov", "mxf"})
_UNSTATED_AVI_FRAMES = 1 << 30  # What a writer puts that cannot go back to the header.
_AVI_INDEX_ENTRY_BYTES = 16
_ROUNDING_SECONDS = 0.002
# A whole file can end well before its stated length, because its last picture may stay for any time. So a
# shortfall under this counts only where the data also breaks off.
_LONGEST_HOLD_SECONDS = 10


class LengthCheck:
    """Compares the packets that were read with the length that the container states."""

    def __init__(self, container: av.container.InputContainer, video: av.VideoStream) -> None:
        self._container = container
        self._video = video
        self._kind = container.format.name.partition(",")[0]
        self._ends: dict[int, float] = {}  # Of each track, in seconds.
        self._longest_gap = 0.0
        self._last_is_partial = False
        self.bytes_reached = 0

    def add(self, packet: "av.Packet[av.stream.Stream]") -> None:
        self._last_is_partial = packet.is_corrupt
        self.bytes_reached = max(self.bytes_reached, (packet.pos or 0) + packet.size)
        time = packet.dts if packet.pts is None or self._kind == "avi" else packet.pts
        if time is not None:
            end = (time + (packet.duration or 0)) * float(packet.time_base)
            before = self._ends.get(packet.stream_index, end)
            self._ends[packet.stream_index] = max(before, end)
            if packet.stream is self._video:
                self._longest_gap = max(self._longest_gap, end - before)

    def is_cut_off(self, size: int, demuxer_failed: bool, failed_at_end: bool) -> bool:
        """For an input that has been read to its end, and had `size` bytes."""
        if self._kind not in _STATING:
            return False
        if self._kind == "mov" and self._index_reaches() > size:
            return True
        if self._kind in ("avi", "mov") and self._last_is_partial:
            return True
        # The frames that are lost may all be shown before one that is there.
        if self._kind == "matroska" and failed_at_end:
            return self._states_duration
        lacks_index = self._kind == "avi" and size - self.bytes_reached < _AVI_INDEX_ENTRY_BYTES
        if demuxer_failed or self._last_is_partial or lacks_index:
            # A subtitle may reach the end from far before it.
            return self._shortfall(("video", "audio")) > _ROUNDING_SECONDS
        allowed = max(_LONGEST_HOLD_SECONDS, 2 * self._longest_gap)
        return self._shortfall(("video", "audio", "subtitle", "data")) > allowed

    @property
    def _states_duration(self) -> bool:
        # Matroska states no track's duration. One that is there is a guess from the audio's bitrate.
        has_track_duration = self._video.start_time is not None and self._video.duration is not None
        return bool(self._container.duration) and not (self._kind == "matroska" and has_track_duration)

    def _index_reaches(self) -> int:
        tracks = (stream.index_entries for stream in self._container.streams)
        return max((index[-1].pos + index[-1].size for index in tracks if len(index)), default=0)

    def _shortfall(self, kinds: tuple[str, ...]) -> float:
        video = self._video
        if self._kind == "avi":  # FFmpeg shortens a cut file's duration to fit, but not its count.
            stated = video.frames if video.frames < _UNSTATED_AVI_FRAMES else 0
            return float(stated * (video.time_base or 0)) - self._ends.get(video.index, 0)
        if not self._states_duration:
            return 0
        ends = (self._ends.get(stream.index, 0) for stream in self._container.streams if stream.type in kinds)
        reached, stated_end = max(ends), (self._container.duration or 0) / av.time_base
        if reached > stated_end + _ROUNDING_SECONDS:  # Some count from the first frame.
            stated_end += (self._container.start_time or 0) / av.time_base
        return stated_end - reached
