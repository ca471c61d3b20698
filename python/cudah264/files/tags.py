"""Tags, chapters and dispositions: copied to the output, and then looked for in it."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

import av
from av.stream import Disposition, Stream

# These describe how the input was coded or stored, which is no longer true of the output.
_OUTDATED = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder(_options)?|vendor_id|alpha_mode|rotate|variant_bitrate"
    r"|software|metadata(creator|date)|has(audio|video|metadata|keyframes)|canseektoend|(audio|video|data)size"
    r"|last(keyframe)?(timestamp|location)|audiodelay"
    r"|itunsmpb|(duration|bps|number_of_frames|number_of_bytes|_statistics_\w+)(-\w+)?",
    re.IGNORECASE,
)
# A WMV must state a date, and one that has none states this. FFmpeg passes it on from version 9.
_NO_DATE = ("creation_time", "1970-01-01T00:00:00.000000Z")
# Apple's phones have their own names for these.
_SYNONYMS = {"location": "com.apple.quicktime.location.ISO6709", "date": "com.apple.quicktime.creationdate"}


def _current(tags: Mapping[str, str]) -> dict[str, str]:
    stated = {name: text for name, text in tags.items() if text and (name, text) != _NO_DATE}
    return {name: text for name, text in stated.items() if not _OUTDATED.fullmatch(name)}


def _title(stream: Stream) -> str:
    """FFmpeg reads an MP4 track's title as its name."""
    tags = {name.lower(): text for name, text in stream.metadata.items()}
    return tags.get("title") or tags.get("name", "")


def has_vendor_tags(source: av.container.InputContainer) -> bool:
    """Such as a phone's make and model, for which MP4 has no box of their own."""
    return any(name.lower().startswith("com.") for name in source.metadata)


def copy_file_tags(
    source: av.container.InputContainer, output: av.container.OutputContainer, origin: Fraction
) -> None:
    tags = _current(source.metadata)
    for name, synonym in _SYNONYMS.items():
        if synonym in tags:
            tags.setdefault(name, tags[synonym])
    output.metadata.update(tags)
    chapters: list[av.container.Chapter] = []
    for chapter in source.chapters():
        time_base = chapter["time_base"] or Fraction(1, 1000)
        start, end = (
            round((time * time_base - origin) * 1000) for time in (chapter["start"], chapter["end"])
        )
        if end > 0 or start >= 0:
            chapter["id"], chapter["time_base"] = len(chapters) + 1, Fraction(1, 1000)
            chapter["start"], chapter["end"] = max(start, 0), max(start, end)
            chapters.append(chapter)
    output.set_chapters(chapters)


def copy_track_tags(source: Stream, output: Stream, is_mp4: bool) -> None:
    output.metadata.update(_current(source.metadata))
    output.metadata.pop("name", None)
    if title := _title(source):
        output.metadata["title"] = title
        if is_mp4:  # Most players show this one.
            output.metadata["handler_name"] = title
    output.disposition = source.disposition & ~Disposition.multilayer


def missing_from(
    written: av.container.InputContainer, source: av.container.InputContainer, tracks: list[Stream]
) -> Iterator[str]:
    """Names what the output could not hold. `tracks` are those of the input that it has, in its order."""
    found = {name.lower() for tags in (written, *written.streams) for name in tags.metadata}
    if lost := [name for name in _current(source.metadata) if name.lower() not in found]:
        yield (
            f"the tag {lost[0]} is left out" if len(lost) == 1 else f"the tags {', '.join(lost)} are left out"
        )
    if source.chapters() and not written.chapters():
        yield "its chapters are left out"
    for kind in ("video", "audio", "subtitle"):
        copies = (stream for stream in written.streams if stream.type == kind)
        originals = (stream for stream in tracks if stream.type == kind)
        for number, (original, copy) in enumerate(zip(originals, copies, strict=False), 1):
            marks = original.disposition & ~copy.disposition & ~(Disposition.default | Disposition.multilayer)
            lost = [f"mark {mark.name}" for mark in Disposition if mark & marks]
            if _title(original) and not _title(copy):
                lost.append("title")
            if original.language not in (None, "und") and copy.language in (None, "und"):
                lost.append("language")
            yield from (f"the {what} of {kind} track {number} is left out" for what in lost)
