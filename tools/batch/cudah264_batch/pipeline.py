"""The GStreamer pipeline from a file to an MP4:

source - decodebin -+- queue - [videoscale] - videoconvert - [videoflip] - cudah264enc - queue -+- mp4mux
                    +- queue - [audioconvert - audioresample - avenc_aac] - queue --------------+  (each)
"""

import threading
from collections.abc import Mapping
from itertools import pairwise
from typing import BinaryIO

from .gstreamer import Gst, SetupError, make, post_error
from .source import make_source

# Audio that MP4 holds as it is, and the parser that puts it in the right form.
_COPIED_AUDIO = {
    "audio/mpeg, mpegversion=(int){2, 4}, framed=(boolean)true": "aacparse",
    "audio/mpeg, mpegversion=(int)1, layer=(int)3, parsed=(boolean)true": "mpegaudioparse",
    "audio/x-ac3, framed=(boolean)true": "ac3parse",
}
_AAC_BITS_PER_CHANNEL = 96_000
_MOST_AAC_CHANNELS = 6  # That avenc_aac takes.
_UNPLACED_AUDIO = "audio/x-raw, channel-mask=(bitmask)0"
_SMALLEST_MP4_SIDE = 16
# The muxer waits for the track that lags, such as video held in the lookahead or audio that starts late.
_DEEP_QUEUE = {"max-size-buffers": "0", "max-size-time": "0", "max-size-bytes": str(256 << 20)}
# The muxer writes this much of each track in turn, so the tracks of a file that is ended early differ by it.
_INTERLEAVE = {"interleave-time": str(100 * Gst.MSECOND)}
_SAMPLE_SECONDS = 3
_TRY, _SKIP = 0, 2  # GstAutoplugSelectResult


def _is_nvdec(factory: Gst.ElementFactory) -> bool:
    return factory.get_plugin_name() == "nvcodec" and "Decoder" in factory.get_metadata("klass")


def _prefer_nvdec() -> None:
    for factory in Gst.ElementFactory.list_get_elements(Gst.ELEMENT_FACTORY_TYPE_DECODER, Gst.Rank.PRIMARY):
        if _is_nvdec(factory):
            factory.set_rank(max(factory.get_rank(), Gst.Rank.PRIMARY + 1))


_prefer_nvdec()


def _is_turned(decoded: Gst.Pad) -> bool:
    """The tag has by now reached the decoder, though it has not come out."""
    _, coded = decoded.get_target().iterate_internal_links().next()
    index = 0
    while coded and (event := coded.get_sticky_event(Gst.EventType.TAG, index)):
        found, orientation = event.parse_tag().get_string(Gst.TAG_IMAGE_ORIENTATION)
        if found and orientation != "rotate-0":
            return True
        index += 1
    return False


def _shape_of(caps: Gst.Caps) -> str:
    """What later pictures must share with the first: mp4mux refuses some changes, and misplaces the rest."""
    first, shape = caps.get_structure(0), "video/x-raw"
    for side in ("width", "height"):
        found, length = first.get_int(side)
        shape += f", {side}={length}" if found else ""
    found, across, down = first.get_fraction("pixel-aspect-ratio")
    shape += f", pixel-aspect-ratio={across}/{down}" if found else ""
    colours = first.get_string("colorimetry")
    return shape + (f", colorimetry={colours}" if colours in ("bt601", "bt709") else "")


def _first_channels(kept: int, channels: int) -> str:
    """A mix-matrix for audioconvert."""
    rows = (", ".join(f"(float){int(column == row)}" for column in range(channels)) for row in range(kept))
    return f"<<{'>, <'.join(rows)}>>"


def _send_eos(pads: list[Gst.Pad]) -> None:
    """A thread for each, since a pad may be busy until another has ended."""
    for pad in pads:
        threading.Thread(target=pad.send_event, args=(Gst.Event.new_eos(),), daemon=True).start()


class Pipeline:
    """Problems that show only once the input is open come as errors on the bus."""

    _cuda_context: "Gst.Context | None" = None  # NVDEC's first, since each would otherwise make its own.

    def __init__(self, properties: Mapping[str, str], use_nvdec: bool) -> None:
        self.bin = Gst.Pipeline()
        if Pipeline._cuda_context:
            self.bin.set_context(Pipeline._cuda_context)
        self.encoder = make("cudah264enc", properties)
        self.muxer = make("mp4mux", _INTERLEAVE)
        self.sink = make("filesink", {"sync": "false", "async": "false"})
        self.decoder = ""  # The video decoder's name, once there is one.
        self.nvdec_in_use = False
        self.notes: list[str] = []  # What of the input is not in the output.
        self._use_nvdec = use_nvdec
        self._heads: list[Gst.Pad] = []
        self._input: list[Gst.Element] = []
        self._handlers: list[int] = []
        self._chain(self.muxer, self.sink)

    def read(self, file: BinaryIO) -> None:
        decodebin = make(
            "decodebin", {"caps": "; ".join(["video/x-raw(ANY)", "audio/x-raw", *_COPIED_AUDIO])}
        )
        self._input = [make_source(file), decodebin]
        self._handlers = [
            decodebin.connect("autoplug-select", self._select_decoder),
            decodebin.connect("unknown-type", self._note_unknown),
            decodebin.connect("no-more-pads", self._link_tracks),
        ]
        self._chain(*self._input)

    def read_sample(self) -> None:
        """Moving colour bars and a tone."""
        video = make("videotestsrc", {"num-buffers": str(30 * _SAMPLE_SECONDS), "horizontal-speed": "2"})
        size = make("capsfilter", {"caps": "video/x-raw, format=I420, width=640, height=360, framerate=30/1"})
        tone = {"num-buffers": str(10 * _SAMPLE_SECONDS), "samplesperbuffer": "4410", "volume": "0.1"}
        audio = make("audiotestsrc", tone)
        self._chain(video, size)
        self._chain(audio)
        self._add_video(size.get_static_pad("src"), None, turned=False)
        self._add_audio(audio.get_static_pad("src"), Gst.Caps.from_string("audio/x-raw, channels=1"))

    def is_input(self, element: Gst.Object) -> bool:
        return any(element.has_as_ancestor(part) for part in self._input)

    def end_input(self) -> bool:
        """Ends the file after all that was decoded. False where no track has begun."""
        _send_eos(self._heads)
        return bool(self._heads)

    def end_output(self) -> bool:
        """Ends the file at once, after what the muxer has. False where no track has begun."""
        pads = list(self.muxer.sinkpads)
        for pad in pads:  # Or the audio that has queued up would run on after the video's end.
            pad.add_probe(Gst.PadProbeType.BUFFER, lambda _pad, _probe: Gst.PadProbeReturn.DROP)
        _send_eos(pads)
        return bool(self._heads)

    def awaits_input(self) -> bool:
        """Whether some track has not ended, and none has anything waiting to be encoded."""
        ended = all(head.get_sticky_event(Gst.EventType.EOS, 0) for head in self._heads)
        waiting = any(head.get_parent_element().get_property("current-level-buffers") for head in self._heads)
        return not self._heads or not (ended or waiting)

    def fraction_done(self, frames_in: int, frames_out: int) -> float | None:
        """By the input's position, less the share of its frames that have not left the encoder."""
        for unit in (Gst.Format.TIME, Gst.Format.BYTES) if self._heads else ():
            _, position = self._heads[0].peer_query_position(unit)
            _, duration = self._heads[0].peer_query_duration(unit)
            if position >= 0 and duration > 0:
                queued = self._heads[0].get_parent_element().get_property("current-level-buffers")
                return float(min(position / duration, 1) * frames_out / max(frames_in + queued, 1))
        return None

    def close(self) -> None:
        Pipeline._cuda_context = Pipeline._cuda_context or self.bin.get_context("gst.cuda.context")
        self.bin.set_state(Gst.State.NULL)
        while self._handlers:  # They refer to this object, and would keep it alive.
            self._input[-1].disconnect(self._handlers.pop())

    def _chain(self, *elements: Gst.Element) -> None:
        for element in elements:
            self.bin.add(element)
        for upstream, downstream in pairwise(elements):
            if not upstream.link(downstream):
                raise SetupError(f"{upstream.name} does not link to {downstream.name}")

    def _add_track(self, pad: Gst.Pad, elements: list[Gst.Element], muxer_pad: str) -> None:
        track = [make("queue"), *elements, make("queue", _DEEP_QUEUE)]
        self._chain(*track)
        track[-1].get_static_pad("src").link(self.muxer.request_pad_simple(muxer_pad))
        for element in reversed(track):
            element.sync_state_with_parent()
        self._heads.append(track[0].get_static_pad("sink"))
        pad.link(self._heads[-1])

    def _add_video(self, pad: Gst.Pad, shape: str | None, turned: bool) -> None:
        # videoconvert passes on whatever the encoder takes, CUDA memory too. mp4mux would lose a rotation.
        elements = [make("videoconvert", {"n-threads": "0"})]
        if shape:
            elements = [make("videoscale"), *elements, make("capsfilter", {"caps": shape})]
        if turned:
            elements += [make("videoflip", {"video-direction": "auto"}), make("videoconvert")]
        self._add_track(pad, [*elements, self.encoder], "video_%u")

    def _add_audio(self, pad: Gst.Pad, caps: Gst.Caps) -> None:
        elements = [
            make(parser)
            for kind, parser in _COPIED_AUDIO.items()
            if caps.can_intersect(Gst.Caps.from_string(kind))
        ]
        self._add_track(pad, elements or self._to_aac(caps), "audio_%u")

    def _to_aac(self, caps: Gst.Caps) -> list[Gst.Element]:
        channels = max(1, caps.get_structure(0).get_int("channels")[1])
        kept = min(channels, _MOST_AAC_CHANNELS)
        mix = {}
        # audioconvert mixes down only channels that have places.
        if kept < channels and caps.can_intersect(Gst.Caps.from_string(_UNPLACED_AUDIO)):
            mix["mix-matrix"] = _first_channels(kept, channels)
            self.notes.append(
                f"of an audio track's {channels} channels, those after the first {kept} are left out"
            )
        bitrate = str(_AAC_BITS_PER_CHANNEL * kept)
        return [make("audioconvert", mix), make("audioresample"), make("avenc_aac", {"bitrate": bitrate})]

    def _select_decoder(
        self, _bin: Gst.Bin, _pad: Gst.Pad, _caps: Gst.Caps, factory: Gst.ElementFactory
    ) -> int:
        return _SKIP if _is_nvdec(factory) and not self._use_nvdec else _TRY

    def _note_unknown(self, _bin: Gst.Bin, _pad: Gst.Pad, caps: Gst.Caps) -> None:
        self.notes.append(f"a track of {caps.get_structure(0).get_name()} is left out")

    def _link_tracks(self, decodebin: Gst.Bin) -> None:
        # The file's own order, since players take the first audio track. decodebin puts decoded ones first.
        pads = sorted(decodebin.srcpads, key=lambda pad: pad.get_stream_id() or "")
        try:
            self._link_pads([(pad, pad.get_current_caps() or pad.query_caps(None)) for pad in pads])
        except (SetupError, ValueError) as error:
            post_error(decodebin, str(error))

    def _link_pads(self, pads: list[tuple[Gst.Pad, Gst.Caps]]) -> None:
        if self._heads:
            raise ValueError("its tracks change in the middle")
        videos = [(pad, caps) for pad, caps in pads if caps.to_string().startswith("video/")]
        if not videos:
            raise ValueError("; ".join(["it has no video that GStreamer can decode", *self.notes]))
        video, video_caps = videos[0]
        # The encoder makes an odd side even.
        if any(
            0 < video_caps.get_structure(0).get_int(side)[1] < _SMALLEST_MP4_SIDE - 1
            for side in ("width", "height")
        ):
            raise ValueError(f"mp4mux takes no picture under {_SMALLEST_MP4_SIDE} pixels wide or high")
        factory = video.get_target().get_parent_element().get_factory()
        self.decoder = factory.name if "Decoder" in factory.get_metadata("klass") else ""
        self.nvdec_in_use = _is_nvdec(factory)
        self._add_video(video, None if self.nvdec_in_use else _shape_of(video_caps), _is_turned(video))
        for pad, caps in pads:
            if caps.to_string().startswith("audio/"):
                self._add_audio(pad, caps)
            elif pad is not video:
                self._note_unknown(self.bin, pad, caps)
