"""Reads and decodes the input on a thread of its own, a few frames ahead of the encoder."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

import av

from .input_bytes import POLL_SECONDS
from .source import Source
from .video import Frame, Video

# How long the input may give nothing before it is given up.
PATIENCE_SECONDS = 60.0

_FRAMES_AHEAD = 8
_MOST_PACKETS_IN_A_STEP = 64
_SECONDS_TO_LET_GO = 2


class Step(NamedTuple):
    packets: "list[av.Packet[Any]]"  # Of the other tracks, since the step before.
    frame: Frame | None
    fraction_read: float | None


class Reader:
    source: Source  # These two are there once a step has come.
    video: Video

    def __init__(self, open_input: Callable[[threading.Event], tuple[Source, Video]]) -> None:
        """`open_input` runs on the thread, since a pipe can make it wait. Its event ends the input."""
        self.error: Exception | None = None  # What ended the input early.
        self.has_stalled = False
        self._open_input = open_input
        self._give_up = threading.Event()
        self._closed = threading.Event()
        self._steps: queue.Queue[Step | None] = queue.Queue(_FRAMES_AHEAD)
        self._packets_read = 0
        self._thread = threading.Thread(target=self._run, name="cudah264-reader", daemon=True)
        self._thread.start()

    def steps(self, stop: threading.Event) -> Iterator[Step]:
        """Ends with the input, or at once when `stop` is set."""
        idle_polls = 0  # Not by the clock, which runs on while the process is suspended.
        while not stop.is_set():
            packets_read = self._packets_read
            try:
                step = self._steps.get(timeout=POLL_SECONDS)
            except queue.Empty:
                idle_polls = idle_polls + 1 if packets_read == self._packets_read else 0
                if self.has_stalled and idle_polls * POLL_SECONDS > _SECONDS_TO_LET_GO:
                    return
                if not self.has_stalled and idle_polls * POLL_SECONDS > PATIENCE_SECONDS:
                    self.has_stalled, idle_polls = True, 0
                    self._give_up.set()  # A thread that waits for a pipe now drains its decoder.
                continue
            if step is None:
                return
            idle_polls = 0
            yield step

    def close(self) -> None:
        self._give_up.set()
        self._closed.set()
        self._thread.join(_SECONDS_TO_LET_GO)
        # A thread that is stuck in a read still needs what it reads from.
        if not self._thread.is_alive() and hasattr(self, "source"):
            self.source.close()

    def _put(self, step: Step | None) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                return self._steps.put(step, timeout=POLL_SECONDS)
        return None

    def _run(self) -> None:
        try:
            self.source, self.video = self._open_input(self._give_up)
            with closing(self.video.decoder):
                self._read()
        except Exception as error:
            self.error = self.error or error
        self._put(None)

    def _read(self) -> None:
        others: list[av.Packet[Any]] = []
        for packet in self._packets():
            self._packets_read += 1
            if self._closed.is_set():
                return
            if packet is None or packet.stream is self.source.video:
                for frame in self.video.decode(packet):
                    self._put(Step(others, frame, self.source.fraction_read))
                    others = []
            else:
                others.append(packet)
            if packet is None or len(others) >= _MOST_PACKETS_IN_A_STEP:
                self._put(Step(others, None, self.source.fraction_read))
                others = []

    def _packets(self) -> Iterator["av.Packet[Any] | None"]:
        """Ends with None, also after a failure, so that the decoder gives the frames that it holds."""
        try:
            yield from self.source.packets()
        except Exception as error:
            self.error = error
        yield None
