"""Writes episodes for training, with a key frame every 2 frames, so that any frame is quick to read.

python examples/write_dataset.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt

import cudah264


def record(episode: int) -> npt.NDArray[np.uint8]:
    """Stands in for a camera or a simulator: a square that crosses the picture."""
    frames = np.full((20, 96, 128, 3), 40 * episode, np.uint8)
    for time, frame in enumerate(frames):
        frame[40:56, 5 * time : 5 * time + 16] = 255
    return frames


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    episodes = map(record, range(4))
    # Without scenecut, the key frames are exactly the even ones.
    mp4s = cudah264.encode_many(episodes, fps=30, key_int_max=2, scenecut=0, quantizer=20)
    for number, mp4 in enumerate(mp4s):
        (folder / f"episode_{number:06}.mp4").write_bytes(mp4)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
