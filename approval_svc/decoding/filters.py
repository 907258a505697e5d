"""The FFmpeg filter graphs that make pictures and sound fit to show."""

import tempfile
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.filter import Graph
from av.filter.context import FilterContext

from approval_svc.decoding import colour
from approval_svc.decoding.clips import Clip


def picture_graph(
    clip: Clip,
    like: av.VideoFrame,
    pixel_aspect: Fraction,
    time_base: Fraction,
    size: tuple[int, int],
    *,
    for_poster: bool,
) -> Graph:
    """Makes frames such as `like` upright, opaque, of `size` in square pixels, and 8-bit BT.709."""
    graph = Graph()
    turn = clip.orientation
    canvas = (size[1], size[0]) if turn.transpose else size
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
    width, height = clip.cropped_size(like)
    if (width, height) != (like.width, like.height):
        add("crop", f"{width}:{height}:{clip.crop.left}:{clip.crop.top}:exact=1")
    matrix = ""
    if like.colorspace == colour.UNSPECIFIED:
        # As players guess it.
        matrix = f":in_color_matrix={'bt709' if min(like.width, like.height) >= 720 else 'bt601'}"
    if clip.is_transparent(like):
        add("scale", "flags=bicubic" + matrix)
        add("format", "gbrap")
        # Premultiplying puts a picture on black, so doing it to the negative puts it on white.
        add("negate")
        add("premultiply", "inplace=1")
        add("negate")
    inner = _largest_within(canvas, width * pixel_aspect / height)
    scale = f"w={inner[0]}:h={inner[1]}:flags={'area' if for_poster else 'bicubic'}{matrix}"
    output = "" if for_poster else ":out_color_matrix=bt709:out_range=tv"
    if (colours := colour.Colours(like.color_primaries, like.color_trc)).need_mapping:
        add("scale", scale)
        add("format", "gbrp10le")
        nodes.append(_add_colour_table(graph, colours))
        add("scale", "flags=bicubic" + output)
    else:
        add("scale", scale + output)
    add("format", "rgb24" if for_poster else "yuv420p")
    if inner != canvas:
        add("pad", f"{canvas[0]}:{canvas[1]}:-1:-1")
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


def sound_graph(like: av.AudioFrame, time_base: Fraction, rate: int, layout: str) -> Graph:
    """Resamples, and fills gaps with silence so that sound keeps to the picture."""
    graph = Graph()
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=like.sample_rate,
            format=like.format,
            layout=like.layout,
            time_base=time_base,
        ),
        graph.add("aresample", f"{rate}:async=1"),
        graph.add("aformat", f"sample_fmts=fltp:channel_layouts={layout}"),
        graph.add("abuffersink"),
    ).configure()
    return graph


def mixing_graph(count: int, rate: int, layout: str) -> tuple[Graph, list[FilterContext]]:
    """Adds up what its inputs are given. Each keeps its loudness, and a limiter stops clipping."""
    graph = Graph()
    inputs = [
        graph.add_abuffer(
            sample_rate=rate, format="fltp", layout=layout, time_base=Fraction(1, rate)
        )
        for _ in range(count)
    ]
    mix = graph.add("amix", f"inputs={count}:normalize=0")
    for number, each in enumerate(inputs):
        each.link_to(mix, 0, number)
    graph.link_nodes(
        mix,
        graph.add("alimiter", "level=0:latency=1"),
        graph.add("aformat", "sample_fmts=fltp"),
        graph.add("abuffersink"),
    ).configure()
    return graph, inputs


def run(graph: Graph, frame: av.VideoFrame | av.AudioFrame | None) -> Iterator[Any]:
    """The frames that are ready after this one went in. None ends the input."""
    graph.push(frame)
    return ready(graph)


def ready(graph: Graph) -> Iterator[Any]:
    while True:
        try:
            yield graph.pull()
        except (BlockingIOError, EOFError):
            return


def _largest_within(canvas: tuple[int, int], shape: Fraction) -> tuple[int, int]:
    """The size for a picture whose width is `shape` times its height. Bars fill the rest."""
    width, height = canvas
    # Rounding to even sides is no change of shape.
    if abs(height * shape - width) <= 2 or abs(width / shape - height) <= 2:
        return canvas
    if height * shape < width:
        return max(2, 2 * round(height * shape / 2)), height
    return width, max(2, 2 * round(width / shape / 2))


def _add_colour_table(graph: Graph, colours: colour.Colours) -> FilterContext:
    # The filter takes a table only from a file, which it reads as it is added.
    with tempfile.NamedTemporaryFile("w", suffix=".cube") as file:
        file.write(colour.cube_file(colours))
        file.flush()
        return graph.add("lut3d", file=file.name)
