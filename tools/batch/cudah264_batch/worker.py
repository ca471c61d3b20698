"""What a Ray worker does with a job."""

import multiprocessing
import os
import socket
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import cache
from typing import Any

from cudah264.errors import DeviceError, Error, OutOfMemoryError
from cudah264.files.device import chosen_gpu
from cudah264.files.errors import SetupError, TranscodeError
from cudah264.files.properties import check_properties

from .library import BatchError, Job, written_whole

# A file's entry in the report. It has a "status", and with "failed" a "cause".
Outcome = dict[str, Any]


def failure(cause: str) -> Outcome:
    return {"status": "failed", "cause": cause}


def _visible_gpus() -> str:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "")


@cache
def _first_visible_gpus() -> str:
    return _visible_gpus()


def _require_backend(properties: Mapping[str, str]) -> None:
    try:
        chosen_gpu(check_properties(properties).options)
    except Error as error:
        raise SetupError(str(error)) from None


def _transcode(job: Job, properties: Mapping[str, str]) -> Outcome:
    host = socket.gethostname()
    try:
        from cudah264.files.transcode import transcode  # Only workers load PyAV.
    except ImportError as error:
        raise BatchError(f"{sys.executable} on {host} cannot load the file encoder: {error}") from None
    if not job.partials.is_dir():
        raise BatchError(f"{host} does not see {job.partials}: every node needs the same shared storage")

    try:
        _require_backend(properties)
        with written_whole(job.output, job.partials) as partial:
            outcome = {"status": "encoded", **asdict(transcode(job.source, partial, properties))}
    except SetupError as error:
        raise BatchError(f"on {host}: {error}") from None
    except TranscodeError as error:
        if isinstance(error.__cause__, DeviceError | OutOfMemoryError):
            # The context may be beyond repair, and would fail every later file. Ray retries in a new worker.
            print(f"cudah264-batch: {error}", file=sys.stderr, flush=True)
            os._exit(1)
        outcome = failure(str(error))
    except OSError as error:
        outcome = failure(f"cannot write the output: {error.strerror}")
    return outcome | {"host": host, "worker": os.getpid()}


def run_job(job: Job, properties: Mapping[str, str]) -> Outcome:
    """Raises BatchError where no file would fare better."""
    if _visible_gpus() == _first_visible_gpus():
        return _transcode(job, properties)
    # Ray may give an idle worker another GPU, but CUDA keeps a process to the one that it saw first.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_transcode, job, properties).result()
