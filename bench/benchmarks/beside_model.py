"""A short clip's time on a GPU that a model keeps busy."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from multiprocessing.synchronize import Event
from statistics import median
from threading import Thread

from . import Failure, tensors
from .harness import Harness

# Products that are queued at a time, so that the GPU never waits for Python.
PRODUCTS_A_STEP = 16
SECONDS_TO_START = 120

Worker = Callable[..., Thread | multiprocessing.process.BaseProcess]


def multiply(side: int, started: Event, stop: Event) -> None:
    """Stands in for a model. Its stream is not the default one, on which the clip would wait for it."""
    torch = import_module("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        matrix = torch.randn(side, side, device="cuda", dtype=torch.bfloat16)
        product = torch.empty_like(matrix)
        while not stop.is_set():
            for _ in range(PRODUCTS_A_STEP):
                torch.matmul(matrix, matrix, out=product)
            torch.cuda.current_stream().synchronize()
            started.set()


@contextmanager
def model_in(worker: Worker, side: int) -> Iterator[None]:
    started, stop = (multiprocessing.get_context("spawn").Event() for _ in range(2))
    model = worker(target=multiply, args=(side, started, stop))
    model.start()
    try:
        if not started.wait(SECONDS_TO_START):
            raise Failure("the matrix products did not start")
        yield
    finally:
        stop.set()
        model.join()


def beside_model(bench: Harness) -> None:
    """Milliseconds from a CUDA tensor to MP4 bytes, beside matrix products in this process or another."""
    if bench.backend != "cuda":
        raise Failure("this needs a GPU")
    tensors.require_packages(bench.backend)
    arguments = bench.arguments
    sample = tensors.make_sample(bench.clips(lambda clip: clip.height == 720)[0], "81x1280x720", "cuda")
    workers: dict[str, Worker] = {"ours": Thread, "another": multiprocessing.get_context("spawn").Process}
    for config in bench.configs:
        encode = partial(tensors.encode_with_cudah264, sample, config, arguments.point)
        alone = encode()

        def median_ms(encode: Callable[[], bytes] = encode, alone: bytes = alone) -> float:
            timings = [tensors.timed(encode) for _ in range(arguments.repeats)]
            if any(timing.mp4 != alone for timing in timings):
                raise Failure("a clip's bytes depend on what runs beside it")
            return median(timing.ms for timing in timings)

        row = {"config": config.name, "process": None, "side": None}
        bench.report.add("beside_model", row | {"ms": median_ms()})
        for side in arguments.sides:
            for name, worker in workers.items():
                with bench.attempt(f"{config.name} {name} {side}"), model_in(worker, side):
                    bench.report.add("beside_model", row | {"process": name, "side": side, "ms": median_ms()})
