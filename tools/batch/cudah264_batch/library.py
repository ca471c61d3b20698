"""Which files there are to do, and the output folder that remembers whose each name is."""

import errno
import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cudah264.files.names import numbered_names

# What counts as a video inside a folder. A file that is named itself is always tried.
VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for line in (
        "264 265 3g2 3gp asf avi divx dv f4v flv h264 h265 hevc ivf m2t m2ts m2v m4v",
        "mkv mov mp4 mpeg mpg mts mxf ogv qt ts vob webm wmv y4m",
    )
    for suffix in line.split()
)

_STATE_FOLDER = ".cudah264-batch"


class BatchError(Exception):
    """The run as a whole cannot go on."""


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    partials: Path  # Where the output is written, until it is whole.


@dataclass(frozen=True)
class Found:
    videos: dict[Path, Path]  # Each file's real path, and its place within the input that led to it.
    unreadable: dict[Path, str]  # Inputs and folders, with the cause.
    ignored: list[Path]  # Other files in the folders.


def find_videos(inputs: Iterable[Path]) -> Found:
    """Searches folders to any depth, but neither what is hidden in them nor links to other folders."""
    found = Found({}, {}, [])

    def note(error: OSError) -> None:
        found.unreadable[Path(error.filename).absolute()] = f"cannot read it: {error.strerror}"

    def add(path: Path, place: Path) -> None:
        try:
            path.stat()
            found.videos.setdefault(path.resolve(), place)
        except OSError as error:
            note(error)

    for top in inputs:
        if not os.path.isdir(top):  # noqa: PTH112 - Path's own raises where it may not look.
            add(top, Path(top.name))
            continue
        for folder, folders, names in os.walk(top, onerror=note):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in sorted(Path(folder, name) for name in names if not name.startswith(".")):
                if path.suffix.lower() in VIDEO_SUFFIXES:
                    add(path, path.relative_to(top))
                else:
                    found.ignored.append(path.absolute())
    return found


@contextmanager
def written_whole(path: Path, partials: Path) -> Iterator[Path]:
    """Gives a name to write under. The file takes the name `path` once the block has ended well."""
    partial = partials / f"{uuid.uuid4().hex}.part"
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def mp4_names(stem: str, mark: str = "") -> Iterator[str]:
    """Names to try in turn for an output. A long stem is shortened."""
    return numbered_names(stem, mark, ".mp4")


def _key(path: Path) -> str:
    """Shared storage may not tell capitals apart."""
    return str(path).casefold()


class OutputFolder:
    """A name, once given, stays its input's in every later run, whatever other inputs come and go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.partials = path / _STATE_FOLDER / "partial"
        self._ledger = path / _STATE_FOLDER / "names.json"

    def plan(self, videos: dict[Path, Path]) -> list[Job]:
        """A job for each video that is not itself an output of this folder."""
        names = self._read_ledger()
        outputs = {self.path / name for name in names.values()}
        places = {source: place for source, place in videos.items() if source not in outputs}
        files = set(map(_key, names.values()))
        folders = {_key(folder) for name in (*names.values(), *places.values()) for folder in name.parents}
        for source, place in places.items():
            if source not in names:
                names[source] = self._free_name(place, files, folders)
                files.add(_key(names[source]))
        with written_whole(self._ledger, self.partials) as partial:
            partial.write_text(json.dumps({str(source): str(name) for source, name in names.items()}))
        return [Job(source, self.path / names[source], self.partials) for source in places]

    def _read_ledger(self) -> dict[Path, Path]:
        if not self._ledger.exists():
            return {}
        try:
            return {Path(source): Path(name) for source, name in json.loads(self._ledger.read_text()).items()}
        except (ValueError, TypeError, AttributeError):
            raise BatchError(f"{self._ledger} is damaged: restore it, or use another folder") from None

    def _free_name(self, place: Path, files: set[str], folders: set[str]) -> Path:
        blocked = any(_key(folder) in files or (self.path / folder).is_file() for folder in place.parents)
        folder = Path() if blocked else place.parent
        names = (folder / name for name in mp4_names(place.stem))
        return next(
            name
            for name in names
            if _key(name) not in files and _key(name) not in folders and not os.path.lexists(self.path / name)
        )


@contextmanager
def open_output_folder(path: Path) -> Iterator[OutputFolder]:
    """Keeps other runs out meanwhile, and clears away what dead workers have left."""
    folder = OutputFolder(path.resolve())
    folder.partials.parent.mkdir(parents=True, exist_ok=True)
    with (folder.partials.parent / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BatchError(f"another run is writing to {folder.path}") from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):  # Storage with no locks.
                raise
        shutil.rmtree(folder.partials, ignore_errors=True)
        folder.partials.mkdir(exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.partials, ignore_errors=True)
