"""A live WebRTC track for aiortc, which is handed our packets in place of frames to encode.

python examples/aiortc_track.py

This calls itself on 127.0.0.1. A server would send the offer and the answer over its own signalling.
"""

import asyncio
import time
from fractions import Fraction
from typing import Any
from unittest import mock

import av
import numpy as np
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCRtpSender

import cudah264

WIDTH, HEIGHT, FPS = 320, 176, 15


def render(number: int) -> Any:
    """Stands in for a renderer or a model, whose frame may be a CUDA tensor: a bar that moves."""
    frame = np.full((HEIGHT, WIDTH, 3), (0, 60, 120), np.uint8)
    frame[:, 8 * number % WIDTH :][:, :8] = 255
    return frame


class EncodedTrack(MediaStreamTrack):
    kind = "video"

    def __init__(self) -> None:
        super().__init__()
        # aiortc offers this profile alone. It keeps a receiver's request for a key frame to itself, so a
        # key frame comes every second.
        self._encoder = cudah264.Encoder(
            WIDTH, HEIGHT, FPS, bitrate=500, profile="constrained-baseline", key_int_max=FPS
        )
        self._start = 0.0
        self._number = 0

    async def recv(self) -> Any:
        self._start = self._start or time.monotonic()
        await asyncio.sleep(self._start + self._number / FPS - time.monotonic())
        (coded,) = await asyncio.to_thread(self._encoder.encode, render(self._number))
        self._number += 1
        packet = av.Packet(coded.data)
        packet.pts, packet.time_base = coded.pts, Fraction(1, FPS)
        return packet


def add_h264_track(connection: RTCPeerConnection, track: MediaStreamTrack) -> None:
    """Without the preference, aiortc would label our packets as VP8."""
    codecs = RTCRtpSender.getCapabilities("video").codecs
    transceiver = connection.addTransceiver(track, "sendonly")
    transceiver.setCodecPreferences(
        [codec for codec in codecs if codec.mimeType in ("video/H264", "video/rtx")]
    )


async def call(frames: int) -> None:
    sender, receiver = (RTCPeerConnection(RTCConfiguration(iceServers=[])) for _ in range(2))
    try:
        add_h264_track(sender, EncodedTrack())
        await sender.setLocalDescription(await sender.createOffer())
        await receiver.setRemoteDescription(sender.localDescription)
        await receiver.setLocalDescription(await receiver.createAnswer())
        await sender.setRemoteDescription(receiver.localDescription)
        for _ in range(frames):
            frame: Any = await asyncio.wait_for(receiver.getReceivers()[0].track.recv(), 30)
            bar = (frame.to_ndarray(format="rgb24")[HEIGHT // 2, :, 0] > 128).argmax()
            print(f"received {frame.width}x{frame.height} with the bar at {bar}")
    finally:
        await sender.close()
        await receiver.close()


if __name__ == "__main__":
    # Left alone, aiortc offers every address of the machine but this one.
    with mock.patch("aioice.ice.get_host_addresses", return_value=["127.0.0.1"]):
        asyncio.run(call(20))
