"""Nsight Compute's counters for each launch of an encoding."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import Failure, programs
from .config import Config
from .driver import job_line
from .harness import Harness, fed

DURATION = "gpu__time_duration.sum"


@dataclass(frozen=True)
class Launch:
    stage: str
    metrics: dict[str, float]

    @property
    def us(self) -> float:
        return self.metrics.get(DURATION, 0) / 1000


def stage_names() -> dict[str, str]:
    """The profiler knows a kernel by its struct, and the encoder's statistics by its kName."""
    headers = "".join(path.read_text() for path in (Path(__file__).parents[2] / "cuda").rglob("*.h"))
    return dict(re.findall(r'struct (\w+)(?: : \w+)? \{[^{}]*?kName = "([^"]+)"', headers))


def read_launches(text: str) -> list[Launch]:
    names = stage_names()
    launches: dict[str, Launch] = {}
    for line in csv.DictReader(line for line in text.splitlines() if line.startswith('"')):
        struct = re.search(r"enter<(?:\w+::)*(\w+)", line["Kernel Name"])
        value = line["Metric Value"].replace(",", "")
        if struct and struct[1] in names and re.fullmatch(r"[\d.]+", value):
            launch = launches.setdefault(line["ID"], Launch(names[struct[1]], {}))
            launch.metrics[line["Metric Name"]] = float(value)
    if not launches:
        raise Failure(f"Nsight Compute profiled no kernel: {text[-300:]}")
    return list(launches.values())


def profile(
    bench: Harness, config: Config, frames: int, metrics: Iterable[str], cold: bool = False
) -> list[Launch]:
    """With `cold`, the caches are emptied before each launch."""
    jobs, log = bench.temporary(".txt"), bench.temporary(".csv")
    options = {"clip": bench.speed_clips[0].path, "frames": frames}
    jobs.write_text(job_line(fed(config.cudah264enc(bench.arguments.point)), options))
    ncu = ["ncu", "--csv", "--print-units=base", "--print-kernel-base=demangled", f"--log-file={log}"]
    ncu += ["--clock-control=none", f"--cache-control={'all' if cold else 'none'}"]
    ncu += ["--metrics", ",".join([DURATION, *metrics])]
    command = ["timeout", str(bench.arguments.timeout), *ncu, str(bench.program("bench-driver")), str(jobs)]
    programs.run(command, config.environment)
    return read_launches(log.read_text())
