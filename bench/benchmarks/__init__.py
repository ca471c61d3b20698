"""The measurements behind tools/bench."""


class Failure(Exception):
    """One measurement went wrong. It is reported, and the others go on."""
