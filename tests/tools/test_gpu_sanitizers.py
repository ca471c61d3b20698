"""The verdicts of tools/gpu-sanitizers, with a script in compute-sanitizer's place."""

import os
import subprocess

import pytest

PASSES = "echo '[       OK ] A.B (1 ms)'"


@pytest.fixture
def sanitize(root, tmp_path):
    def run(racecheck):
        scripts = {
            "compute-sanitizer": f"if [ $2 = racecheck ]; then {racecheck}; else {PASSES}; fi",
            "tests/cuda/cuda-tests": "",
            "tests/conformance/conformance-tests": "",
        }
        for name, text in scripts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o755)
        environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BUILD_DIR": tmp_path}
        command = [root / "tools/gpu-sanitizers"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run


def test_all_four_tools_run_on_both_programs(sanitize):
    done = sanitize(PASSES)
    assert done.returncode == 0 and "8 of 8 runs are clean" in done.stdout


@pytest.mark.parametrize(
    ("racecheck", "verdict"),
    [
        (f"{PASSES}; echo '========= RACECHECK SUMMARY: 2 hazards displayed'; exit $4", "2 hazards"),
        (f"{PASSES}; echo '[  SKIPPED ] A.C (0 ms)'", "tests were skipped"),
        (f"{PASSES}; exit 1", "the tests ended with status 1"),
        ("true", "no test ran"),
    ],
)
def test_a_run_that_finds_something_or_checks_nothing_fails(sanitize, racecheck, verdict):
    done = sanitize(racecheck)
    assert done.returncode == 1 and "6 of 8 runs are clean" in done.stdout
    assert done.stdout.count(f"FAILED: {verdict}") == 2
