"""The command `cudah264`."""

import signal
import sys
import threading
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from .. import __version__
from ..containers import CONTAINERS
from .errors import SetupError, TranscodeError
from .images import plain_stem
from .names import free_name, printable
from .properties import add_set_option

if TYPE_CHECKING:
    from .transcode import Progress, Result

_INTERRUPTED = 128 + signal.SIGINT
_PIPE = "-"
_LOG_SECONDS = 5  # Between progress bars in a log. A terminal's is redrawn all the time.
_PLAIN_NAME = "\0"  # Marks an argument as a name. No argument can hold it.


def _frame_rate(text: str) -> Fraction:
    with suppress(ValueError, ZeroDivisionError):
        if Fraction(1, 1000) <= (rate := Fraction(text)) <= 1000:
            return rate.limit_denominator(1 << 16)
    raise ArgumentTypeError(f"{text!r} is not a rate from 0.001 to 1000, such as 24 or 30000/1001")


def _name(text: str) -> str:
    return text.removeprefix(_PLAIN_NAME)


def parse_arguments(program: str, words: Sequence[str], needs_input: bool = True) -> Namespace:
    parser = ArgumentParser(
        program, description="Encodes a video as H.264, and keeps its audio, subtitles, chapters and tags."
    )
    parser.add_argument(
        "input",
        nargs=None if needs_input else "?",
        type=_name,
        metavar="INPUT",
        help="any file that FFmpeg decodes; images such as frame%%04d.png or '*.png'; or - for a pipe",
    )
    parser.add_argument(
        "output",
        nargs="?",
        type=_name,
        metavar="OUTPUT",
        help="a new .mp4, .mov, .mkv or .ts file, or - for a pipe; else NAME-h264.mp4 in this folder",
    )
    add_set_option(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace OUTPUT, once the new one is whole")
    parser.add_argument("--format", choices=CONTAINERS, help="the container, whatever OUTPUT's suffix is")
    parser.add_argument("--fps", type=_frame_rate, help="the rate of images (25) or of a bare stream")
    parser.add_argument("--version", action="version", version=f"cudah264 {__version__}")
    # Before Python 3.13, argparse forgets "--" where options and names are mixed.
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_intermixed_args([*words[:end], *(_PLAIN_NAME + name for name in words[end + 1 :])])


def say(text: str) -> None:
    with suppress(OSError):  # A terminal that has closed must not cost the file.
        print(printable(text), file=sys.stderr, flush=True)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()

    def interrupt(number: int, _frame: object) -> None:
        stop.set()
        if number != signal.SIGHUP:  # A terminal that closes may send two.
            signal.signal(number, signal.SIG_DFL)  # A second one ends the program at once.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
        signal.signal(signal.SIGHUP, interrupt)
    return stop


class _ProgressBar:
    def __init__(self) -> None:
        interval = 0.1 if sys.stderr.isatty() else _LOG_SECONDS
        self._bar = tqdm(unit=" frames", leave=False, mininterval=interval, delay=interval, miniters=0)

    def show(self, progress: "Progress") -> None:
        if progress.fraction:
            self._bar.total = round(progress.frames / progress.fraction)
        with suppress(OSError):
            self._bar.update(progress.frames - self._bar.n)

    def close(self) -> None:
        with suppress(OSError):
            self._bar.close()


def summary(output: object, result: "Result") -> str:
    backend = f"cuda backend ({result.device})" if result.backend == "cuda" else "cpu backend"
    speed = f"{result.frames / result.seconds:.1f} frames a second"
    return f"{output}: {result.frames} frames, {result.bytes / 1e6:.2f} MB, {speed} on the {backend}"


def _output_path(arguments: Namespace) -> Path:
    if arguments.output is not None:
        return Path(arguments.output)
    stem = "stdin" if arguments.input == _PIPE else plain_stem(Path(arguments.input))
    return free_name(Path(), stem, "-h264", CONTAINERS[arguments.format or "mp4"].suffixes[0])


def _encode(arguments: Namespace, output: Path | None, stop: threading.Event) -> "Result":
    from .transcode import transcode  # Only once signals are handled, since PyAV is slow to load.

    if arguments.input == _PIPE and sys.stdin.isatty():
        raise SetupError("the input is a terminal, and - is for a pipe")
    if not output and sys.stdout.isatty():
        raise SetupError("the output is a terminal, and - is for a pipe")
    bar = _ProgressBar()
    try:
        return transcode(
            sys.stdin.buffer if arguments.input == _PIPE else Path(arguments.input),
            output or sys.stdout.buffer,
            dict(arguments.set),
            bar.show,
            stop,
            overwrite=arguments.overwrite,
            container=arguments.format,
            fps=arguments.fps,
        )
    finally:
        bar.close()


def report_failure(
    program: str,
    source: str,
    error: SetupError | TranscodeError,
    stop: threading.Event,
    to_pipe: bool = False,
) -> int:
    """Returns the exit status."""
    if isinstance(error, SetupError):
        say(f"{program}: {error}")
        return 2
    for note in error.notes:
        say(f"{program}: {note}")
    if error.kept:
        outcome = f"What was encoded until then is in {error.path or 'the pipe'}"
    else:
        outcome = "The output is not whole" if to_pipe else "Nothing was written"
    say(f"{program}: {source}: {error}. {outcome}.")
    return _INTERRUPTED if stop.is_set() else 1


def run(program: str, arguments: Namespace) -> int:
    stop = stop_on_signals()
    output = None if arguments.output == _PIPE else _output_path(arguments)
    try:
        result = _encode(arguments, output, stop)
    except (SetupError, TranscodeError) as error:
        source = "the pipe" if arguments.input == _PIPE else arguments.input
        return report_failure(program, source, error, stop, to_pipe=not output)
    for note in result.notes:
        say(f"{program}: {note}")
    if output:
        sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
        line = summary(output, result)
        print(printable(line) if sys.stdout.isatty() else line)
    else:
        say(summary("the pipe", result))
    return 0


def main() -> int:
    return run("cudah264", parse_arguments("cudah264", sys.argv[1:]))


if __name__ == "__main__":
    sys.exit(main())
