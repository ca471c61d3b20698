"""Whole clips in one call."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, overload

from . import arrays
from .errors import InputError
from .frames import Batch, FrameReader
from .options import OptionValue
from .targets import Destination, MemoryTarget
from .times import Rate, frame_rate

if TYPE_CHECKING:
    from .movie import Movie


@overload
def encode(
    frames: Any,
    destination: None = None,
    fps: Rate = 24,
    *,
    layout: str = "THWC",
    value_range: tuple[float, float] | None = None,
    audio: Any = None,
    sample_rate: int | None = None,
    fragmented: bool = False,
    **options: OptionValue,
) -> bytes: ...


@overload
def encode(
    frames: Any,
    destination: Destination,
    fps: Rate = 24,
    *,
    layout: str = "THWC",
    value_range: tuple[float, float] | None = None,
    audio: Any = None,
    sample_rate: int | None = None,
    fragmented: bool = False,
    **options: OptionValue,
) -> None: ...


def encode(
    frames: Any,
    destination: Destination | None = None,
    fps: Rate = 24,
    *,
    layout: str = "THWC",
    value_range: tuple[float, float] | None = None,
    audio: Any = None,
    sample_rate: int | None = None,
    fragmented: bool = False,
    **options: OptionValue,
) -> bytes | None:
    """Encodes RGB frames as an MP4, and returns its bytes or writes it to a path or a file object.

    frames: an array on the host or a GPU, or an iterable of arrays that each hold one frame or many.
    layout: the order of the axes, such as "THWC", "TCHW", "CTHW" or, for grey, "THW".
    value_range: the values of black and white in floats; (0, 1) unless given.
    audio: samples at `sample_rate`, as floats or int16, with or without an axis of channels.
    fragmented: makes a file that can be played while it is written, in place of one index at its start.
    options: the encoder's, such as quantizer=18, bitrate=4000 or speed_preset="fast".
    """
    from .movie import Movie  # It imports PyAV.

    reader = FrameReader(layout, value_range)
    movie = Movie(destination, frame_rate(fps), reader, sample_rate, fragmented, options)
    return _Clip(movie, reader, frames, audio).encode(contextlib.nullcontext())


def encode_many(
    clips: Iterable[Any],
    fps: Rate = 24,
    *,
    layout: str = "THWC",
    value_range: tuple[float, float] | None = None,
    audio: Iterable[Any] | None = None,
    sample_rate: int | None = None,
    fragmented: bool = False,
    workers: int = 8,
    **options: OptionValue,
) -> list[bytes]:
    """Encodes up to `workers` clips side by side, and returns for each the bytes that `encode` gives.

    `clips` may be an array with an axis of clips in front. `audio` has an entry, or None, for each clip.
    """
    from .movie import Movie  # It imports PyAV.

    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    rate, reader = frame_rate(fps), FrameReader(layout, value_range)
    if arrays.is_array(clips) and len(getattr(clips, "shape", ())) <= len(layout):
        raise InputError(
            "clips must be a list of clips, or an array with an axis of clips; for one, call encode"
        )
    results: list[Future[bytes | None]] = []
    running: dict[Future[bytes | None], Movie] = {}
    # PyAV lets go of the GIL for each packet, so threads that mux at once wake each other as often.
    muxing = threading.Lock()
    with ThreadPoolExecutor(workers, "cudah264") as threads:
        try:
            for number, (frames, sound) in enumerate(_with_audio(clips, audio)):
                _wait_until_fewer(running, workers)
                movie = Movie(None, rate, reader, sample_rate, fragmented, options)
                with _naming_clip(number):
                    clip = _Clip(movie, reader, frames, sound)
                # Ctrl-C may come in the middle of submit, so the clip is listed first.
                results.append(Future())
                running[results[-1]] = movie
                threads.submit(
                    _fulfil, results[-1], _naming_clip(number)(functools.partial(clip.encode, muxing))
                )
            _wait_until_fewer(running, 1)
        finally:
            # An encoder that is not yet open cannot be cancelled, so ask until all have ended.
            while unfinished := [result for result in running if not (result.cancel() or result.done())]:
                for result in unfinished:
                    running[result].cancel()
                wait(unfinished, timeout=0.01)
    return [result.result() or b"" for result in results]


def _fulfil(result: Future[bytes | None], work: Callable[[], bytes | None]) -> None:
    if not result.set_running_or_notify_cancel():
        return
    try:
        result.set_result(work())
    except BaseException as error:
        result.set_exception(error)


class _Clip:
    """Looks at the arrays on the caller's thread, whose current CUDA stream is the one that writes them."""

    def __init__(self, movie: "Movie", reader: FrameReader, frames: Any, audio: Any) -> None:
        self._movie = movie
        # A generator may fill the same array again for its next frame.
        self._lazy = not (arrays.is_array(frames) or isinstance(frames, Sequence))
        try:
            if audio is not None:
                movie.add_audio(movie.read_audio(audio))
            self._batches: Iterable[Batch] = reader.read(frames) if self._lazy else list(reader.read(frames))
        except BaseException:
            movie.release()
            raise

    def encode(self, turn_to_mux: contextlib.AbstractContextManager[object]) -> bytes | None:
        try:
            self._movie.add_frames(self._batches, may_change=self._lazy)
            self._movie.finish(turn_to_mux)
        finally:
            self._movie.release()
        target = self._movie.target
        return target.data if isinstance(target, MemoryTarget) else None


def _with_audio(clips: Iterable[Any], audio: Iterable[Any] | None) -> Iterator[tuple[Any, Any]]:
    if audio is None:
        yield from zip(clips, itertools.repeat(None))
        return
    missing = object()
    for frames, sound in itertools.zip_longest(clips, audio, fillvalue=missing):
        if frames is missing or sound is missing:
            raise InputError("audio must have one entry, or None, for each of the clips")
        yield frames, sound


def _wait_until_fewer(running: dict[Future[bytes | None], "Movie"], limit: int) -> None:
    """Raises the failure of any clip that ends."""
    while len(running) >= limit:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            del running[future]
            future.result()


@contextlib.contextmanager
def _naming_clip(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"clip {number}: {error}") from None
