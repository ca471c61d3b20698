import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def script(tmp_path):
    """Runs Python in a process of its own, with no GPU, and requires that it succeeds."""

    def run(text):
        prelude = "import os, sys, threading, time, cudah264, numpy as np\n"
        paths = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.getenv("PYTHONPATH")])])
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(text)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
