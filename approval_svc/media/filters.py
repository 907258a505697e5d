"""The FFmpeg filter graphs that make pictures and sound fit to show."""

import tempfile
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.filter import Graph
from av.filter.context import FilterContext

from approval_svc.media import colour
from approval_svc.media.clips import Clip

UNSPECIFIED_MATRIX = 2


def picture_graph(
    clip: Clip, like: av.VideoFrame, time_base: Fraction, size: tuple[int, int], *, for_poster: bool
) -> Graph:
    """Makes frames such as `like` upright, of `size` in square pixels, and 8-bit BT.709."""
    graph = Graph()
    turn = clip.orientation
    width, height = reversed(size) if turn.transpose else size
    nodes = [
        graph.add(
            "buffer",
            f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:pixel_aspect=1/1"
            f":time_base={time_base}:colorspace={like.colorspace}:range={like.color_range}",
        )
    ]

    def add(name: str, arguments: str | None = None) -> None:
        nodes.append(graph.add(name, arguments))

    # Side data holds the rotation, which must not apply twice, and the camera's own notes.
    add("sidedata", "mode=delete")
    if like.interlaced_frame:
        add("yadif", "deint=interlaced")
    scale = f"w={width}:h={height}:flags={'area' if for_poster else 'bicubic'}"
    if like.colorspace == UNSPECIFIED_MATRIX:
        # As players guess it.
        scale += f":in_color_matrix={'bt709' if min(like.width, like.height) >= 720 else 'bt601'}"
    output = "" if for_poster else ":out_color_matrix=bt709:out_range=tv"
    if clip.colours.need_mapping:
        add("scale", scale)
        add("format", "gbrp10le")
        nodes.append(_add_colour_table(graph, clip.colours))
        add("scale", "flags=bicubic" + output)
    else:
        add("scale", scale + output)
    add("format", "rgb24" if for_poster else "yuv420p")
    if turn.transpose:
        add("transpose", "cclock_flip")
    if turn.hflip:
        add("hflip")
    if turn.vflip:
        add("vflip")
    add("setsar", "1")
    add("setparams", "color_primaries=bt709:color_trc=bt709")
    add("buffersink")
    graph.link_nodes(*nodes).configure()
    return graph


def sound_graph(like: av.AudioFrame, time_base: Fraction, encoder: av.AudioStream) -> Graph:
    """Resamples for `encoder`, and fills gaps with silence so that sound keeps to the picture."""
    graph = Graph()
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=like.sample_rate,
            format=like.format,
            layout=like.layout,
            time_base=time_base,
        ),
        graph.add("aresample", f"{encoder.sample_rate}:async=1"),
        graph.add("aformat", f"sample_fmts=fltp:channel_layouts={encoder.layout.name}"),
        graph.add("abuffersink"),
    ).configure()
    return graph


def run(graph: Graph, frame: av.VideoFrame | av.AudioFrame | None) -> Iterator[Any]:
    """The frames that are ready after this one went in. None ends the input."""
    graph.push(frame)
    while True:
        try:
            yield graph.pull()
        except (BlockingIOError, EOFError):
            return


def _add_colour_table(graph: Graph, colours: colour.Colours) -> FilterContext:
    # The filter takes a table only from a file, which it reads as it is added.
    with tempfile.NamedTemporaryFile("w", suffix=".cube") as file:
        file.write(colour.cube_file(colours))
        file.flush()
        return graph.add("lut3d", file=file.name)
