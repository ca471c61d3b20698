"""Pushes frames with the given times and sizes into a pipeline, where no source can be told to give them.

    push_frames.py FRAME_RATE 'cudah264enc ... ! SINK' '[[PTS, DURATION, WIDTH, HEIGHT], ...]'

Times are in nanoseconds, and null leaves one unset. The frames show a moving texture under grain.
Prints [DTS, bytes, is a key frame] for each packet of the encoder, as JSON.
"""

import json
import sys

import gi
import numpy as np

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def main(frame_rate: str, line: str, frames: str) -> None:
    Gst.init([])
    pipeline = Gst.parse_launch(f"appsrc name=source format=time max-bytes=0 ! {line}")
    source = pipeline.get_by_name("source")
    packets = []

    def note(_: Gst.Pad, info: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        packet = info.get_buffer()
        packets.append((packet.dts, packet.get_size(), not packet.has_flags(Gst.BufferFlags.DELTA_UNIT)))
        return Gst.PadProbeReturn.OK

    pipeline.get_by_name("cudah264enc0").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, note)
    pipeline.set_state(Gst.State.PLAYING)
    random = np.random.default_rng(1)
    texture = random.integers(0, 220, (128, 128), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
    for index, (pts, duration, width, height) in enumerate(json.loads(frames)):
        caps = f"video/x-raw,format=GRAY8,width={width},height={height},framerate={frame_rate}"
        grain = random.integers(0, 32, (height, width), np.uint8)
        buffer = Gst.Buffer.new_wrapped((np.roll(texture, index, axis=0)[:height, :width] + grain).tobytes())
        buffer.pts, buffer.duration = (Gst.CLOCK_TIME_NONE if t is None else t for t in (pts, duration))
        source.set_property("caps", Gst.Caps.from_string(caps))
        source.emit("push-buffer", buffer)
    source.emit("end-of-stream")
    end = pipeline.get_bus().timed_pop_filtered(
        Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS | Gst.MessageType.ERROR
    )
    pipeline.set_state(Gst.State.NULL)
    if end.type == Gst.MessageType.ERROR:
        sys.exit(end.parse_error()[0].message)
    print(json.dumps(packets))


if __name__ == "__main__":
    main(*sys.argv[1:])
