"""The input of `transcode` and `encode.main` where they are given none."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

_PICTURE_AND_TONE = "testsrc2=size=640x360:rate=30:duration=3[out0];sine=duration=3[out1]"


@contextmanager
def sample_file() -> Iterator[Path]:
    """Three seconds of moving colour bars and a tone, uncompressed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.nut")
        with av.open(_PICTURE_AND_TONE, format="lavfi") as made, av.open(str(path), "w") as file:
            video = file.add_stream("rawvideo", 30, width=640, height=360)
            audio = file.add_stream("pcm_s16le", 44100, layout="mono")
            for frame in made.decode():
                if isinstance(frame, av.VideoFrame):
                    file.mux(video.encode(frame))
                elif isinstance(frame, av.AudioFrame):
                    file.mux(audio.encode(frame))
        yield path
