"""Our H.264 stream in a PyAV container."""

import io
from collections.abc import Iterable
from fractions import Fraction

import av

from .session import Packet, StreamInfo
from .times import to_ticks

_UNSPECIFIED = 2


def _pixel_format(info: StreamInfo) -> str:
    if info.chroma_format_idc == 1:
        return "yuv420p"
    return "yuv444p" if info.colour.matrix else "gbrp"


class VideoTrack:
    """Adds the stream to a container, and muxes packets into it.

    Times are rounded to `time_base`. Until the first packet, `stream` takes metadata and a display matrix.
    """

    def __init__(
        self, container: av.container.OutputContainer, info: StreamInfo, time_base: Fraction
    ) -> None:
        self._container = container
        self._time_base = time_base
        self._last_dts: int | None = None
        # add_mux_stream() can state neither colour, pixel shape nor rotation, and add_stream() would start
        # another encoder. A copy of a demuxed stream can, and its codec is never opened.
        with (
            av.logging.Capture(),  # FFmpeg complains that the template has no picture.
            av.open(io.BytesIO(info.parameter_sets), "r", format="h264") as template,
        ):
            self.stream = container.add_stream_from_template(template.streams.video[0], opaque=True)
        self.stream.time_base = time_base
        codec = self.stream.codec_context
        codec.width, codec.height, codec.pix_fmt = info.width, info.height, _pixel_format(info)
        codec.extradata = info.avc_record if info.length_prefixed else info.parameter_sets
        codec.framerate = info.frame_rate
        codec.sample_aspect_ratio = info.pixel_aspect
        codec.color_primaries = info.colour.primaries or _UNSPECIFIED
        codec.color_trc = info.colour.transfer or _UNSPECIFIED
        codec.colorspace = info.colour.matrix
        codec.color_range = int(info.colour.range)

    def mux(self, packets: Iterable[Packet]) -> None:
        for packet in packets:
            dts = to_ticks(packet.dts, self._time_base)
            # Two times may round to one tick, which a muxer refuses.
            if self._last_dts is not None:
                dts = max(dts, self._last_dts + 1)
            self._last_dts = dts
            muxed = av.Packet(packet.data)
            muxed.stream = self.stream
            muxed.time_base = self._time_base
            muxed.dts = dts
            muxed.pts = max(dts, to_ticks(packet.pts, self._time_base))
            muxed.duration = to_ticks(packet.duration, self._time_base)
            muxed.is_keyframe = packet.keyframe
            self._container.mux_one(muxed)
