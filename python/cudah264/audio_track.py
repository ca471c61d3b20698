"""A caller's samples as an AAC stream in a PyAV container."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from typing import Any, cast

import av
import numpy as np
import numpy.typing as npt

from . import arrays
from .errors import InputError

Samples = npt.NDArray[np.float32]  # Channels by samples.

_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 8: "7.1"}
_USUAL_RATE = 48000
# FFmpeg's fast coder takes under a third of the time of its default, and needs about this to sound as good.
_BITS_A_SECOND_A_CHANNEL = 96_000
# Unnormalised sound passes 1 a little. What passes this is on another scale, such as that of 16-bit integers.
_LOUDEST = 8


def read_samples(audio: Any, channels: int | None = None) -> Samples:
    """Copies samples of any usual shape. `channels` is the number that earlier ones had."""
    given = arrays.to_numpy(audio)
    samples = given[np.newaxis] if given.ndim == 1 else given
    if samples.ndim == 2 and len(samples) != channels:
        rows, columns = samples.shape
        if columns == channels or 0 < columns < rows or rows == 0:
            samples = samples.T
    if samples.ndim != 2 or len(samples) not in _LAYOUTS:
        raise InputError(
            "audio must have the shape (samples,), (channels, samples) or (samples, channels), "
            f"with 1 to 6 or 8 channels, not {given.shape}"
        )
    if channels not in (None, len(samples)):
        raise InputError(f"audio has {len(samples)} channels, but had {channels} before")
    if given.dtype.name not in ("int16", "float16", "bfloat16", "float32", "float64"):
        raise InputError(f"audio must be floats from -1 to 1, or int16, not {given.dtype.name}")
    floats = np.array(samples, np.float32, order="C")
    if given.dtype.name == "int16":
        floats /= 32768
    peak = float(np.abs(floats).max(initial=0))
    if not peak <= _LOUDEST:
        raise InputError(f"audio must be floats from -1 to 1, but reaches {peak:g}")
    return floats


class AudioTrack:
    """Encodes on a thread of its own, beside the video. The container hides AAC's delay with an edit list."""

    def __init__(self, container: av.container.OutputContainer, sample_rate: int, channels: int) -> None:
        self._layout = _LAYOUTS[channels]
        self._container = container
        self._sample_rate = sample_rate
        self._samples_sent = 0
        supported = av.Codec("aac", "w").audio_rates or ()
        self._coded_rate = sample_rate if sample_rate in supported else _USUAL_RATE
        self._stream = container.add_stream(
            "aac", self._coded_rate, {"aac_coder": "fast"}, layout=self._layout
        )
        # AAC has room for 6 bits a sample, and gains little from over 3.
        self._stream.codec_context.bit_rate = channels * min(_BITS_A_SECOND_A_CHANNEL, 3 * self._coded_rate)
        self._stream.codec_context.time_base = Fraction(1, self._coded_rate)
        self._stream.codec_context.open()
        self._thread = ThreadPoolExecutor(1, "cudah264-aac")
        self._coding: deque[Future[list[Any]]] = deque()
        self._packets: deque[Any] = deque()

    def write(self, samples: Samples) -> None:
        """Starts to encode them. A second at a time, so that `close` need not wait for long."""
        for start in range(0, samples.shape[1], self._sample_rate):
            part = np.ascontiguousarray(samples[:, start : start + self._sample_rate])
            frame = av.AudioFrame.from_ndarray(cast(Any, part), "fltp", self._layout)
            frame.sample_rate, frame.time_base = self._sample_rate, Fraction(1, self._sample_rate)
            frame.pts = self._samples_sent
            self._samples_sent += frame.samples
            self._coding.append(self._thread.submit(self._stream.encode, frame))

    def finish(self) -> None:
        self._coding.append(self._thread.submit(self._stream.encode, None))

    def mux_until(self, seconds: float) -> None:
        """Muxes what has been written up to that time, and waits for it if need be."""
        while self._packets or self._coding:
            if not self._packets:
                self._packets += self._coding.popleft().result()
            elif self._packets[0].dts <= seconds * self._coded_rate:
                self._container.mux_one(self._packets.popleft())
            else:
                return

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
