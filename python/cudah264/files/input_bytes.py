"""The bytes of a file or a pipe, as FFmpeg gets them."""

import codecs
import os
import re
import select
import stat
import threading
from typing import BinaryIO

POLL_SECONDS = 0.05

_HEAD_BYTES = 4096
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"wide")


class Bytes:
    """What FFmpeg reads in place of a name, in which it would look for protocols and patterns."""

    def __init__(self, file: BinaryIO, suffix: str, give_up: threading.Event) -> None:
        # Some formats are known only by their suffix.
        self.name = f"input{suffix if re.fullmatch(r'[.][A-Za-z0-9]+', suffix) else ''}"
        self._file = file
        self._give_up = give_up
        self._is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self._bytes_read = 0
        self._unread = self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := self.read(_HEAD_BYTES - len(self.head))):
            self.head += more
        self.is_at_end = False
        if self._is_file:
            self.seek(0)
        else:
            self._unread = self.head

    @property
    def size(self) -> int:
        """Of a pipe, what has come so far."""
        return os.fstat(self._file.fileno()).st_size if self._is_file else self._bytes_read

    def read(self, count: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:count], self._unread[count:]
            return data
        if not self._is_file:
            poll = select.poll()
            poll.register(self._file, select.POLLIN)
            while not self._give_up.is_set() and not poll.poll(POLL_SECONDS * 1000):
                pass
        data = b"" if self._give_up.is_set() else os.read(self._file.fileno(), count)
        self._bytes_read += len(data)
        self.is_at_end = not data
        return data

    def seekable(self) -> bool:
        return self._is_file

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return os.lseek(self._file.fileno(), offset, whence)
        except OSError as error:  # A damaged index can name any place, and FFmpeg copes with a refusal.
            return -(error.errno or 1)

    def tell(self) -> int:
        return self.seek(0, os.SEEK_CUR)

    @property
    def is_mp4(self) -> bool:
        return self.head[4:8] in _MP4_FIRST_BOXES

    @property
    def is_animated_webp(self) -> bool:
        return self.head[8:16] == b"WEBPVP8X" and b"ANMF" in self.head

    @property
    def is_text(self) -> bool:
        text = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape").decode(self.head)
        return "".join(text.split()).isprintable()
