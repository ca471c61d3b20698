"""Audio, subtitles, chapters and tags are kept, in step, or else named."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from media import (
    PICTURE,
    TONE,
    assert_looks_the_same,
    click,
    click_times,
    ffmpeg,
    frame_times,
    probe,
    tracks,
    transport_stream,
)

CUES = "1\n00:00:00,100 --> 00:00:00,500\nÉté\n\n2\n00:00:00,300 --> 00:00:00,800\n<i>Two</i>\n"


@pytest.mark.parametrize(
    ("name", "codecs", "audio"),
    [
        ("silent.mp4", "-an", []),
        ("plain.mp4", "", ["aac"]),
        ("broadcast.ts", "-c:v mpeg2video -c:a aac", ["aac"]),
        ("cinema.ts", "-ac 2 -ar 48000 -c:v h264 -c:a dca -strict -2", ["aac"]),
        ("web.webm", "-c:v libvpx -c:a libopus", ["aac"]),
        ("old.avi", "-c:v mjpeg -c:a pcm_s16le", ["aac"]),
        ("divx.avi", "-c:v mpeg4 -c:a libmp3lame", ["mp3"]),
        ("deep.mkv", "-pix_fmt yuv420p10le -c:a libmp3lame", ["mp3"]),
        ("two.mkv", "-map 0 -map 1 -map 1 -c:a:0 ac3 -c:a:1 flac", ["ac3", "aac"]),
        ("bare.h264", "-an", []),
    ],
)
def test_every_frame_and_every_audio_track_is_kept(encode, name, codecs, audio):
    ffmpeg(f"{PICTURE} {TONE} {codecs} {name}")
    encode(name, "out.mp4")
    video, *others = tracks("out.mp4")
    assert (video["codec_name"], video["profile"], video["pix_fmt"][-4:]) == ("h264", "High", "420p")
    assert [track["codec_name"] for track in others] == audio
    for track in (video, *others):
        assert float(track["duration"]) == pytest.approx(1, abs=0.1)
        assert float(track["start_time"]) == pytest.approx(0, abs=0.05)
    assert_looks_the_same("out.mp4", name)


def test_mp3_of_a_low_rate_is_copied(encode):
    ffmpeg(f"{PICTURE} {TONE} -ar 11025 -c:a libmp3lame in.flv")
    encode("in.flv", "out.mp4")
    assert [tracks("out.mp4")[1][field] for field in ("codec_name", "sample_rate")] == ["mp3", "11025"]


def test_aac_is_copied_as_it_is(encode):
    ffmpeg(f"{PICTURE} {TONE} -c:a aac in.mp4")
    encode("in.mp4", "out.mp4")
    theirs, ours = (ffmpeg(f"-i {path} -vn -c copy -f adts -") for path in ("in.mp4", "out.mp4"))
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "rate", "codec", "output"),
    [
        ("in.mov", 48000, "pcm_s16le", "out.mp4"),
        ("in.mov", 8000, "pcm_s16le", "out.mov"),
        ("in.mov", 192000, "pcm_s24le", "out.mp4"),
        ("in.mov", 37800, "pcm_s16le", "out.ts"),
        ("in.mov", 44100, "pcm_s16le", "out.mkv"),
        ("in.mkv", 48000, "libopus", "out.mp4"),
        ("in.mkv", 44100, "libvorbis", "out.mp4"),
        ("in.mp4", 44100, "aac", "out.mp4"),
        ("in.mp4", 44100, "aac", "out.mkv"),
        ("in.mp4", 48000, "ac3", "out.mp4"),
        ("in.ts", 48000, "aac", "out.mkv"),
        ("in.ts", 48000, "mp2", "out.mp4"),
    ],
)
def test_sound_stays_in_step(encode, name, rate, codec, output):
    ffmpeg(f"{PICTURE} {click(0.5, rate)} -c:v h264 -c:a {codec} {name}")
    encode(name, output)
    assert click_times(output) == pytest.approx([click_times(name)[0]], abs=0.004)


@pytest.mark.parametrize("delays", [(0, 0.32), (0.32, 0)])
def test_a_track_that_starts_late_stays_in_step(encode, delays):
    inputs = f"-itsoffset {delays[0]} {PICTURE} -itsoffset {delays[1]} {click(0.5, 48000)}"
    ffmpeg(f"{inputs} -fps_mode passthrough -c:a flac in.mkv")
    encode("in.mkv", "out.mp4")
    assert click_times("out.mp4") == pytest.approx([0.5 + delays[1] - delays[0]], abs=0.004)


def test_a_gap_in_the_sound_becomes_silence(encode):
    ffmpeg(f"""{PICTURE} {click(0.8, 48000)} -af "aselect='not(between(t,0.2,0.5))'" -c:a pcm_s16le in.mkv""")
    encode("in.mkv", "out.mp4")
    sound = np.frombuffer(ffmpeg("-i out.mp4 -f f32le -"), "f4")  # With no regard for the packets' times.
    assert np.argmax(sound > 0.3) / 48000 == pytest.approx(0.8, abs=0.004)


@pytest.mark.parametrize("codecs", [("aac", "aac"), ("mp2", "mp2 -ac 2 -ar 32000")])
def test_recordings_that_were_put_end_to_end_play_on_in_step(encode, codecs):
    parts = (transport_stream(f"{PICTURE} {click(0.5, 48000)} -c:a {codec}") for codec in codecs)
    Path("in.ts").write_bytes(b"".join(parts))
    encode("in.ts", "out.mp4")
    times = np.array(frame_times("out.mp4"))
    assert len(times) == 50 and 0.039 < np.diff(times).min() <= np.diff(times).max() < 0.1
    assert click_times("out.mp4") == pytest.approx(times[[0, 25]] - times[0] + 0.5, abs=0.025)


def test_an_audio_track_without_samples_is_named(encode):
    ffmpeg(f"{PICTURE} -itsoffset 3 {TONE} -bf 0 -c:a pcm_s16le late.mkv")
    ffmpeg("-i late.mkv -t 1 -c copy in.mkv")
    assert "pcm_s16le audio holds nothing" in encode("in.mkv", "out.mp4").err
    assert [(track["nb_read_frames"], track["duration"]) for track in tracks("out.mp4")] == [
        ("25", "1.000000")
    ]


def test_channels_that_aac_cannot_hold_are_named(encode):
    ffmpeg(f"{PICTURE} {TONE} -af pan=8c|c0=c0 -c:a pcm_s16le in.mkv")
    assert "8 channels, those after the first 6 are left out" in encode("in.mkv", "out.mp4").err
    sound = np.frombuffer(ffmpeg("-i out.mp4 -f s16le -"), np.int16).reshape(-1, 6)
    assert list(np.abs(sound).mean(axis=0) > 1000) == [True] + [False] * 5


@pytest.mark.parametrize(("layout", "channels"), [("7.1", 6), ("5.1(side)", 6), ("quad", 4), ("2.1", 3)])
def test_the_last_speaker_keeps_its_sound(encode, layout, channels):
    silent = "0|" * (7 if layout == "7.1" else channels - 1)
    ffmpeg(f"{PICTURE} -f lavfi -i aevalsrc={silent}sin(400*t)/4:d=1:c={layout} -c:a flac in.mkv")
    encode("in.mkv", "out.mp4")
    assert tracks("out.mp4")[1]["channels"] == channels
    sound = np.frombuffer(ffmpeg("-i out.mp4 -f s16le -"), np.int16).reshape(-1, channels)
    assert list(np.abs(sound).mean(axis=0) > 500) == [False] * (channels - 1) + [True]


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_audio_tracks_keep_their_languages_titles_and_marks(encode, output):
    first = "-metadata:s:a:0 language=fre -metadata:s:a:0 title=Réalisateur -disposition:a:0 comment"
    second = "-metadata:s:a:1 language=jpn -metadata:s:a:1 title=Main -disposition:a:1 default"
    ffmpeg(f"{PICTURE} {TONE} -map 0 -map 1 -map 1 -c:a:0 aac -c:a:1 flac {first} {second} in.mkv")
    assert encode("in.mkv", output).err == ""
    title = "title" if output == "out.mkv" else "handler_name"
    found = [
        (
            track["tags"]["language"],
            track["tags"][title],
            [mark for mark, on in track["disposition"].items() if on],
        )
        for track in tracks(output)[1:]
    ]
    assert found == [("fre", "Réalisateur", ["comment"]), ("jpn", "Main", ["default"])]


def make_tagged(name, more=""):
    chapters = (f"[CHAPTER]\nTIMEBASE=1/10\nSTART={n}\nEND={n + 5}\ntitle=At {n}\n" for n in (0, 5))
    Path("chapters").write_text(";FFMETADATA1\n" + "".join(chapters))
    tags = "-metadata creation_time=2020-05-04T10:11:12Z -metadata title=Trip"
    ffmpeg(f"{PICTURE} -i chapters -map 0 -map_chapters 1 {tags} {more} {name}")


@pytest.mark.parametrize(
    ("place", "output"),
    [
        ("-metadata location=", "out.mp4"),
        ("-metadata location=", "out.mov"),
        ("-metadata location=", "out.mkv"),
        ("-movflags use_metadata_tags -metadata com.apple.quicktime.location.ISO6709=", "out.mp4"),
    ],
)
def test_date_place_title_and_chapters_are_kept(encode, place, output):
    make_tagged("in.mov", f"{place}+10.0000+020.0000/")
    assert encode("in.mov", output).err == ""
    found = probe(output, "-show_format", "-show_chapters")
    tags = {name.lower(): text for name, text in found["format"]["tags"].items()}
    assert (tags["creation_time"][:19], tags["title"]) == ("2020-05-04T10:11:12", "Trip")
    assert tags["location"] == "+10.0000+020.0000/"
    chapters = [(float(chapter["start_time"]), chapter["tags"]["title"]) for chapter in found["chapters"]]
    assert chapters == [(0, "At 0"), (0.5, "At 5")]


def test_tags_that_the_container_cannot_hold_are_named(encode):
    make_tagged("in.mkv", "-metadata MOOD=calm -metadata:s:v title=Left")
    assert encode("in.mkv", "out.mp4").err == "cudah264: the tag MOOD is left out\n"
    notes = encode("in.mkv", "out.ts").err
    for lost in ("creation_time", "its chapters are left out", "the title of video track 1 is left out"):
        assert lost in notes


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_tags_that_are_not_utf8_keep_their_bytes(encode, output):
    of_file, of_track = b"Caf\xe9 du film", b"Piste \xe0 gauche"
    tags = f"-metadata 'title={os.fsdecode(of_file)}' -metadata:s:v 'title={os.fsdecode(of_track)}'"
    ffmpeg(f"{PICTURE} {tags} in.mkv")
    assert encode("in.mkv", output).err == ""
    assert of_file in Path(output).read_bytes()
    assert of_track in Path(output).read_bytes()


def cues_of(path):
    text = ffmpeg(f"-i {path} -map 0:s:0 -f srt -").decode().replace("\r", "")
    return re.findall(
        r"00:00:00,(\d+) --> 00:00:00,(\d+)\n(.+?)\n\n", re.sub("</?font.*?>", "", text), re.DOTALL
    )


@pytest.mark.parametrize("codec", ["srt", "ass", "webvtt"])
def test_text_subtitles_are_kept_and_an_mp4_shows_those_that_overlap_together(encode, codec):
    Path("cues.srt").write_text(CUES)
    ffmpeg(f"{PICTURE} -i cues.srt -c:s {codec} -metadata:s:s language=fre in.mkv")
    for source, output in (("in.mkv", "out.mp4"), ("in.mkv", "out.mkv"), ("out.mp4", "again.mkv")):
        assert encode(source, output).err == ""
        assert tracks(output)[1]["tags"]["language"] == "fre"
    assert cues_of("out.mkv") == cues_of("in.mkv")
    pieces = [("100", "300", "Été"), ("300", "500", "Été\n<i>Two</i>"), ("500", "800", "<i>Two</i>")]
    assert cues_of("out.mp4") == cues_of("again.mkv") == pieces


def test_tracks_that_are_left_out_are_named(encode):
    Path("cues.srt").write_text(CUES)
    font = "-attach cues.srt -metadata:s:t mimetype=font/ttf -metadata:s:t filename=a.ttf"
    ffmpeg(f"{PICTURE} -i cues.srt -map 0 -map 0 -map 1 -c:v:1 ffv1 {font} in.mkv")
    notes = encode("in.mkv", "out.ts").err
    for lost in ("a track of ffv1 video", "a track of ass subtitles", "the attachment a.ttf"):
        assert f"{lost} is left out" in notes
    assert "a.ttf" not in encode("in.mkv", "out.mkv").err
    assert tracks("out.mkv")[-1]["tags"]["filename"] == "a.ttf"
