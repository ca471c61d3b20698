"""Puts right the colours that FFmpeg's decoders state for frames around a change between SDR and HDR."""

import av

_UNSPECIFIED = 2
_BT2020_PRIMARIES = 9
_HLG = 18


class ColourTags:
    def __init__(self) -> None:
        self._untagged: tuple[int, int, int] | None = None  # Of the latest frame, if it named no transfer.
        self._has_seen_wide_hlg = False

    def correct(self, frame: av.VideoFrame) -> None:
        """Takes every frame, in order."""
        # A part's last frames come out after the next part's header, and get from it the tags that they lack.
        if self._untagged and not frame.key_frame and frame.color_trc != _UNSPECIFIED:
            frame.color_primaries, frame.colorspace, frame.color_range = self._untagged
            frame.color_trc = _UNSPECIFIED
        # HLG is mostly stated in an SEI, which the decoder never forgets. The primaries show where it ends.
        if frame.color_trc == _HLG and frame.color_primaries == _BT2020_PRIMARIES:
            self._has_seen_wide_hlg = True
        elif frame.color_trc == _HLG and self._has_seen_wide_hlg:
            frame.color_trc = _UNSPECIFIED
        tags = frame.color_primaries, frame.colorspace, frame.color_range
        self._untagged = tags if frame.color_trc == _UNSPECIFIED else None
