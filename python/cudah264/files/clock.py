"""Joins the pieces of a stream whose clock jumps, as it does where recordings were put end to end."""

import av

# Seconds by which a packet may miss its expected time before that counts as a jump. They are FFmpeg's.
_MOST_EARLY = 0.1
_MOST_LATE = 10
# By how much a track may overlap itself to stay in step with the track that jumped first.
_MOST_OVERLAP = 0.5


class Splicer:
    def __init__(self) -> None:
        self._expected: dict[int, float] = {}
        self._offsets: dict[int, float] = {}
        self._latest_offset = 0.0

    def correct(self, packet: "av.Packet[av.stream.Stream]") -> None:
        if packet.dts is None:
            return
        track, tick = packet.stream_index, float(packet.time_base)
        time, offset = packet.dts * tick, self._offsets.get(track, self._latest_offset)
        if packet.stream.type not in ("video", "audio"):
            offset = self._latest_offset  # Its packets may be any time apart.
        elif track in self._expected:
            expected = self._expected[track]
            if not -_MOST_EARLY < time + offset - expected < _MOST_LATE:
                overlap = _MOST_OVERLAP if packet.stream.type == "audio" else 0
                if not -overlap <= time + self._latest_offset - expected < _MOST_LATE:
                    self._latest_offset = expected - time
                offset = self._latest_offset
        self._offsets[track] = offset
        self._expected[track] = time + offset + (packet.duration or 0) * tick
        if ticks := round(offset / tick):
            packet.dts += ticks
            if packet.pts is not None:
                packet.pts += ticks
