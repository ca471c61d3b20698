"""What users no longer need the CPU for: converting, scaling, filtering and decoding."""

from dataclasses import dataclass, field

import numpy as np

from . import Failure, programs, x264
from .config import Config
from .driver import Run
from .harness import Harness, fed, sink
from .speed import SERIAL

# The names of the kernels ahead of the encoder begin so.
INGEST_STAGES = ("convert", "scale", "denoise", "blur", "deinterlace", "tone-map")


@dataclass(frozen=True)
class Filter:
    name: str
    input_format: str = "I420"
    properties: dict[str, str] = field(default_factory=dict)
    peer: str = ""  # The elements that do the same on the CPU.


def filters(bench: Harness) -> None:
    """Time for a frame of each conversion, scaling and filter, beside videoconvert and videoscale."""
    clip, config = bench.speed_clips[0], bench.configs[0].with_settings(SERIAL)
    cases = [
        Filter(f"{name} to I420", name, peer="videoconvert name=timed ! video/x-raw,format=I420")
        for name in ("BGRx", "RGB", "YUY2", "P010_10LE", "NV12")
    ]
    for thirds in (2, 1):
        width, height = (size * thirds // 6 * 2 for size in (clip.width, clip.height))
        properties = {"output-width": str(width), "output-height": str(height)}
        peer = f"videoscale name=timed method=lanczos ! video/x-raw,width={width},height={height}"
        cases.append(Filter(f"scale to {width}x{height}", properties=properties, peer=peer))
    cases += [Filter(f"{name}=50", properties={name: "50"}) for name in ("denoise", "background-blur")]
    cases += [
        Filter("deinterlace", properties={"deinterlace": "true", "field-order": "top-first"}),
        Filter("tone-map", "P010_10LE,colorimetry=bt2100-pq", {"tone-map": "true"}),
    ]

    bench.encode(config, bench.arguments.point, clip, frames=2)  # A process's first launches are slow.
    for case in cases:
        with bench.attempt(case.name):
            prepare = ["videoconvert", "n-threads=0", "!", f"video/x-raw,format={case.input_format}", "!"]
            options = {"clip": clip.path, "frames": bench.arguments.length}
            element = config.with_settings(case.properties).cudah264enc(bench.arguments.point)
            region = {"region": True} if "background-blur" in case.properties else {}
            stage_us = bench.run(fed([*prepare, *element]), config, 0, **options, **region).stage_us
            kernels = {name: us for name, us in stage_us.items() if name.startswith(INGEST_STAGES)}
            row = {
                "filter": case.name,
                "us": sum(kernels.values()),
                "cpu_element": None,
                "cpu_element_us": None,
            }
            if case.peer:
                peer_run = bench.run(fed([*prepare, *case.peer.split()]), config, 0, **options)
                peer_us = float(np.median(peer_run.latencies_ms())) * 1000
                row |= {"cpu_element": case.peer.split()[0], "cpu_element_us": peer_us}
            bench.report.add("filters", row, kernels=kernels, stage_us=stage_us)


def transcode(bench: Harness) -> None:
    """H.264 to MP4 through a decoder's own memory, through system memory, and by avdec_h264 and x264enc."""
    clip, point, decoder = bench.speed_clips[0], bench.arguments.point, bench.arguments.decoder
    short, long = bench.temporary(".264"), bench.temporary(".264")
    x264.encode(Config.parse("veryfast").x264(20), clip.played(clip.period, bench.temporary(".y4m")), short)
    loops = -(-bench.arguments.length // clip.period)
    long.write_bytes(short.read_bytes() * loops)

    def run(config: Config, route: list[str], element: list[str], ours: bool) -> Run:
        output = bench.temporary(".mp4")
        source = ["filesrc", f"location={long if ours else short}", "!", "h264parse", "!"]
        element = [word.replace("byte-stream", "avc") for word in element]
        result = bench.run(
            [*source, *route, "!", *element, "!", "mp4mux", *sink(output)], config, digest=True
        )
        count = [
            "ffprobe",
            "-v",
            "error",
            "-threads",
            "0",
            "-count_frames",
            "-of",
            "csv=p=0",
            "-show_entries",
        ]
        decoded = programs.run([*count, "stream=nb_read_frames", output]).strip()
        if decoded != str(clip.period * (loops if ours else 1)):
            raise Failure(f"FFmpeg's count of the frames is {decoded}")
        output.unlink()
        return result

    for config in bench.configs:
        digests = set()
        routes = ([decoder], [decoder, "!", "video/x-raw"], ["avdec_h264"])
        elements = (config.cudah264enc(point), config.cudah264enc(point), config.x264enc(point))
        for route, element in zip(routes, elements, strict=True):
            name = " ".join([*route, "!", element[0]])
            with bench.attempt(f"{config.name} {name}"):
                ours = element[0] == "cudah264enc"
                result = run(config, route, element, ours)
                row = {
                    "config": config.name,
                    "pipeline": name,
                    "memory": "CUDA" if "memory:CUDAMemory" in result.input_caps else "system",
                    "frames": result.frames,
                    "read_on_gpu": int(result.stats.get("device-frames", 0)),
                    "fps": result.fps,
                    "cpu_ms": result.cpu_ms_per_frame,
                    "digest": result.digest[:8],
                }
                bench.report.add("transcode", row, caps=result.input_caps, stage_us=result.stage_us)
                digests |= {result.digest} if ours else set()
        if len(digests) > 1:
            bench.report.fail(f"{config.name}: the bytes depend on the kind of memory")
