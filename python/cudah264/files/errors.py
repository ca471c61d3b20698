"""The two ways in which a file's encoding fails."""

from pathlib import Path


class SetupError(Exception):
    """A property or an argument is wrong. No other input would fare better."""


class TranscodeError(Exception):
    """Its text names the cause.

    With `kept`, the output is a playable file of what was encoded until then, and `path` is its name unless
    it went to a pipe. Without, the call has left no output.
    """

    def __init__(
        self, cause: str, kept: bool = False, path: Path | None = None, notes: tuple[str, ...] = ()
    ) -> None:
        super().__init__(cause)
        self.kept = kept
        self.path = path
        self.notes = notes  # What else of the input is not in the output.
