"""What tools/encode runs after the build: the command `cudah264`, or else the element on a sample."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path
from threading import Event

import av

from cudah264.containers import CONTAINERS
from cudah264.errors import Error
from cudah264.files import command, nvdec
from cudah264.files.device import chosen_gpu
from cudah264.files.errors import SetupError, TranscodeError
from cudah264.files.names import free_name
from cudah264.files.properties import check_properties, with_defaults
from cudah264.files.transcode import Result
from cudah264.options import option_table

PROGRAM = "tools/encode"

# Three seconds of moving colour bars, and a tone.
_PICTURE = "videotestsrc num-buffers=90 horizontal-speed=2"
_CAPS = "video/x-raw,format=I420,width=640,height=360,framerate=30/1"
_TONE = "audiotestsrc num-buffers=30 samplesperbuffer=4410 volume=0.1 ! audioconvert ! avenc_aac"
_DEEP_QUEUE = "queue max-size-time=0 max-size-buffers=0"  # The encoder looks ahead, and the audio waits.


def _quoted(text: str) -> str:
    """For gst-launch-1.0, which would read a pipeline in it."""
    return text if re.fullmatch(r"[\w.+/-]+", text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _launch_line(properties: dict[str, str], output: Path) -> list[str]:
    element = ["cudah264enc", *(f"{name}={_quoted(text)}" for name, text in properties.items())]
    video = f"! queue ! mp4mux name=sample_muxer ! filesink location={output}"
    audio = f"{_TONE} ! {_DEEP_QUEUE} ! sample_muxer."
    return [
        "gst-launch-1.0",
        "-q",
        "-e",
        *_PICTURE.split(),
        "!",
        _CAPS,
        "!",
        *element,
        *video.split(),
        *audio.split(),
    ]


def _launch(line: list[str], stop: Event) -> int:
    # In a session of its own it gets one SIGINT, from here, on which it ends the file.
    with subprocess.Popen(
        line, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
    ) as process:
        while process.poll() is None:
            if stop.wait(0.05):
                process.send_signal(signal.SIGINT)
                break
    return process.returncode


def _count_frames(path: Path) -> int:
    try:
        with av.open(str(path)) as written:
            return sum(stream.frames for stream in written.streams.video)
    except av.FFmpegError:
        return 0


def _encode_sample(arguments: Namespace, stop: Event) -> None:
    if arguments.format or arguments.fps:
        raise SetupError("--format and --fps need an input")
    options = check_properties(dict(arguments.set)).options
    for name in options:
        if option_table()[name].stated_by_gstreamer and name != "min-force-key-unit-interval":
            raise SetupError(f"the element has no property {name} to set")
    if os.path.lexists(reconstruction := options.get("recon-location", "")):
        raise TranscodeError(f"{reconstruction} exists already")
    try:
        gpu = chosen_gpu(options)  # The element chooses as the library does.
    except Error as error:
        raise TranscodeError(str(error).rstrip(".")) from None
    output = free_name(Path(), "sample", "-h264", CONTAINERS["mp4"].suffixes[0])
    line = _launch_line(with_defaults(dict(arguments.set)), output)
    plugins = shlex.quote(os.environ.get("GST_PLUGIN_PATH", ""))
    command.say(f"GST_PLUGIN_PATH={plugins} {shlex.join(line)}".replace("'!'", "!"))

    started = time.monotonic()
    try:
        status = _launch(line, stop)
    except FileNotFoundError:
        raise SetupError("gst-launch-1.0 is not installed") from None
    seconds, frames = time.monotonic() - started, _count_frames(output)
    if not frames:
        output.unlink(missing_ok=True)
    if stop.is_set() or status or not frames:
        raise TranscodeError("interrupted" if stop.is_set() else "the pipeline failed", frames > 0, output)
    backend, device = ("cpu", "CPU") if gpu is None else ("cuda", nvdec.gpu_name(gpu))
    print(command.summary(output, Result(frames, output.stat().st_size, seconds, backend, device, "", ())))


def main() -> int:
    arguments = command.parse_arguments(PROGRAM, sys.argv[1:], needs_input=False)
    if arguments.input is not None:
        return command.run(PROGRAM, arguments)
    stop = command.stop_on_signals()
    try:
        _encode_sample(arguments, stop)
    except (SetupError, TranscodeError) as error:
        return command.report_failure(PROGRAM, "the sample", error, stop)
    return 0


if __name__ == "__main__":
    sys.exit(main())
