"""The command `cudah264` under the name that version 1.0 gave it, where no input means a sample."""

import sys

from cudah264.files import command

_PROGRAM = "tools/encode"


def main() -> int:
    arguments = command.parse_arguments(_PROGRAM, sys.argv[1:], needs_input=False)
    if arguments.input is not None:
        return command.run(_PROGRAM, arguments)
    from .sample import sample_file  # It imports PyAV, which must not delay the handling of signals.

    with sample_file() as path:
        arguments.input = str(path)
        return command.run(_PROGRAM, arguments)


if __name__ == "__main__":
    sys.exit(main())
