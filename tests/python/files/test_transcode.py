"""`transcode` inside a long-lived process, and the way from NVDEC back to software."""

import dataclasses
import gc
import os
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import pytest
from media import PICTURE, TONE, ffmpeg, shown, transport_stream

from cudah264.files import decoding, nvdec, reading
from cudah264.files.decoding import VideoDecoder
from cudah264.files.pictures import Fitter
from cudah264.files.transcode import TranscodeError, transcode
from cudah264.session import Session

FAST = {"speed-preset": "ultrafast"}


def test_an_input_that_stalls_is_named_and_what_it_gave_is_kept(monkeypatch):
    def lose_patience_once_all_is_read(_):
        if not select.select([out], [], [], 0)[0]:
            monkeypatch.setattr(reading, "PATIENCE_SECONDS", 0.5)

    monkeypatch.setattr(reading, "_SECONDS_TO_LET_GO", 60)
    out, into = os.pipe()
    os.write(into, transport_stream(PICTURE))
    with open(out, "rb") as pipe, open(into, "wb"), pytest.raises(TranscodeError) as failure:
        transcode(pipe, Path("out.mp4"), FAST, lose_patience_once_all_is_read)
    assert str(failure.value).startswith("its decoder stopped before the end") and failure.value.kept
    assert len(shown("out.mp4")) == 25


def test_a_stop_ends_the_wait_for_a_pipe():
    stop = threading.Event()
    out, into = os.pipe()
    with open(out, "rb") as pipe, open(into, "wb"), pytest.raises(TranscodeError, match="interrupted"):
        transcode(pipe, Path("out.mp4"), FAST, lambda _: stop.set(), stop)
    assert os.listdir() == []


def test_names_may_be_text_and_a_good_file_logs_no_error(caplog):
    ffmpeg(f"{PICTURE} in.mkv")
    assert transcode("in.mkv", "out.mp4", FAST).frames == len(shown("out.mp4")) == 25
    assert caplog.messages == []


def test_progress_counts_what_is_encoded_and_not_what_is_read(monkeypatch):
    def send_and_be_seen(session, *arguments, send=Session.send, **options):
        packets = send(session, *arguments, **options) + session.wait_for_packets()
        reports = len(seen)
        while len(seen) < reports + 2:  # The first may have been made earlier.
            time.sleep(0.01)
        at_rest.append(seen[reports + 1])
        return packets

    monkeypatch.setattr(Session, "send", send_and_be_seen)
    ffmpeg(f"{PICTURE} -frames:v 10 in.mkv")  # All ten are read long before the first is written.
    seen, at_rest = [], []
    transcode(Path("in.mkv"), Path("out.mp4"), {"rc-lookahead": "3", "bframes": "0"}, seen.append)
    midway = [progress for progress in at_rest if 0 < progress.frames < 8]
    assert midway and all(abs(progress.fraction - progress.frames / 10) < 0.05 for progress in midway), seen


def test_threads_of_one_process_transcode_alike_and_leak_no_files():
    def wave(first):
        with ThreadPoolExecutor(3) as threads:
            outputs = [Path(f"{n}.mp4") for n in range(first, first + 6)]
            results = list(threads.map(lambda output: transcode(Path("in.mkv"), output, FAST), outputs))
        assert [result.frames for result in results] == [10] * 6
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    ffmpeg(f"{PICTURE} {TONE} -t 0.4 in.mkv")
    assert wave(0) >= wave(6), "file descriptors leak"
    assert len({Path(f"{n}.mp4").read_bytes() for n in range(12)}) == 1


def test_while_frames_are_decoded_no_other_thread_frees_one(monkeypatch):
    """With NVDEC that can hang the process."""
    freed_by, decoding_goes_on = [], threading.Event()

    class Watched:
        def __init__(self, frame):
            self.frame = frame

        def __del__(self):
            if decoding_goes_on.is_set():
                freed_by.append(threading.current_thread().name)

    def fit(*arguments, fit=Fitter.fit):
        decoding_goes_on.set()
        picture = fit(*arguments)
        return dataclasses.replace(picture, owner=Watched(picture.owner))

    monkeypatch.setattr(Fitter, "fit", fit)
    monkeypatch.setattr(VideoDecoder, "close", lambda _: decoding_goes_on.clear())
    ffmpeg(f"{PICTURE} -c:v ffv1 -vf fps=60 in.mkv")
    transcode("in.mkv", "out.mp4", FAST)
    assert set(freed_by) == {"cudah264-reader"} and len(freed_by) > 30


class FailingDecoder:
    """Stands in for NVDEC, which may turn a stream down at any packet."""

    def __init__(self, software, packets):
        self._decoder = av.CodecContext.create(software.name, "r")
        self._decoder.extradata = software.extradata
        self._packets_left = packets

    def decode(self, packet):
        self._packets_left -= 1
        if self._packets_left < 0:
            raise OSError("refused")
        return self._decoder.decode(packet)


def decoded(name, gpu):
    with av.open(name) as container:
        decoder = VideoDecoder(container.streams.video[0], gpu)
        packets = [*(packet for packet in container.demux() if packet.size), None]
        frames = [frame.to_ndarray().tobytes() for packet in packets for frame in decoder.decode(packet)]
        return frames, decoder.name


needs_pyav_18 = pytest.mark.skipif(av.__version__.startswith("17."), reason="NVDEC needs PyAV 18")


@needs_pyav_18
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", "-g 8"),
        ("in.h264", "-g 8"),
        ("open-gop.mkv", "-x264-params keyint=8:open-gop=1:b-adapt=0"),
        ("in.ts", "-c:v mpeg2video -g 9 -bf 2"),
    ],
)
def test_software_takes_over_from_nvdec_at_any_packet_with_no_frame_lost_or_doubled(
    monkeypatch, name, options
):
    ffmpeg(f"{PICTURE} {options} {name}")
    right, _ = decoded(name, None)
    assert len(set(right)) == 25
    for good in range(27):
        monkeypatch.setattr(nvdec, "open_decoder", lambda software, _, n=good: FailingDecoder(software, n))
        frames, decoder_name = decoded(name, 0)
        assert [right.index(frame) for frame in frames] == list(range(25)), good
        assert ("NVDEC" in decoder_name) == (good == 26)


@needs_pyav_18
def test_no_frame_is_lost_where_nvdec_would_fail_further_from_a_key_frame_than_packets_are_kept(monkeypatch):
    ffmpeg(f"{PICTURE} -g 100 in.mp4")
    # More than FFmpeg's 16 threads can delay the first frame by.
    monkeypatch.setattr(decoding, "_MOST_KEPT_PACKETS", 20)
    monkeypatch.setattr(nvdec, "open_decoder", lambda software, _: FailingDecoder(software, 23))
    assert decoded("in.mp4", 0) == decoded("in.mp4", None)
