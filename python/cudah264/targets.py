"""Where a movie goes. Nothing reaches its place until it can be played."""

import errno
import io
import os
import secrets
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Protocol

from . import _native


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Destination = str | os.PathLike[str] | Writable

_COPY_BYTES = 1 << 20
# A fragmented file is larger than this only once it has its index and first fragment, which come together.
_BYTES_BEFORE_FIRST_FRAGMENT = 64


class Target:
    """A file for the muxer, which has a name because moving the index to the front opens it a second time."""

    name: str

    def muxer_output(self) -> "str | _Stream":
        return f"file:{self.name}"

    def would_replace_a_file(self) -> bool:
        return False

    def publish_so_far(self) -> None:
        """A fragmented movie can now be played."""

    def commit(self) -> None:
        """The movie is whole."""

    def release(self) -> None:
        """Removes what has not been published or committed."""


class MemoryTarget(Target):
    def __init__(self) -> None:
        self.data = b""
        self._file = os.fdopen(_native.create_memory_file(), "rb", buffering=0)
        self.name = f"/proc/self/fd/{self._file.fileno()}"

    def commit(self) -> None:
        self.data = self._file.readall()

    def release(self) -> None:
        self._file.close()


class PathTarget(Target):
    """Writes beside the path, and then takes its place."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        if self._path.exists() and not os.access(self._path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        self._partial = self._path.with_name(f".{secrets.token_hex(8)}.part")
        try:
            self._partial.touch(exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        self._remove = weakref.finalize(self, _remove_own_file, self._partial, os.getpid())
        self.name = str(self._partial)

    def would_replace_a_file(self) -> bool:
        return self._remove.alive and self._path.exists()

    def publish_so_far(self) -> None:
        if self._remove.alive and self._partial.stat().st_size > _BYTES_BEFORE_FIRST_FRAGMENT:
            self.commit()

    def commit(self) -> None:
        if self._remove.alive:
            if self._path.exists():
                shutil.copymode(self._path, self._partial)
            self._partial.replace(self._path)
            self._remove.detach()

    def release(self) -> None:
        self._remove()


class ObjectTarget(Target):
    """Writes to a file object, from where it stands, and never seeks in it."""

    def __init__(self, file: Writable, as_it_goes: bool, owned: bool = False) -> None:
        self._stream = _Stream(file)
        self._owned = owned
        self._spool = None if as_it_goes else tempfile.TemporaryFile()  # noqa: SIM115

    def muxer_output(self) -> "str | _Stream":
        return f"file:/proc/self/fd/{self._spool.fileno()}" if self._spool else self._stream

    def publish_so_far(self) -> None:
        getattr(self._stream.file, "flush", lambda: None)()

    def commit(self) -> None:
        if self._spool:
            shutil.copyfileobj(self._spool, self._stream, _COPY_BYTES)
        self.publish_so_far()

    def release(self) -> None:
        self._stream.closed = True
        if self._spool:
            self._spool.close()
        if self._owned and isinstance(self._stream.file, io.IOBase):
            self._stream.file.close()


class _Stream:
    """Hides all of a file object but `write`, so that PyAV neither seeks in it nor closes it."""

    def __init__(self, file: Writable) -> None:
        self.file = file
        self.closed = False

    def write(self, data: bytes) -> int:
        rest = b"" if self.closed else data
        while rest:  # A raw pipe or socket may take only a part.
            taken = self.file.write(rest)
            if taken is None and isinstance(self.file, io.RawIOBase):
                raise BlockingIOError(errno.EAGAIN, "destination must be a file object that blocks")
            rest = rest[taken:] if type(taken) is int else b""
        return len(data)


def open_target(destination: Destination, as_it_goes: bool) -> Target:
    if isinstance(destination, str | os.PathLike):
        path = Path(destination)
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            return ObjectTarget(path.open("wb"), as_it_goes, owned=True)
        return PathTarget(path)
    if isinstance(destination, io.TextIOBase) or not hasattr(destination, "write"):
        raise TypeError(
            f"destination must be a path or a binary file object, not {type(destination).__name__}"
        )
    if isinstance(destination, io.IOBase) and not destination.writable():
        raise io.UnsupportedOperation("destination is not open for writing")
    return ObjectTarget(destination, as_it_goes)


def _remove_own_file(path: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child must leave its parent's file alone.
        path.unlink(missing_ok=True)
