"""Where the output goes: a new file, one that replaces another once it is whole, or a pipe."""

import io
import os
import stat
import uuid
from pathlib import Path
from typing import BinaryIO

from .errors import TranscodeError
from .names import free_name

_KEPT_HEAD_BYTES = 4 << 20


class FileDestination:
    is_pipe = False

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path: Path = path
        self._replaced: Path | None = None
        try:
            if overwrite and os.path.lexists(path):
                self._replaced = Path(os.path.realpath(path))
                if self._replaced.exists() and not self._replaced.is_file():
                    raise TranscodeError(f"{path} is not a file, and cannot be overwritten")
                self.path = self._replaced.with_name(f".cudah264-{uuid.uuid4().hex}.part")
            self._file = self.path.open("x+b")
        except FileExistsError:
            raise TranscodeError(f"{path} exists already") from None
        except OSError as error:
            raise TranscodeError(f"cannot create {path}: {error.strerror}") from None

    @property
    def for_writing(self) -> str:
        """FFmpeg needs a name, to open the file again and move the index. This one can mean nothing else."""
        return f"file:/proc/self/fd/{self._file.fileno()}"

    @property
    def for_reading(self) -> str:
        return self.for_writing

    @property
    def size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    @property
    def room(self) -> int | None:
        """The bytes that the disk has left. Some network file systems do not say."""
        disk = os.fstatvfs(self._file.fileno())
        blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
        return blocks * disk.f_frsize if disk.f_blocks else None

    def keep(self, is_whole: bool) -> None:
        """Only a whole output replaces a file. Any other gets a name beside it."""
        if old := self._replaced:
            os.fsync(self._file.fileno())
            if old.exists():
                os.fchmod(self._file.fileno(), stat.S_IMODE(old.stat().st_mode))
            self.path = self.path.replace(
                old if is_whole else free_name(old.parent, old.stem, "-partial", old.suffix)
            )
        self._file.close()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._file.close()


class PipeDestination:
    """FFmpeg writes to this as to a file that cannot seek."""

    is_pipe = True
    path = None
    room = None

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._head = bytearray()
        self.size = 0

    @property
    def for_writing(self) -> "PipeDestination":
        return self

    @property
    def for_reading(self) -> BinaryIO:
        """The output's start, which has its tags."""
        return io.BytesIO(self._head)

    def write(self, data: bytes) -> int:
        count = os.write(self._pipe.fileno(), data)
        if len(self._head) < _KEPT_HEAD_BYTES:
            self._head += data[:count]
        self.size += count
        return count

    def keep(self, is_whole: bool) -> None:
        pass

    def discard(self) -> None:
        pass


Destination = FileDestination | PipeDestination
