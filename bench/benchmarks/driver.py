"""Runs pipelines in bench-driver processes, which live from one job to the next."""

import json
import os
import select
import shlex
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Failure

# Each has a CUDA context and a copy of the clips. More would only take turns on the GPU.
MAX_BUSY_DRIVERS = 4
MAX_HANGS = 2


def on_cores(cores: int) -> list[str]:
    """What to put before a command to keep it on so many cores; 0 is all."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    return ["taskset", "-c", ",".join(map(str, chosen))] if cores else []


@dataclass(frozen=True)
class Run:
    """What passed the pads of one pipeline's timed element. Times are in microseconds, timestamps in ns."""

    created_us: int
    epoch_us: int
    cpu_us: int
    input_caps: str
    input_us: list[int]
    input_pts: list[int]
    output_us: list[int]
    output_pts: list[int]
    output_dts: list[int]
    output_bytes: list[int]
    digest: str
    stats: dict[str, Any]

    @property
    def frames(self) -> int:
        return len(self.output_us)

    @property
    def fps(self) -> float:
        """From the first buffer in to the last buffer out."""
        return self.frames * 1e6 / (self.output_us[-1] - self.input_us[0])

    @property
    def cpu_ms_per_frame(self) -> float:
        return self.cpu_us / 1000 / self.frames

    @property
    def start_up_ms(self) -> float:
        return (self.output_us[0] - self.created_us) / 1000

    @property
    def stage_us(self) -> dict[str, float]:
        """Each stage's time for a frame."""
        return dict(self.stats.get("stage-times", {}))

    def latencies_ms(self) -> NDArray[np.float64]:
        """From sink pad to source pad, in display order."""
        return self._ms_since(np.array(self.input_us, np.float64))

    def lateness_ms(self) -> NDArray[np.float64]:
        """From when the live source had each frame, so with any wait for the element to take it."""
        return self._ms_since(self.epoch_us + np.array(self.input_pts, np.float64) / 1000)

    def _ms_since(self, starts_us: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.frames != len(starts_us):
            raise Failure(f"{len(starts_us)} frames went in and {self.frames} came out")
        ends_us = np.array(self.output_us, np.float64)[np.argsort(self.output_pts)]
        return (ends_us - starts_us) / 1000


class Hang(Failure):
    pass


def job_line(pipeline: list[str], options: dict[str, object]) -> str:
    """bench/driver/job.h explains the options."""
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return shlex.join([*words, "--", *pipeline]) + "\n"


class Driver:
    def __init__(self, program: Path, environment: dict[str, str], cores: int = 0) -> None:
        self._process = subprocess.Popen(
            [*on_cores(cores), program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            text=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, pipeline: list[str], timeout_s: float | None, **options: object) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(job_line(pipeline, options))
        self._process.stdin.flush()
        if not select.select([self._process.stdout], [], [], timeout_s)[0]:
            self.close()
            raise Hang(f"no end after {timeout_s:.0f} s")
        line = self._process.stdout.readline()
        if not line:
            raise Failure(f"the driver ended with status {self._process.wait()}")
        result: dict[str, Any] = json.loads(line)
        if "error" in result:
            raise Failure(result["error"])
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class DriverPool:
    """Lends drivers whose CUDA context is up already. Any thread may borrow one."""

    def __init__(self, program: Callable[[], Path], backend: str) -> None:
        self._program = program
        self._backend = backend
        self._idle: dict[str, list[Driver]] = defaultdict(list)
        self._lock = threading.Lock()
        self._busy = threading.Semaphore(MAX_BUSY_DRIVERS)
        self._hangs = 0

    @contextmanager
    def borrow(self, environment: dict[str, str], cores: int = 0) -> Iterator[Driver]:
        with self._busy:
            with self._lock:
                if self._hangs >= MAX_HANGS:
                    raise Failure(f"not run, after {self._hangs} jobs hung")
                idle = self._idle[repr((sorted(environment.items()), cores))]
                lent = idle.pop() if idle else None
            driver = lent or Driver(self._program(), environment, cores)
            try:
                if not lent:
                    holder = ["cudah264enc", "name=timed", f"backend={self._backend}", "!", "fakesink"]
                    driver.run(holder, None, hold=True)
                yield driver
            except Hang:
                with self._lock:
                    self._hangs += 1
                raise
            except Failure:
                driver.close()  # A CUDA error spoils the context for good.
                raise
            finally:
                if driver.alive:
                    with self._lock:
                        idle.append(driver)

    def close(self) -> None:
        """Ends the idle drivers. The pool can still lend new ones."""
        with self._lock:
            for idle in self._idle.values():
                while idle:
                    idle.pop().close()
