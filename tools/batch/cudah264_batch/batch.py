"""The command cudah264-batch."""

import json
import os
import signal
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from cudah264 import __version__
from cudah264.files.names import printable
from cudah264.files.properties import add_set_option

from .library import BatchError, Found, Job, OutputFolder, find_videos, open_output_folder, written_whole
from .worker import Outcome, failure

REPORT_NAME = "cudah264-batch.json"
_MOST_STREAMS_PER_GPU = 64
_LOG_SECONDS = 10  # Between progress bars in a log.


def _say(text: str) -> None:
    tqdm.write(f"cudah264-batch: {printable(text)}", file=sys.stderr)


def _stream_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_STREAMS_PER_GPU:
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to {_MOST_STREAMS_PER_GPU}")
    return int(text)


def _parse_arguments() -> Namespace:
    parser = ArgumentParser("cudah264-batch", description="Transcodes videos to H.264 MP4s, on Ray.")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a file, or a folder to search")
    parser.add_argument(
        "--output", required=True, type=Path, metavar="DIR", help="gets the MP4s and a report"
    )
    parser.add_argument(
        "--address", metavar="RAY", help="a cluster, or auto; else Ray starts on this machine"
    )
    parser.add_argument(
        "--streams-per-gpu", type=_stream_count, default=4, metavar="N", help="files that share a GPU (4)"
    )
    add_set_option(parser)
    parser.add_argument("--version", action="version", version=f"cudah264-batch {__version__}")
    return parser.parse_intermixed_args()


class _Report:
    """Every input's fate, from the start, so that it is true whenever the run ends."""

    def __init__(self, found: Found, jobs: list[Job]) -> None:
        self._started = time.monotonic()
        self._ignored = found.ignored
        self._files: dict[Path, Outcome] = {}
        for job in jobs:
            status = "present" if job.output.exists() else "unfinished"
            self._files[job.source] = {"output": str(job.output), "status": status}
        for path, cause in found.unreadable.items():
            self.add(path, failure(cause))

    def is_missing(self, job: Job) -> bool:
        return bool(self._files[job.source]["status"] == "unfinished")

    def add(self, source: Path, outcome: Outcome) -> None:
        self._files[source] = self._files.get(source, {}) | outcome
        for remark in (outcome["cause"],) if "cause" in outcome else outcome["notes"]:
            _say(f"{source}: {remark}")

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(outcome["status"] for outcome in self._files.values())
        return {status: counted[status] for status in ("encoded", "present", "failed", "unfinished")}

    def write(self, folder: OutputFolder) -> None:
        content = {
            **self.counts,
            "seconds": time.monotonic() - self._started,
            "files": [{"input": str(source), **outcome} for source, outcome in self._files.items()],
            "ignored": list(map(str, self._ignored)),
        }
        with written_whole(folder.path / REPORT_NAME, folder.partials) as partial:
            partial.write_text(json.dumps(content, indent=2) + "\n")
        counts = self.counts | {"ignored": len(self._ignored)}
        summary = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        _say(f"{summary}. The report is {folder.path / REPORT_NAME}")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0  # Its worker will say why.


def _encode(jobs: list[Job], arguments: Namespace, report: _Report) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not arguments.address:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On Linux too: loopback is enough.
    from . import cluster  # Ray is slow to load, and a run with nothing to do needs none.

    sizes = {job: _size(job.source) for job in jobs}
    largest_first = sorted(jobs, key=lambda job: -sizes[job])  # So that no long file runs alone at the end.
    properties = dict(arguments.set)
    with cluster.connected(arguments.address):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # In place of Ray's, which aborts.
        asked = properties.get("backend", "auto")
        properties["backend"] = cluster.choose_backend(asked, bool(arguments.address), _say)
        interval = 0.1 if sys.stderr.isatty() else _LOG_SECONDS
        with tqdm(total=sum(sizes.values()), unit="B", unit_scale=True, mininterval=interval) as bar:
            ended = cluster.run_jobs(largest_first, properties, arguments.streams_per_gpu)
            for count, (job, outcome) in enumerate(ended, 1):
                report.add(job.source, outcome)
                bar.set_postfix_str(f"{count}/{len(jobs)} files", refresh=False)
                bar.update(sizes[job])


def _run(arguments: Namespace) -> int:
    found = find_videos(arguments.inputs)
    if not found.videos and not found.unreadable:
        raise BatchError("the inputs hold no video files")
    with open_output_folder(arguments.output) as folder:
        jobs = folder.plan(found.videos)
        report = _Report(found, jobs)
        try:
            if missing := list(filter(report.is_missing, jobs)):
                _encode(missing, arguments, report)
        finally:
            report.write(folder)
    return 1 if report.counts["failed"] else 0


def main() -> int:
    try:
        return _run(_parse_arguments())
    except (BatchError, OSError) as error:
        _say(str(error))
        return 2
    except KeyboardInterrupt:
        _say("interrupted. The same command does the rest")
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
