"""With fixed GOPs, segmenters cut where the GOPs end, however far the encoder has read ahead of them."""

import pytest

ENCODER = "cudah264enc tune=high-quality speed-preset=ultrafast rc-lookahead=40 scenecut=false"
# Each cuts every two seconds, into a folder.
SEGMENTERS = {
    "hlssink2": "hlssink2 target-duration=2 max-files=0 location={0}/%03d.ts playlist-location={0}.m3u8",
    "hlssink": "mpegtsmux ! hlssink target-duration=2 max-files=0 location={0}/%03d.ts "
    "playlist-location={0}.m3u8",
    "dashsink": "dashsink target-duration=2 mpd-root-path={0}",
    "splitmuxsink": "splitmuxsink max-size-time=2000000000 send-keyframe-requests=true location={0}/%03d.mp4",
}


@pytest.fixture
def segment(shell, launch, tmp_path, pictures):
    """Cuts a file into a ladder, and gives for each rung the pictures of each segment, decoded alone."""

    def run(source, segmenter, heights, gop=60):
        folders = [f"rung{index}" for index in range(len(heights))]
        rungs = (
            f"t. ! queue ! {ENCODER} key-int-max={gop} output-height={height} ! h264parse "
            f"! {SEGMENTERS[segmenter].format(folder)}"
            for folder, height in zip(folders, heights, strict=True)
        )
        shell(f"mkdir {' '.join(folders)}")
        launch(f"gst-launch-1.0 -q filesrc location={source} ! decodebin ! tee name=t {' '.join(rungs)}")
        files = (
            sorted((tmp_path / folder).glob("*[0-9].*"), key=lambda path: (len(path.name), path.name))
            for folder in folders
        )
        return [pictures(*names) for names in files]

    return run


def make_source(shell, name, rate, frames):
    shell(f"ffmpeg -v error -f lavfi -i testsrc2=s=32x32:r={rate} -frames:v {frames} -c:v libx264 {name}")


def lengths(segments):
    return [len(pictures) for pictures in segments]


@pytest.mark.parametrize("segmenter", SEGMENTERS)
@pytest.mark.parametrize(
    ("source", "rate"),
    [("in.mp4", "30"), ("in.mp4", "30000/1001"), ("in.mkv", "30"), ("in.mkv", "30000/1001")],
)
def test_every_rung_is_cut_at_the_same_frames(segmenter, source, rate, shell, segment):
    make_source(shell, source, rate, 260)
    small, large, again = segment(source, segmenter, heights=[16, 32, 32])
    assert lengths(small) == lengths(large) == [60, 60, 60, 60, 20]
    assert again == large


@pytest.mark.parametrize("segmenter", SEGMENTERS)
def test_a_segment_may_hold_several_gops(segmenter, shell, segment):
    make_source(shell, "in.mp4", "30", 200)
    (segments,) = segment("in.mp4", segmenter, heights=[16], gop=30)
    assert lengths(segments) == [60, 60, 60, 20]


@pytest.mark.parametrize("segmenter", SEGMENTERS)
def test_segments_stay_even_once_29_97_is_a_whole_frame_behind_the_clock(segmenter, shell, segment):
    make_source(shell, "in.mkv", "30000/1001", 1220)
    (segments,) = segment("in.mkv", segmenter, heights=[16])
    assert lengths(segments) == [60] * 20 + [20]
