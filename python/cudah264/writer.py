"""A movie that is written a piece at a time."""

import contextlib
import itertools
import threading
import warnings
from typing import Any

from .errors import StateError
from .frames import FrameReader
from .options import OptionValue
from .targets import Destination
from .times import Rate, frame_rate


class Writer:
    """Writes an MP4 to a path or a file object. The arguments are those of `encode`.

    The file appears when the writer is closed or, if `fragmented`, grows by a fragment each second of video.
    """

    def __init__(
        self,
        destination: Destination,
        fps: Rate = 24,
        *,
        layout: str = "THWC",
        value_range: tuple[float, float] | None = None,
        audio: Any = None,
        sample_rate: int | None = None,
        fragmented: bool = False,
        **options: OptionValue,
    ) -> None:
        from .movie import Movie  # It imports PyAV.

        self._open = False
        if destination is None:
            raise TypeError("destination must be a path or a binary file object, such as io.BytesIO()")
        self._turn = threading.RLock()
        self._reader = FrameReader(layout, value_range)
        self._movie = Movie(destination, frame_rate(fps), self._reader, sample_rate, fragmented, options)
        self._failure: BaseException | None = None
        try:
            if audio is not None:
                self._movie.add_audio(self._movie.read_audio(audio))
        except BaseException:
            self._movie.release()
            raise
        self._open = True

    def write(self, frames: Any = (), *, audio: Any = None) -> None:
        """Appends one frame or many, and any samples. They may be overwritten on return.

        An array of the wrong shape or type is refused, and the writer goes on. Any other failure ends it.
        """
        with self._turn:
            if not self._open:
                raise StateError("the writer is closed") from self._failure
            samples = None if audio is None else self._movie.read_audio(audio)
            batches = self._reader.read(frames)
            first = list(itertools.islice(batches, 1))
            for batch in first:
                self._movie.check(batch)
            try:
                if samples is not None:
                    self._movie.add_audio(samples)
                self._movie.add_frames(itertools.chain(first, batches), may_change=True)
            except BaseException as failure:
                self._end_early(failure)
                raise

    def close(self) -> None:
        """Finishes the file."""
        with self._turn:
            if failure := self._failure:
                self._failure = None
                raise StateError(f"the movie is unfinished, because writing failed: {failure!r}") from failure
            if self._open:
                self._open = False
                try:
                    self._movie.finish()
                finally:
                    self._movie.release()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, _type: object, failure: BaseException | None, _traceback: object) -> None:
        with self._turn:
            if failure is None:
                self.close()
            elif self._open and self._movie.worth_finishing():
                with contextlib.suppress(Exception):  # The caller's own exception says more.
                    self.close()
            elif self._open:
                self._end_early(failure)

    def __del__(self) -> None:
        if getattr(self, "_open", False):
            warnings.warn("a cudah264.Writer was never closed, so its file is unfinished", RuntimeWarning, 2)

    def _end_early(self, failure: BaseException) -> None:
        self._open, self._failure = False, failure
        self._movie.release()
