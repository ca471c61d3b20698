"""The cudah264-nvenc command, which hands over to the script beside the package's copy of the library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    script = Path(__file__).parent / "nvenc_door/cudah264-nvenc"
    if not script.exists():
        sys.exit("cudah264-nvenc: this package was built with -Dnvenc=disabled")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv("/bin/sh", ["sh", str(script), *sys.argv[1:]])
