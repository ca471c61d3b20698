"""Audio is in step with the frames to the sample."""

import io
from fractions import Fraction

import numpy as np
import pytest
from movies import clip, opened, sound_of

import cudah264


def chirp(rate, seconds=0.5, channels=1):
    time = np.arange(round(rate * seconds)) / rate
    return np.stack([0.5 * np.sin(2 * np.pi * (300 + 200 * c + 1500 * time) * time) for c in range(channels)])


def assert_in_step(movie, source):
    heard, _ = sound_of(movie)
    assert len(heard) == len(source)
    assert 0 <= heard.shape[1] - source.shape[1] < 1024
    for got, wanted in zip(heard[:, : source.shape[1]], source, strict=True):
        errors = [np.std(np.roll(got, shift) - wanted) for shift in (-1, 0, 1)]
        assert errors[1] == min(errors) < 0.03
    with opened(movie) as container:
        assert next(container.decode(video=0)).time == 0


@pytest.mark.parametrize("fragmented", [False, True])
@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_the_first_sample_sounds_with_the_first_frame(rate, fragmented):
    source = chirp(rate, channels=2)
    assert_in_step(cudah264.encode(clip(12), audio=source, sample_rate=rate, fragmented=fragmented), source)


def test_the_sound_ends_at_its_last_sample():
    with opened(cudah264.encode(clip(), audio=chirp(48000)[:, :12345], sample_rate=48000)) as container:
        stream = container.streams.audio[0]
        assert stream.duration * stream.time_base == Fraction(12345, 48000)


def test_a_rate_that_aac_lacks_is_resampled_in_step():
    assert_in_step(cudah264.encode(clip(12), audio=chirp(20000), sample_rate=20000), chirp(48000))


def test_samples_may_have_any_usual_shape_and_type():
    mono, stereo = chirp(16000), chirp(16000, channels=2)
    for given, source in [(mono[0], mono), (stereo.T, stereo), ((stereo * 32767).astype(np.int16), stereo)]:
        assert_in_step(cudah264.encode(clip(), audio=given, sample_rate=16000), source)


@pytest.mark.parametrize("fragmented", [False, True])
def test_sound_written_in_pieces_stays_in_step(fragmented):
    source, file = chirp(24000, 1.5, channels=2), io.BytesIO()
    with cudah264.Writer(file, fps=24, sample_rate=24000, fragmented=fragmented) as writer:
        for frame, piece in zip(clip(36), np.split(source, 36, axis=1), strict=True):
            writer.write(frame, audio=piece)
    assert_in_step(file.getvalue(), source)


def test_a_long_sound_is_interleaved_with_the_frames():
    mp4 = cudah264.encode(clip(30, 16, 16), fps=1, audio=np.zeros(30 * 8000), sample_rate=8000)
    with opened(mp4) as container:
        packets = sorted((p.pos, float(p.dts * p.time_base)) for p in container.demux() if p.size)
    assert np.diff([time for _, time in packets]).min() > -2


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (chirp(16000), None, "sample_rate"),
        (chirp(16000), 44.1, "sample_rate"),
        (chirp(16000) * 32767, 16000, "audio must be floats from -1 to 1"),
        (chirp(16000) * np.nan, 16000, "audio.*nan"),
        (np.zeros(100, np.int64), 16000, "audio.*int64"),
        (np.zeros((100, 100)), 16000, "audio must have the shape"),
    ],
)
def test_sound_that_cannot_be_meant_is_refused_by_name(audio, rate, message):
    with pytest.raises(ValueError, match=message):
        cudah264.encode(clip(), audio=audio, sample_rate=rate)
