"""The examples and the manual's code, judged at the receiver."""

import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
from movies import boxes, decode, opened, shows, sound_of

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def test_the_server_replies_with_a_movie_that_plays_as_it_arrives():
    command = [sys.executable, EXAMPLES / "generation_server.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            reply = direct.open(server.stdout.readline().strip() + "?seed=3", timeout=60)
            mp4 = reply.read()
        finally:
            server.terminate()
    assert reply.headers["Content-Type"] == "video/mp4"
    assert boxes(mp4).index("moov") < boxes(mp4).index("mdat")
    time, row, column, channel = np.ogrid[:17, :96, :160, :3]
    assert shows(mp4, 127.5 + 127.5 * np.sin(3 + 2 * channel + (row + column + 4 * time) / 20))
    assert 0.1 < sound_of(mp4)[0].std() < 0.2


def test_any_frame_of_the_dataset_is_at_most_one_past_a_key_frame(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "write_dataset.py", tmp_path], check=True)
    episodes = sorted(tmp_path.iterdir())
    assert [round(decode(path)[0, 0, 0, 0] / 40) for path in episodes] == [0, 1, 2, 3]
    with opened(episodes[1]) as container:
        assert [bool(frame.key_frame) for frame in container.decode(video=0)] == [True, False] * 10
        stream = container.streams.video[0]
        container.seek(round(13 / 30 / stream.time_base), stream=stream)
        frame = next(container.decode(stream))
        assert (frame.to_ndarray(format="gray")[48] > 128).argmax() == 5 * 12


def test_an_aiortc_peer_shows_the_live_track():
    command = [sys.executable, EXAMPLES / "aiortc_track.py"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert shown.splitlines() == [f"received 320x176 with the bar at {8 * number}" for number in range(20)]


def test_the_guides_code_runs(script, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide/python.md").read_text(), re.DOTALL)
    given = """
from movies import clip
frames, samples = clip(), np.zeros(12000)
video, clips, chunks = (frames / 127.5 - 1).transpose(3, 0, 1, 2), [frames] * 2, [frames] * 2
camera, send = np.zeros((1, 720, 1280, 3), np.uint8), print
"""
    script(given + "".join(blocks))
    assert len(decode(tmp_path / "clip.mp4")) == 6
    assert len(decode(tmp_path / "long.mp4")) == 12
