"""The option `--set`, under the name that version 1.0 gave it."""

from cudah264.files.properties import add_set_option

__all__ = ["add_set_option"]
