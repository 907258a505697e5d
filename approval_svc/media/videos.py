"""Inspection of videos."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice

import av
from PIL import Image

from approval_svc.media import clips, containers, filters, posters, tags
from approval_svc.media.clips import Clip
from approval_svc.media.model import Inspection, Limits, Unusable
from approval_svc.media.ranges import RangeFile
from approval_svc.media.signatures import Format

TITLE_KEYS = ("title", "com.apple.quicktime.title", "com.apple.quicktime.displayname")
KEYWORD_KEYS = ("keywords", "com.apple.quicktime.keywords")

# After a dull first frame the search for a poster decodes this much of the opening, then one
# frame at each of these shares of the duration.
SEARCHED_FRAMES = 250
SEARCHED_PIXELS = 200_000_000
SEARCHED_SHARES = (0.1, 0.25, 0.5, 0.75, 0.95)


def inspect(file: RangeFile, found: Format, filename: str, limits: Limits) -> Inspection:
    with containers.open_container(file, found) as container:
        clip = clips.probe(container, file, found, limits)
        duration = containers.duration_seconds(container, file, found)
        metadata = {key.lower(): value for key, value in container.metadata.items()}
    frame = posters.choose(_poster_candidates(clip, file, found), _thumbnail)
    suggested = tags.suggest(
        filename,
        clip.size,
        traits={"hdr": clip.colours.is_hdr, "silent": clip.audio_index is None},
        titles=[metadata.get(key, "") for key in TITLE_KEYS],
        keyword_lists=[metadata.get(key, "") for key in KEYWORD_KEYS],
    )
    poster = posters.to_jpeg(_render(clip, frame))
    return Inspection("video", found.content_type, *clip.size, duration, poster, suggested)


def _poster_candidates(clip: Clip, file: RangeFile, found: Format) -> Iterator[av.VideoFrame]:
    yield clip.first_frame
    # There is a poster already, so a failure to find a better one is none of the file.
    with suppress(av.FFmpegError, Unusable), containers.open_container(file, found) as container:
        video = container.streams[clip.video_index]
        assert isinstance(video, av.VideoStream)
        count = min(SEARCHED_FRAMES, SEARCHED_PIXELS // (clip.size[0] * clip.size[1]))
        yield from islice(clips.frames(container, video), 1, count)
        # A file with no duration has no index either: a seek would read all that lies before it.
        if container.duration:
            for share in SEARCHED_SHARES:
                container.seek((container.start_time or 0) + int(container.duration * share))
                yield from islice(clips.frames(container, video), 1)


def _thumbnail(frame: av.VideoFrame) -> Image.Image:
    size = posters.THUMBNAIL_SIZE
    grey = frame.reformat(*size, "gray", interpolation="POINT", threads=1).planes[0]
    return Image.frombytes("L", size, bytes(grey), "raw", "L", grey.line_size)


def _render(clip: Clip, frame: av.VideoFrame) -> Image.Image:
    size = posters.fit(clip.size, posters.POSTER_BOX)
    graph = filters.picture_graph(clip, frame, Fraction(1, 1000), size, for_poster=True)
    upright, *_ = *filters.run(graph, frame), *filters.run(graph, None)
    picture: Image.Image = upright.to_image()
    return picture
