"""Inspection of videos."""

from collections.abc import Generator
from contextlib import closing, suppress
from fractions import Fraction
from functools import partial
from itertools import chain, islice

import av
from PIL import Image

from approval_svc.decoding import clips, containers, durations, filters, frames, posters, tags
from approval_svc.decoding.clips import Clip
from approval_svc.decoding.model import Inspection, Unusable
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.domain.limits import Limits

TITLE_KEYS = ("title", "com.apple.quicktime.title", "com.apple.quicktime.displayname")
KEYWORD_KEYS = ("keywords", "com.apple.quicktime.keywords")

# After a dull first frame the search for a poster decodes this much of the opening, then one
# frame at each of these shares of the duration.
SEARCHED_FRAMES = 250
SEARCHED_PIXELS = 200_000_000
SEARCHED_SHARES = (0.1, 0.25, 0.5, 0.75, 0.95)
# A frame's contrast is judged at this size.
SAMPLE_SIZE = (48, 48)


def inspect(file: RangeFile, found: Format, filename: str, limits: Limits) -> Inspection:
    with clips.probe(file, found, limits) as (clip, container):
        duration = clip.stated_seconds or durations.measured_seconds(container, file, found)
        metadata = {key.lower(): _text(value, found) for key, value in container.metadata.items()}
        lacks_alpha = frames.has_separate_alpha(container.streams[clip.video_index])
    candidates = _later_candidates(clip, file, found, skip=0 if lacks_alpha else 1)
    first = next(candidates, clip.first_frame) if lacks_alpha else clip.first_frame
    with closing(candidates):
        frame = posters.choose(chain([first], candidates), partial(_sample, clip))
    suggested = tags.suggest(
        filename,
        clip.size,
        traits={"hdr": clip.colours.is_hdr, "silent": not clip.audio_indexes},
        titles=[metadata.get(key, "") for key in TITLE_KEYS],
        keyword_lists=[metadata.get(key, "") for key in KEYWORD_KEYS],
    )
    poster = posters.to_jpeg(render(clip, frame))
    return Inspection(
        "video", found.content_type, *clip.size, duration, poster, suggested, clip.is_trimmed
    )


def _text(tag: str, found: Format) -> str:
    names_no_encoding = found.parser in ("avi", "flv")
    return tags.decode(tag.encode(errors="surrogateescape")) if names_no_encoding else tag


def _later_candidates(
    clip: Clip, file: RangeFile, found: Format, skip: int
) -> Generator[av.VideoFrame]:
    # There is a poster already, so a failure to find a better one is none of the file.
    with suppress(av.FFmpegError, Unusable), containers.open_container(file, found) as container:
        video = container.streams[clip.video_index]
        decoder = frames.FrameDecoder(video, clip.edits, with_alpha=True)
        pixels = clip.first_frame.width * clip.first_frame.height
        count = min(SEARCHED_FRAMES, SEARCHED_PIXELS // pixels)
        yield from islice(decoder.read(container), skip, count)
        # A file with no duration has no index either: a seek would read all that lies before it.
        if container.duration:
            for share in SEARCHED_SHARES:
                container.seek((container.start_time or 0) + int(container.duration * share))
                yield from islice(decoder.read(container), 1)


def _sample(clip: Clip, frame: av.VideoFrame) -> Image.Image:
    if any(clip.crop) or clip.is_transparent(frame):
        # What is cropped away or clear must not count as contrast.
        return render(clip, frame, SAMPLE_SIZE)
    grey = frame.reformat(*SAMPLE_SIZE, "gray", interpolation="POINT", threads=1).planes[0]
    return Image.frombytes("L", SAMPLE_SIZE, bytes(grey), "raw", "L", grey.line_size)


def render(
    clip: Clip, frame: av.VideoFrame, box: tuple[int, int] = posters.POSTER_BOX
) -> Image.Image:
    size = posters.fit(clip.size, box)
    clip.mark_colours(frame)
    graph = filters.picture_graph(
        clip, frame, clip.pixel_aspect, Fraction(1, 1000), size, for_poster=True
    )
    upright, *_ = *filters.run(graph, frame), *filters.run(graph, None)
    picture: Image.Image = upright.to_image()
    return picture
