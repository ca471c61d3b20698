"""The command `cudah264`, under the name that version 1.0 gave it."""

import sys

from cudah264.files.command import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
