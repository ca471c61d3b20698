"""Encodes one file. Several threads may call `transcode` at once.

Three threads share a file: one reads and decodes, one encodes and muxes, and the caller's watches them.
"""

import errno
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av

from ..containers import CONTAINERS, Container, container_for
from ..errors import CancelledError, Error, OptionError
from ..options import option_table
from ..session import FieldOrder, Format, NoticeKind, PixelFormat, Session, StreamInfo
from ..times import to_nanoseconds, to_ticks
from . import nvdec, reading
from .destination import Destination, FileDestination, PipeDestination
from .device import chosen_gpu
from .errors import SetupError, TranscodeError
from .images import find_images, has_coloured_png
from .input_bytes import POLL_SECONDS
from .muxing import DiskFull, Muxer
from .pictures import HDR_TRANSFERS, Needs, assumed_matrix
from .properties import Settings, check_properties
from .source import CUT_OFF, Input, Source
from .video import Frame, Video

__all__ = ["Progress", "Result", "SetupError", "TranscodeError", "transcode"]

_DISK_FULL = "the disk is full"


@dataclass(frozen=True)
class Progress:
    frames: int
    fraction: float | None  # None where the input's length is unknown.
    seconds: float


@dataclass(frozen=True)
class Result:
    frames: int
    bytes: int
    seconds: float  # That the work took.
    backend: str  # "cuda" or "cpu".
    device: str
    decoder: str  # The video's codec, such as "hevc" or "hevc on NVDEC".
    notes: tuple[str, ...]  # What of the input is changed, or is not in the output.
    frames_on_gpu: int = 0  # Those that never left it between the decoder and the encoder.


def _sentence(error: BaseException) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _needs_of(settings: Settings) -> Needs:
    options = settings.options | {"output-width": "0", "output-height": "0"}
    with suppress(OptionError):  # It comes again when the encoder is opened.
        most = Session(options).describe(Format(PixelFormat.RGB, 16, 16))
        return Needs(full_chroma=most.chroma_format_idc == 3, lossless=most.lossless)
    return Needs()


class _Job:
    def __init__(
        self,
        source: Input,
        destination: Destination,
        kind: Container,
        settings: Settings,
        fps: Fraction | None,
        use_nvdec: bool,
    ) -> None:
        self.session = Session(settings.options | {"stream-format": kind.stream_format})
        self.stop = threading.Event()
        self.notes: list[str] = []
        self._started = time.monotonic()
        self._destination = destination
        self._kind = kind
        self._muxer: Muxer | None = None
        self._early_packets: list[av.Packet[Any]] = []
        self._frames_sent = 0
        self._format: Format | None = None  # The one that the encoder is open for.
        self._stream: StreamInfo  # As it began.
        self._has_noted_fields = False
        self._earliest_time = 0
        self._fraction_sent: float | None = None
        try:
            gpu = chosen_gpu(settings.options) if use_nvdec else None
        except Error as error:
            raise TranscodeError(_sentence(error)) from error

        needs = _needs_of(settings)
        # Each filter leaves alone the input that does not need it. A lossless copy takes neither.
        if not needs.lossless:
            self.session.set_options(
                dict.fromkeys({"deinterlace", "tone-map"} - settings.options.keys(), True)
            )

        def open_input(give_up: threading.Event) -> tuple[Source, Video]:
            opened = Source(source, fps, give_up)
            rgb = needs.lossless and isinstance(source, list) and has_coloured_png(source)
            return opened, Video(
                opened,
                gpu,
                settings.keeps_captions,
                needs._replace(rgb=rgb),
                self.session.describe,
                self.notes,
            )

        self._reader = reading.Reader(open_input)

    def progress(self) -> Progress:
        frames, sent = self.session.statistics().frames, self._fraction_sent
        fraction = None if sent is None else min(sent, 1) * frames / max(self._frames_sent, frames, 1)
        return Progress(frames, fraction, time.monotonic() - self._started)

    def run(self) -> Result:
        """Raises TranscodeError, whose `kept` says whether the output plays."""
        try:
            try:
                failure = self._encode()
                if self._muxer:
                    self._muxer.close()
            except (av.FFmpegError, OSError) as error:
                no_space = error.errno == errno.ENOSPC
                cause = _DISK_FULL if no_space else f"cannot write the output: {_sentence(error)}"
                raise TranscodeError(cause) from error
            plays = bool(self._muxer and self._muxer.frames)
            cause = str(failure) if failure else self._fault_of_input(plays)
            if self._muxer and plays:
                self._muxer.note_missing_tags()
            if cause:
                reason = failure.__cause__ if failure else None
                raise TranscodeError(cause, plays, notes=self._counted_notes() if plays else ()) from reason
            return self._result()
        finally:
            self.session.close()
            if self._muxer:
                with suppress(av.FFmpegError, OSError):
                    self._muxer.close()
            self._reader.close()

    def _encode(self) -> TranscodeError | None:
        """Returns the cause of an early end that is not the input's."""
        failure = None
        try:
            try:
                for step in self._reader.steps(self.stop):
                    self._take(step)
                if self._muxer and not self.stop.is_set():
                    self._muxer.write_video(self.session.finish())
                    self._muxer.write_the_rest()
                    return None
            except CancelledError:
                pass
            except Error as error:
                failure = TranscodeError(_sentence(error))
                failure.__cause__ = error
            if self._muxer:
                self._muxer.write_video(self.session.take_packets())
        except DiskFull:
            return TranscodeError(_DISK_FULL)
        return failure or (TranscodeError("interrupted") if self.stop.is_set() else None)

    def _take(self, step: reading.Step) -> None:
        self._early_packets += step.packets
        if step.frame and not self._muxer:
            self._muxer = self._begin(step.frame)
        if not self._muxer:
            return
        for packet in self._early_packets:
            self._muxer.add(packet)
        self._early_packets.clear()
        if frame := step.frame:
            if frame.format != self._format:
                self._muxer.write_video(self.session.drain())
                self._go_on_with(frame.format)
            # Frames that share a time would share a tick, and a player would show only one of them.
            time = max(frame.time - self._muxer.origin, self._earliest_time)
            tick = self._muxer.time_base
            self._earliest_time = to_nanoseconds(to_ticks(time, tick) + 1, tick)
            stated = self._reader.source.seconds
            self._frames_sent += 1
            self._fraction_sent = (time + frame.duration) / 1e9 / stated if stated else step.fraction_read
            self._note_fields(frame)
            packets = self.session.send(frame.picture, pts=time, duration=frame.duration, sei=frame.sei)
            self._muxer.write_video(packets)

    def _begin(self, first: Frame) -> Muxer:
        self._stream = self._open(first.format)
        return Muxer(self._reader.source, first.time, self._stream, self._kind, self._destination, self.notes)

    def _go_on_with(self, format: Format) -> None:
        """Players take the matrix and the range from the track's header, so every part gets the first's."""
        colour = self._stream.colour
        matrix = assumed_matrix(colour.matrix, self._stream.height)
        if matrix and matrix in option_table()["colour-matrix"].choices.values():
            self.session.set_options({"colour-matrix": matrix})
        self.session.set_options({"colour-range": int(colour.range)})
        self._open(format)

    def _open(self, format: Format) -> StreamInfo:
        info = self.session.open(format)
        self._format = format
        if (transfer := format.colour.transfer) in HDR_TRANSFERS and info.colour.transfer != transfer:
            name = HDR_TRANSFERS[transfer]
            self._note(f"its HDR ({name}) is tone-mapped to BT.709; --set tone-map=false keeps it")
        for kind, text in self.session.notices():
            if kind == NoticeKind.WARNING:
                self._note(text.rstrip("."))
        return info

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _note_fields(self, frame: Frame) -> None:
        if self._has_noted_fields or not frame.was_interlaced:
            return
        self._has_noted_fields = True
        if self.session.get_option("deinterlace") != "1":
            return
        if frame.picture.field_order == FieldOrder.PROGRESSIVE:
            self.notes.append("it stays interlaced, since it is rotated")
        else:
            self.notes.append("it is deinterlaced; --set deinterlace=false keeps its fields")

    def _fault_of_input(self, plays: bool) -> str:
        reader = self._reader
        if reader.has_stalled:
            return "its decoder stopped before the end, since the input gave nothing for a minute"
        if hasattr(reader, "source") and reader.source.is_cut_off:
            return CUT_OFF + ("" if plays else ", and what is left does not play")
        if isinstance(reader.error, TranscodeError):
            return str(reader.error)
        if isinstance(reader.error, av.FFmpegError | OSError):
            return f"its video cannot be decoded or converted: {_sentence(reader.error)}"
        if reader.error:
            raise reader.error
        if not plays and reader.source.is_animated_webp:
            return "it is an animated WebP, which this FFmpeg does not decode"
        if not plays:
            return "no frame of it decodes"
        if reader.video.decoder.has_failed:
            return "the rest of its video does not decode"
        if lost := reader.source.images_lost(self._frames_sent):
            return f"{lost} of its images {'does' if lost == 1 else 'do'} not decode"
        if damaged := reader.video.decoder.damaged_packets:
            self.notes.append(
                f"of its video, {damaged} damaged packet{' is' if damaged == 1 else 's are'} left out"
            )
        if reader.source.ends_in_other_tracks:
            self.notes.append("its last part has none of the tracks that it began with, and is left out")
        return ""

    def _counted_notes(self) -> tuple[str, ...]:
        return tuple(note if n == 1 else f"{note} ({n} times)" for note, n in Counter(self.notes).items())

    def _result(self) -> Result:
        statistics, gpu = self.session.statistics(), self.session.gpu
        return Result(
            statistics.frames,
            self._destination.size,
            time.monotonic() - self._started,
            "cpu" if gpu is None else "cuda",
            "CPU" if gpu is None else nvdec.gpu_name(gpu),
            self._reader.video.decoder.name,
            self._counted_notes(),
            statistics.frames_from_gpu,
        )


def _refuse_to_replace_input(source: Input, output: Path) -> None:
    with suppress(OSError):  # What cannot be found is not replaced, or is named later.
        if isinstance(source, Path | list):
            inputs = [path.stat() for path in (source if isinstance(source, list) else [source])]
        else:
            inputs = [os.fstat(source.fileno())]
        replaced = output.stat()
        if any(os.path.samestat(replaced, status) for status in inputs):
            raise TranscodeError(f"{output} is the input, which is never overwritten")


def _watch(job: _Job, on_progress: Callable[[Progress], None] | None, stop: threading.Event) -> Result:
    with ThreadPoolExecutor(1, "cudah264-encoder") as thread:
        running = thread.submit(job.run)
        try:
            while not wait([running], POLL_SECONDS).done and not stop.is_set():
                if on_progress:
                    on_progress(job.progress())
        finally:
            while not running.done():
                job.stop.set()
                job.session.cancel()  # It has no effect until the encoder is open.
                wait([running], POLL_SECONDS)
        return running.result()


def transcode(
    source: str | os.PathLike[str] | BinaryIO,
    output: str | os.PathLike[str] | BinaryIO,
    properties: Mapping[str, str] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
    *,
    overwrite: bool = False,
    container: str | None = None,
    fps: Fraction | None = None,
    use_nvdec: bool = True,
) -> Result:
    """Encodes the first video track of `source`, and keeps its audio, subtitles, chapters and tags.

    Either end may be an open pipe. `properties` are the encoder's, written as for gst-launch-1.0.
    `on_progress` is called from this thread, and setting `stop` ends the work early. `container` is one of
    CONTAINERS, or else follows the output's suffix. Raises TranscodeError, or SetupError.
    """
    settings = check_properties(properties or {})
    source = Path(source) if isinstance(source, str | os.PathLike) else source
    found: Input = (find_images(source) or source) if isinstance(source, Path) else source
    destination: Destination
    if isinstance(output, str | os.PathLike):
        if overwrite:
            _refuse_to_replace_input(found, Path(output))
        destination, container = FileDestination(Path(output), overwrite), container or container_for(output)
    else:
        destination = PipeDestination(output)
    try:
        try:
            if os.path.lexists(reconstruction := settings.options.get("recon-location", "")):
                raise TranscodeError(f"{reconstruction} exists already")
            job = _Job(found, destination, CONTAINERS[container or "mp4"], settings, fps, use_nvdec)
            result = _watch(job, on_progress, stop or threading.Event())
        except TranscodeError as error:
            if error.kept:
                destination.keep(is_whole=False)
                error.path = destination.path
            raise
        destination.keep(is_whole=True)
    except BaseException as error:
        if not (isinstance(error, TranscodeError) and error.kept):
            destination.discard()
        if isinstance(error, OSError):
            raise TranscodeError(f"cannot write the output: {_sentence(error)}") from error
        raise
    return result
