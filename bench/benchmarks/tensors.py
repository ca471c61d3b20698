"""The Python package beside what a generation server does without it.

PyAV, PyTorch and the package are imported where they are used, because no other measurement needs them.
"""

import io
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Failure
from .clips import Clip
from .config import Config
from .harness import Harness

FPS = 24
SAMPLE_RATE = 48000
BT709 = 1  # FFmpeg's number for the matrix.


@dataclass(frozen=True)
class Sample:
    """One generated clip."""

    rgb: NDArray[np.uint8]  # Time, height, width, channel.
    tensor: Any  # The same as a video model leaves it: float16 from -1 to 1, with the channel first.
    sound: NDArray[np.float32] | None


@dataclass(frozen=True)
class Timing:
    mp4: bytes
    ms: float
    cpu_ms: float


def require_packages(backend: str) -> None:
    for module in ["av", "cudah264"] + ["torch"] * (backend == "cuda"):
        try:
            import_module(module)
        except ImportError as error:
            raise Failure(f"this needs the Python package {module}: {error}") from None


def tensors(bench: Harness) -> None:
    """Milliseconds from a float16 CUDA tensor to MP4 bytes, beside PyAV with libx264, at no less PSNR."""
    require_packages(bench.backend)
    for clip in bench.clips(lambda clip: clip.height == 720):
        for shape in bench.arguments.shapes:
            sample = make_sample(clip, shape, bench.backend)
            for config in bench.configs:
                with bench.attempt(f"{clip.name} {shape} {config.name}"):
                    row = compare(sample, config, bench.arguments.point, bench.arguments.repeats)
                    bench.report.add(
                        "tensors", {"clip": clip.name, "shape": shape, "config": config.name} | row
                    )


def compare(sample: Sample, config: Config, point: int, repeats: int) -> dict[str, Any]:
    first = timed(partial(encode_with_cudah264, sample, config, point))
    peer = best_of(repeats, partial(encode_with_libx264, sample, config, point))
    peer_psnr = psnr(peer.mp4, sample)
    for quantizer in range(point, -1, -1):
        ours = best_of(repeats, partial(encode_with_cudah264, sample, config, quantizer))
        if (our_psnr := psnr(ours.mp4, sample)) >= peer_psnr:
            return {
                "quantizer": quantizer,
                "first_ms": first.ms,
                "ms": ours.ms,
                "x264_ms": peer.ms,
                "ratio": peer.ms / ours.ms,
                "cpu_ms": ours.cpu_ms,
                "x264_cpu_ms": peer.cpu_ms,
                "psnr": our_psnr,
                "x264_psnr": peer_psnr,
                "bytes": len(ours.mp4),
                "x264_bytes": len(peer.mp4),
            }
    raise Failure(f"no quantizer reaches libx264's {peer_psnr:.2f} dB")


def make_sample(clip: Clip, shape: str, backend: str) -> Sample:
    import av

    parts = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)x([1-9]\d*)(\+aac)?", shape)
    if not parts or int(parts[2]) % 2 or int(parts[3]) % 2:
        raise Failure(f"{shape} is not a shape with even sides, such as 81x1280x720 or 124x1344x768+aac")
    count, width, height = map(int, parts.groups()[:3])
    pictures = (
        av.VideoFrame.from_ndarray(clip.frame(i).reshape(-1, clip.width), "yuv420p") for i in range(count)
    )
    rgb: Any = np.stack(
        [picture.to_ndarray(width=width, height=height, format="rgb24") for picture in pictures]
    )
    levels = (np.arange(256) / 127.5 - 1).astype(np.float16)
    tensor = levels[np.ascontiguousarray(rgb.transpose(3, 0, 1, 2))]
    if backend == "cuda":
        torch = import_module("torch")
        tensor = torch.from_numpy(tensor).cuda()
        torch.cuda.synchronize()
    seconds = np.arange(count * SAMPLE_RATE // FPS) / SAMPLE_RATE
    tones = 0.3 * np.sin(2 * np.pi * np.outer([440, 660], seconds))
    sound = (tones + np.random.default_rng(0).normal(0, 0.05, tones.shape)).astype(np.float32)
    return Sample(rgb, tensor, sound if parts[4] else None)


def encode_with_cudah264(sample: Sample, config: Config, quantizer: int) -> bytes:
    import cudah264

    options: dict[str, Any] = {k: v for k, v in config.settings.items() if k.islower() and k != "against"}
    options |= {"quantizer": quantizer, "audio": sample.sound, "sample_rate": SAMPLE_RATE}
    try:
        return cudah264.encode(sample.tensor, None, FPS, layout="CTHW", value_range=(-1, 1), **options)
    except cudah264.Error as error:
        raise Failure(error) from None


def encode_with_libx264(sample: Sample, config: Config, crf: int) -> bytes:
    """At its best: bytes are made on the GPU, x264 has frame threads, and AAC has our settings."""
    import av

    scaled = (sample.tensor + 1) * 127.5 + 0.5
    if isinstance(scaled, np.ndarray):
        frames = scaled.astype(np.uint8).transpose(1, 2, 3, 0).copy()
    else:
        frames = scaled.byte().permute(1, 2, 3, 0).contiguous().cpu().numpy()
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        video = container.add_stream("libx264", FPS, {"preset": config.peer_preset, "crf": str(crf)})
        video.codec_context.height, video.codec_context.width = frames.shape[1:3]
        video.codec_context.thread_type = "FRAME"
        if sample.sound is not None:
            audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, bit_rate=192_000)
            samples = av.AudioFrame.from_ndarray(sample.sound, "fltp", "stereo")
            samples.sample_rate = SAMPLE_RATE
            container.mux(audio.encode(samples) + audio.encode(None))
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_numpy_buffer(frame, "rgb24")))
        container.mux(video.encode(None))
    return file.getvalue()


def timed(encode: Callable[[], bytes]) -> Timing:
    start, cpu_start = time.perf_counter(), time.process_time()
    mp4 = encode()
    return Timing(mp4, 1000 * (time.perf_counter() - start), 1000 * (time.process_time() - cpu_start))


def best_of(repeats: int, encode: Callable[[], bytes]) -> Timing:
    return min((timed(encode) for _ in range(repeats)), key=lambda timing: timing.ms)


def psnr(mp4: bytes, sample: Sample) -> float:
    """(6 Y + U + V) / 8. This also requires that every frame, and all of the sound, is there."""
    import av

    with av.open(io.BytesIO(mp4), "r") as container:
        decoded: list[Any] = list(container.decode(*container.streams))
    frames = [frame for frame in decoded if isinstance(frame, av.VideoFrame)]
    heard = sum(frame.samples for frame in decoded if isinstance(frame, av.AudioFrame))
    if len(frames) != len(sample.rgb) or (sample.sound is not None and heard < sample.sound.shape[1]):
        raise Failure(f"the MP4 has only {len(frames)} frames and {heard} samples")
    with ThreadPoolExecutor() as threads:
        errors = np.mean(list(threads.map(squared_errors, frames, sample.rgb)), axis=0)
    return float(np.dot([6, 1, 1], 10 * np.log10(255**2 / np.maximum(errors, 1e-9))) / 8)


def squared_errors(frame: Any, rgb: NDArray[np.uint8]) -> list[float]:
    """By plane, against the source in the frame's own matrix. PyAV converts with BT.601, and names none."""
    red, blue = (0.2126, 0.0722) if frame.colorspace == BT709 else (0.299, 0.114)
    source = rgb.astype(np.float32) / 255
    luma = source @ np.array([red, 1 - red - blue, blue], np.float32)
    planes: list[Any] = [16 + 219 * luma]
    for channel, weight in ((2, blue), (0, red)):
        difference = 128 + 112 * (source[..., channel] - luma) / (1 - weight)
        planes.append(sum(difference[y::2, x::2] for y in (0, 1) for x in (0, 1)) / 4)
    decoded = np.split(frame.to_ndarray().ravel(), [luma.size, luma.size * 5 // 4])
    return [float(np.square(got - plane.ravel()).mean()) for got, plane in zip(decoded, planes, strict=True)]
