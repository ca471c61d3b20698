"""The input: a file, a pipe or numbered images, as a series of packets."""

import errno
import io
import logging
import stat
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.stream import Disposition, Stream

from .clock import Splicer
from .errors import SetupError, TranscodeError
from .input_bytes import Bytes
from .length import LengthCheck
from .pyav import TAGS_IN_ANY_ENCODING, fraction

CUT_OFF = "it is cut off"

Input = Path | list[Path] | BinaryIO  # A file, images or a pipe.

_USUAL_RATE = Fraction(25)  # Of images and of streams that state none, as in FFmpeg.
_HIGHEST_RATE = 1000  # A higher one is the rate of the container's clock.
_READ_BYTES = 256 << 10
# A playlist names other files and hosts. Only the input itself is read.
_OPTIONS = {"protocol_whitelist": "none", "merge_pmt_versions": "1"}
# In a broadcast, a track may begin long after the others.
_FILE_OPTIONS = {"scan_all_pmts": "1", "probesize": "50000000", "analyzeduration": "30000000"}

# FFmpeg reports a file that breaks off only by logging an error. Those are counted here, and never shown.
av.logging.set_level(max(av.logging.get_level() or 0, av.logging.ERROR))
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())


def _has_flag(container: av.container.InputContainer, flag: av.format.Flags) -> bool:
    bits: Any = flag.value  # PyAV's stubs give it the wrong type.
    return bool(container.format.flags & bits)


def _open_file(path: Path) -> BinaryIO:
    if not stat.S_ISREG(path.stat().st_mode):
        raise TranscodeError("it is not a file")
    return path.open("rb", buffering=0)


def describe_track(stream: Stream) -> str:
    """Such as "a track of subrip subtitles (fre)"."""
    if stream.type == "attachment":
        return f"the attachment {stream.metadata.get('filename', stream.index)}"
    if stream.disposition & Disposition.attached_pic:
        return "a cover picture"
    codec = f"{stream.codec_context.codec.canonical_name} " if stream.codec_context else ""
    kind = "subtitles" if stream.type == "subtitle" else stream.type
    language = f" ({stream.language})" if stream.language not in (None, "und") else ""
    return f"a track of {codec}{kind}{language}"


class Source:
    """Once `give_up` is set, the input ends where it is, even in the middle of a wait for a pipe."""

    def __init__(self, source: Input, fps: Fraction | None, give_up: threading.Event) -> None:
        self._give_up = give_up
        self._images = source if isinstance(source, list) else []
        self._demuxer_failed = self._failed_at_end = False
        self._read_to_end = False
        self._packets_read = 0
        self._resources = ExitStack()
        with self._resources:
            try:
                self._bytes = self._open_bytes(source)
                self.container = self._resources.enter_context(self._open_container())
            except OSError as error:
                raise TranscodeError(f"cannot read it: {error.strerror}") from None
            self.video = self._choose_video()
            self._length = LengthCheck(self.container, self.video)
            name = self.container.format.name
            is_image = name == "image2" or name.endswith("_pipe")
            if self._images and not is_image:
                raise TranscodeError(f"{self._images[0].name} is not a still image")
            # Whether the frames have no times of their own, and follow one another at `frame_rate`.
            self.is_untimed = is_image or _has_flag(self.container, av.format.Flags.no_timestamps)
            if fps and not self.is_untimed:
                raise SetupError("--fps is for images and bare streams, and this input has times of its own")
            self.frame_rate = fps or self._stated_rate()
            self.has_given_rate = bool(fps)
            # Zero where the video's length is not known.
            self.seconds = 0.0 if self.is_untimed else self._stated_seconds()
            self._resources = self._resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def packets(self) -> Iterator["av.Packet[Stream]"]:
        """Of all tracks, in the file's order."""
        for packet in self._read_images() if self._images else self._demux():
            self._packets_read += 1
            yield packet

    @property
    def fraction_read(self) -> float | None:
        if self._images:
            return self._packets_read / len(self._images)
        return self._length.bytes_reached / self._bytes.size if self._bytes.seekable() else None

    def images_lost(self, frames: int) -> int:
        return max(0, len(self._images) - frames)

    @property
    def is_cut_off(self) -> bool:
        return self._read_to_end and self._length.is_cut_off(
            self._bytes.size, self._demuxer_failed, self._failed_at_end
        )

    @property
    def is_animated_webp(self) -> bool:
        return self._bytes.is_animated_webp

    @property
    def ends_in_other_tracks(self) -> bool:
        """FFmpeg gives no packets of tracks that a transport stream introduces late."""
        rest = self._bytes.size - self._length.bytes_reached
        is_broadcast = self._read_to_end and self.container.format.name == "mpegts"
        return is_broadcast and rest > max(self._bytes.size / 10, 1 << 20)

    def _open_bytes(self, source: Input) -> Bytes:
        suffix = ""
        source = source[0] if isinstance(source, list) else source
        if isinstance(source, Path):
            suffix = source.suffix
            source = self._resources.enter_context(_open_file(source))
        data = Bytes(source, suffix, self._give_up)
        if not data.head:
            raise TranscodeError("it is empty")
        # An MP4 may have its index at its end, unless it is in fragments, which `mvex` announces.
        if data.is_mp4 and not data.seekable() and b"mvex" not in data.head:
            copy = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.writelines(iter(lambda: data.read(_READ_BYTES), b""))
            copy.seek(0)
            return Bytes(copy, suffix, self._give_up)
        return data

    def _open_container(self) -> av.container.InputContainer:
        data = self._bytes
        # Some of the options are for transport streams alone, and PyAV 19 warns of them on any other input.
        warnings.filterwarnings("ignore", "The demuxer did not use", UserWarning, __name__)
        try:
            with av.logging.Capture() as errors:
                container: av.container.InputContainer = av.open(
                    data,
                    "r",
                    container_options=_OPTIONS | (_FILE_OPTIONS if data.seekable() else {}),
                    buffer_size=_READ_BYTES if data.seekable() else io.DEFAULT_BUFFER_SIZE,
                    **TAGS_IN_ANY_ENCODING,
                )
        except av.FFmpegError as error:
            if data.is_text:
                raise TranscodeError("it is a text file, and no video") from None
            if data.is_mp4 or isinstance(error, EOFError) or error.errno == errno.EIO:
                raise TranscodeError(f"{CUT_OFF}, and what is left does not play") from None
            raise TranscodeError(f"it is in no format that FFmpeg reads ({error.strerror})") from None
        self._count_failures(container, errors)
        # PyAV asks for made-up presentation times, which are wrong for the B-frames of an AVI.
        container.flags &= ~av.container.Flags.gen_pts.value  # type: ignore[operator]
        return container

    def _count_failures(
        self, container: av.container.InputContainer, errors: list[tuple[int, str, str]]
    ) -> None:
        if any(name == container.format.name for _, name, _ in errors):
            self._demuxer_failed = True
            self._failed_at_end |= self._bytes.is_at_end

    def _choose_video(self) -> av.VideoStream:
        if self.container.format.name == "tty":  # FFmpeg would draw the text.
            raise TranscodeError("it is a text file, and no video")
        videos = [s for s in self.container.streams.video if not s.disposition & Disposition.attached_pic]
        if not videos:
            cut_off = not self.container.streams
            raise TranscodeError(
                f"{CUT_OFF}, and what is left does not play" if cut_off else "it has no video"
            )
        if any(stream.disposition & Disposition.dependent and stream.frames == 1 for stream in videos):
            raise TranscodeError("it is a picture in tiles, which cannot be joined here")
        decodable = [stream for stream in videos if stream.codec_context]
        if not decodable:
            raise TranscodeError("it has no video that FFmpeg can decode")
        # An animated AVIF begins with a track of one still picture, and an MP4 may begin with an empty one.
        # Such a track has no format, and PyAV 17 crashes when it is asked for the `pix_fmt` of that.
        moving = (stream for stream in decodable if stream.frames != 1 and stream.codec_context.format)
        return next(moving, decodable[0])

    def _stated_rate(self) -> Fraction:
        """Zero where it is not known."""
        if self.is_untimed:
            codec = self.video.codec_context
            # MPEG-4 states only the rate of its clock.
            stated = self.video.guessed_rate if codec.name == "mpeg4" else codec.framerate
            return fraction(stated) or _USUAL_RATE
        # The guess may count fields, and the average may count an AVI's empty frames.
        rates = [fraction(rate) for rate in (self.video.guessed_rate, self.video.average_rate) if rate]
        rate = min(rates, default=Fraction(0))
        return rate.limit_denominator(1 << 16) if rate < _HIGHEST_RATE else Fraction(0)

    def _stated_seconds(self) -> float:
        if self.video.duration and self.video.time_base:
            return float(self.video.duration * self.video.time_base)
        return (self.container.duration or 0) / av.time_base

    def _demux(self) -> Iterator["av.Packet[Stream]"]:
        format = self.container.format
        may_jump = _has_flag(self.container, av.format.Flags.ts_discont) or format.name == "flv"
        splicer = Splicer() if may_jump else None
        packets = self.container.demux()
        while True:
            failure = None
            with av.logging.Capture() as errors:
                try:
                    packet = next(packets)
                except (av.FFmpegError, OSError) as error:
                    failure = error
            self._count_failures(self.container, errors)
            self._demuxer_failed |= bool(failure)
            # At the end, PyAV makes up an empty packet for each track.
            if failure or (not packet.size and packet.dts is None and packet.pts is None):
                self._read_to_end = not self._give_up.is_set()
                if failure and not self._ends_anywhere(failure):
                    self._read_to_end = isinstance(failure, av.FFmpegError)
                    raise TranscodeError(f"cannot read all of it: {failure.strerror}")
                return
            self._length.add(packet)
            if splicer:
                splicer.correct(packet)
            if packet.size:
                yield packet

    def _ends_anywhere(self, failure: Exception) -> bool:
        """Y4M states no length, so half a frame at its end is no fault."""
        is_y4m = self.container.format.name == "yuv4mpegpipe" and isinstance(failure, av.FFmpegError)
        return is_y4m and not self._bytes.read(1)

    def _read_images(self) -> Iterator["av.Packet[Stream]"]:
        for path in self._images:
            if self._give_up.is_set():
                return
            try:
                with _open_file(path) as file:
                    data = file.read()
            except (OSError, TranscodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                raise TranscodeError(f"cannot read {path.name}: {cause}") from None
            if not data:
                raise TranscodeError(f"{path.name} is empty")
            packet = av.Packet(len(data))  # With the padding that decoders need.
            packet.update(data)
            packet.stream = self.video
            packet.is_keyframe = True  # Or a PNG is read as a difference from the one before.
            yield packet
