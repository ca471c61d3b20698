"""What every measurement needs: clips, drivers, x264's points, scratch files and the report."""

import itertools
import os
from argparse import Namespace
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from . import Failure
from .clips import Clip
from .config import Config
from .driver import DriverPool, Run
from .report import Report, describe_machine
from .x264 import Reference

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

FULL_HD = (1920, 1080)


def sink(output: Path | None) -> list[str]:
    element = ["filesink", f"location={output}"] if output else ["fakesink"]
    return ["!", *element, "sync=false", "async=false"]


def fed(elements: list[str], output: Path | None = None) -> list[str]:
    """A whole pipeline that the driver feeds with a clip."""
    return ["appsrc", "name=source", "!", *elements, *sink(output)]


class Harness:
    def __init__(self, arguments: Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.backend: str = arguments.backend
        self.configs: list[Config] = [c.with_defaults({"backend": self.backend}) for c in arguments.configs]
        self.report = Report(arguments.output, arguments.command, describe_machine(self.backend))
        self.reference = Reference(arguments.reference, self.temporary)
        self.drivers = DriverPool(lambda: self.program("bench-driver"), self.backend)
        self._scratch = scratch
        self._numbers = itertools.count()
        paths = [str(arguments.build / "gst"), os.environ.get("GST_PLUGIN_PATH", "")]
        os.environ["GST_PLUGIN_PATH"] = ":".join(filter(None, paths))

    def program(self, name: str) -> Path:
        path: Path = self.arguments.build / "bench" / name
        if not path.exists():
            raise Failure(f"{path} is missing: build the project, or name the folder with --build")
        return path

    def temporary(self, suffix: str) -> Path:
        return self._scratch / f"{next(self._numbers)}{suffix}"

    def clips(self, usual: Callable[[Clip], bool] = lambda _: True) -> list[Clip]:
        """Those named with --only; else those that suit the measurement, or all where none does."""
        folder, names = self.arguments.clips, self.arguments.only
        paths = [folder / f"{name}.y4m" for name in names] if names else sorted(folder.glob("*.y4m"))
        if not paths:
            raise Failure(f"there are no .y4m files in {folder}: name a folder with --clips")
        clips = [Clip.open(path) for path in paths]
        if not names:
            clips = list(filter(usual, clips)) or clips
        limit = self.arguments.frames
        return [c.played(limit, self.temporary(".y4m")) if 0 < limit < c.frames else c for c in clips]

    @cached_property
    def quality_clips(self) -> list[Clip]:
        return self.clips(lambda clip: clip.height <= FULL_HD[1])

    @cached_property
    def speed_clips(self) -> list[Clip]:
        return self.clips(lambda clip: (clip.width, clip.height) == FULL_HD)

    def time_limit(self, pipeline: list[str], live_seconds: float = 0) -> float | None:
        """Only the GPU's jobs have one: the CPU may take any time."""
        return self.arguments.timeout + live_seconds if "backend=cuda" in pipeline else None

    def job(self, pipeline: list[str], config: Config, cores: int = 0, **options: Any) -> dict[str, Any]:
        live_seconds = options["frames"] / options["live_fps"] if "live_fps" in options else 0
        with self.drivers.borrow(config.environment, cores) as driver:
            return driver.run(pipeline, self.time_limit(pipeline, live_seconds), **options)

    def run(self, pipeline: list[str], config: Config, cores: int = 0, **options: Any) -> Run:
        return Run(**self.job(pipeline, config, cores, **options)["streams"][0])

    def encode(
        self, config: Config, point: int, clip: Clip, output: Path | None = None, **options: Any
    ) -> Run:
        """Runs cudah264enc over the clip, or over as many `frames` as the options say."""
        options = {"frames": clip.frames} | options
        return self.run(fed(config.cudah264enc(point), output), config, clip=clip.path, **options)

    @contextmanager
    def attempt(self, what: object) -> Iterator[None]:
        try:
            yield
        except (Failure, OSError) as failure:
            self.report.fail(f"{what}: {failure}")

    def each(self, what: str, work: Callable[[Key], Value], keys: Iterable[Key]) -> dict[Key, Value]:
        """Does untimed work on all cores. A key whose work fails is reported, and left out."""

        def attempt(key: Key) -> list[tuple[Key, Value]]:
            parts = key if isinstance(key, tuple) else (key,)
            with self.attempt(" ".join([what, *(str(getattr(part, "name", part)) for part in parts)])):
                return [(key, work(key))]
            return []

        threads = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            return dict(itertools.chain.from_iterable(threads.map(attempt, keys)))
        finally:
            threads.shutdown(cancel_futures=True)
