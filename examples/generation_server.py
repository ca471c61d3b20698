"""A server that generates a clip for each request, and replies with its MP4.

python examples/generation_server.py 8000
curl -o clip.mp4 'http://127.0.0.1:8000/?seed=3'
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import numpy.typing as npt

import cudah264

FPS = 16
SAMPLE_RATE = 24000


def generate(seed: int) -> tuple[npt.NDArray[np.float16], npt.NDArray[np.float64]]:
    """Stands in for a model, whose frames would be a CUDA tensor: channels by time by height by width."""
    channel, time, row, column = np.ogrid[:3, :17, :96, :160]
    frames = np.sin(seed + 2 * channel + (row + column + 4 * time) / 20)
    sound = 0.2 * np.sin(2 * np.pi * 440 * np.arange(17 * SAMPLE_RATE // FPS) / SAMPLE_RATE)
    return frames.astype(np.float16), sound


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        seed = parse_qs(urlsplit(self.path).query).get("seed", ["0"])[0]
        if not (seed.isdecimal() and len(seed) < 10):
            self.send_error(400, "seed must be a whole number of up to 9 digits")
            return
        frames, sound = generate(int(seed))
        mp4 = cudah264.encode(
            frames, fps=FPS, layout="CTHW", value_range=(-1, 1), audio=sound, sample_rate=SAMPLE_RATE
        )
        self.send_response(200)
        self.send_header("Content-Type", "video/mp4")
        self.send_header("Content-Length", str(len(mp4)))
        self.end_headers()
        self.wfile.write(mp4)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
