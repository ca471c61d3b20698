"""Says which decoded frames are interlaced, and which of their fields is the earlier."""

from fractions import Fraction

import av
import av.filter

from ..session import FieldOrder

# Of FFmpeg's AVFieldOrder, as its own programs write them.
_BOTTOM_FIRST_STREAMS = (3, 5)


class FieldOrders:
    """PyAV says only whether a frame is interlaced. FFmpeg's `select` filter knows the order too."""

    def __init__(self, stream: av.VideoStream) -> None:
        # PyAV 17, which is the last for Python 3.10, does not have it.
        stated = getattr(stream.codec_context, "field_order", 0)
        self._latest = FieldOrder.BOTTOM_FIRST if stated in _BOTTOM_FIRST_STREAMS else FieldOrder.TOP_FIRST
        self._graph: tuple[tuple[int, int, str], av.filter.Graph] | None = None

    def of(self, frame: av.VideoFrame) -> FieldOrder:
        """No filter takes a frame on the GPU, so that has the order of the latest one in software."""
        if not frame.interlaced_frame:
            return FieldOrder.PROGRESSIVE
        if frame.format.name != "cuda":
            self._latest = FieldOrder.TOP_FIRST if self._is_top_first(frame) else FieldOrder.BOTTOM_FIRST
        return self._latest

    def _is_top_first(self, frame: av.VideoFrame) -> bool:
        kind = frame.width, frame.height, frame.format.name
        if not self._graph or self._graph[0] != kind:
            graph = av.filter.Graph()
            start = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
            )
            graph.link_nodes(
                start, graph.add("select", "eq(interlace_type,TOPFIRST)"), graph.add("buffersink")
            )
            self._graph = kind, graph
        self._graph[1].vpush(frame)
        try:
            self._graph[1].vpull()
        except av.BlockingIOError:
            return False
        return True
