"""Results, printed as tables and saved as JSON row by row, so that a run that is cut short keeps them."""

import itertools
import json
import os
import re
import sys
import threading
from pathlib import Path
from typing import Any

from . import Failure, programs

Row = dict[str, Any]


def describe_machine(backend: str) -> Row:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    try:
        gpu = programs.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]).splitlines()[0]
    except Failure:
        gpu = "none"
    cores = len(os.sched_getaffinity(0))
    return {"backend": backend, "gpu": gpu, "cpu": model[1] if model else "unknown", "cores": cores}


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.2f}"
    return "-" if value is None else str(value)


class Report:
    def __init__(self, folder: Path, command: str, machine: Row) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        names = (f"{command}-{n}.json" if n > 1 else f"{command}.json" for n in itertools.count(1))
        self.path = next(folder / name for name in names if not (folder / name).exists())
        self.failures: list[str] = []
        self._content: Row = {"arguments": sys.argv[1:], "machine": machine, "failures": self.failures}
        self._widths: dict[str, int] = {}
        self._lock = threading.Lock()
        print(", ".join(f"{key}: {value}" for key, value in machine.items()), flush=True)
        self._save()

    def add(self, table: str, row: Row, **details: object) -> None:
        """Prints `row`, and saves it with the details."""
        self.keep(table, row | details)
        cells = {key: _cell(value) for key, value in row.items()}
        if cells.keys() != self._widths.keys() or any(len(cells[k]) > self._widths[k] for k in cells):
            # Names vary more in length than figures do.
            self._widths = {
                k: max(len(k), len(cells[k]) + (8 if isinstance(row[k], str) else 3)) for k in row
            }
            print(f"\n{table}")
            self._print({key: key for key in row})
        self._print(cells)

    def keep(self, table: str, row: Row) -> None:
        with self._lock:
            self._content.setdefault(table, []).append(row)
            self._save()

    def fail(self, message: str) -> None:
        with self._lock:
            self.failures.append(message)
            print(f"FAILED {message}", flush=True)
            self._save()

    def _print(self, cells: dict[str, str]) -> None:
        print(" ".join(text.ljust(self._widths[key]) for key, text in cells.items()).rstrip(), flush=True)

    def _save(self) -> None:
        self.path.write_text(json.dumps(self._content) + "\n")
