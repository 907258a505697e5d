"""Inspection and playback of photos, still or animated."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import pillow_heif
from PIL import Image, ImageCms, ImageFilter, ImageSequence, PngImagePlugin

from approval_svc.media import colour, photo_metadata, posters, tags
from approval_svc.media.blame import pillow_parsing
from approval_svc.media.model import Inspection, Limits, Playback
from approval_svc.media.ranges import RangeFile
from approval_svc.media.signatures import HEAD_BYTES, Format

STILL_BOX = (4096, 4096)
ANIMATION_BOX = (1280, 1280)
# How much of an animation inspection decodes, in search of damage and a poster.
INSPECTED_PIXELS = 100_000_000
INSPECTED_FRAMES = 300


def configure_pillow(limits: Limits) -> None:
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Pillow checks this on opening and whenever a frame grows, before it allocates anything.
    Image.MAX_IMAGE_PIXELS = limits.max_photo_pixels
    # Editors store XMP as text, and the default takes over 1 MiB of it for a bomb.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    warnings.simplefilter("error", Image.DecompressionBombWarning)


def inspect(file: RangeFile, found: Format, filename: str) -> Inspection:
    photo = _Photo(file, found)
    if photo.is_animated:
        count = min(INSPECTED_FRAMES, 1 + INSPECTED_PIXELS // (photo.size[0] * photo.size[1]))
        frames = islice(photo.frames(posters.POSTER_BOX), count)
        poster = posters.choose(frames, posters.on_white)
        for _ in frames:
            pass  # Decoding the rest finds a cut.
    else:
        poster = photo.render(posters.POSTER_BOX)
    traits = {
        "animated": photo.is_animated,
        "transparent": poster.mode == "RGBA",
        "hdr": photo.colours.is_hdr,
    }
    titles, keywords = photo_metadata.titles_and_keywords(photo.image)
    suggested = tags.suggest(filename, photo.size, traits, titles, keywords)
    return Inspection(
        "photo", found.content_type, *photo.size, None, posters.to_jpeg(poster), suggested
    )


def make_playback(file: RangeFile, found: Format, target: Path) -> Playback:
    photo = _Photo(file, found)
    if photo.is_animated:
        _save_animation(photo, target)
        return Playback("image/webp", "webp")
    picture = photo.render(STILL_BOX)
    if picture.mode == "RGBA":
        picture.save(target, "WEBP", quality=88)
        return Playback("image/webp", "webp")
    picture.save(target, "JPEG", quality=88)
    return Playback("image/jpeg", "jpg")


class _Photo:
    def __init__(self, file: RangeFile, found: Format) -> None:
        with pillow_parsing():
            self.image = Image.open(io.BufferedReader(file), formats=[found.parser])
            # A JPEG's or HEIC's further pictures are depth maps, second lenses or bursts.
            self.is_animated = found.parser not in ("JPEG", "HEIF") and bool(
                getattr(self.image, "is_animated", False)
            )
        self.colours = _declared_colours(self.image, file)
        self._profile: bytes | None = self.image.info.get("icc_profile")
        self._turn = photo_metadata.upright_turn(self.image)
        self._stored_size = self.image.size
        sideways = self._turn in photo_metadata.SIDEWAYS
        self.size = (self.image.height, self.image.width) if sideways else self.image.size

    def frames(self, box: tuple[int, int]) -> Iterator[Image.Image]:
        positions = ImageSequence.Iterator(self.image)
        while True:
            with pillow_parsing():
                if next(positions, None) is None:
                    return
            yield self.render(box)

    def render(self, box: tuple[int, int]) -> Image.Image:
        """The current frame within the square `box`: upright, sRGB and without metadata."""
        size = posters.fit(self._stored_size, box)
        # A JPEG can be decoded at a half, a quarter or an eighth of its size, for far less.
        drafted = self.image.draft(None, size)
        picture = _with_8_bit_channels(self.image).resize(
            size, Image.Resampling.BICUBIC, box=drafted[1] if drafted else None, reducing_gap=2
        )
        opacity = picture.getchannel("A") if picture.mode in ("LA", "RGBA") else None
        picture = self._to_srgb(picture.convert(picture.mode.removesuffix("A")))
        if opacity and opacity.getextrema() != (255, 255):
            picture.putalpha(opacity)
        picture.info = {}
        return picture if self._turn is None else picture.transpose(self._turn)

    def _to_srgb(self, picture: Image.Image) -> Image.Image:
        if self._profile:
            # Like a browser, ignore a profile that is damaged or meant for other channels.
            with suppress(ImageCms.PyCMSError):
                converted = ImageCms.profileToProfile(
                    picture,
                    io.BytesIO(self._profile),
                    ImageCms.createProfile("sRGB"),
                    outputMode="RGB",
                )
                assert converted is not None
                return converted
        picture = picture.convert("RGB")
        if self.colours.need_mapping:
            return picture.filter(ImageFilter.Color3DLUT(colour.GRID, colour.table(self.colours)))
        return picture


def _declared_colours(image: Image.Image, file: RangeFile) -> colour.Colours:
    """HEIC and AVIF may name their colours by code points in place of a profile."""
    if nclx := image.info.get("nclx_profile"):
        return colour.Colours(nclx["color_primaries"], nclx["transfer_characteristics"])
    # Pillow's AVIF plugin does not pass the box on.
    if image.format == "AVIF" and (
        box := re.search(rb"colrnclx\0(.)\0(.)", file.read_at(0, HEAD_BYTES), re.DOTALL)
    ):
        return colour.Colours(ord(box[1]), ord(box[2]))
    return colour.Colours(primaries=1, transfer=1)


def _with_8_bit_channels(image: Image.Image) -> Image.Image:
    with pillow_parsing():
        image.load()
    if image.mode.startswith("I"):
        # convert() alone would clip 16-bit values to white.
        return image.point(lambda value: value / 257).convert("L")
    if image.mode in ("RGBA", "LA"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _save_animation(photo: _Photo, target: Path) -> None:
    """Through FFmpeg, which takes one frame at a time where Pillow wants them all."""
    with av.open(str(target), "w", format="webp", container_options={"loop": "0"}) as output:
        stream = output.add_stream("libwebp_anim", options={"quality": "80"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = posters.fit(photo.size, ANIMATION_BOX)
        stream.pix_fmt = "bgra"
        stream.codec_context.time_base = millisecond = Fraction(1, 1000)
        elapsed = 0
        for picture in photo.frames(ANIMATION_BOX):
            frame = av.VideoFrame.from_bytes(picture.convert("RGBA").tobytes(), *picture.size)
            frame.pts, frame.time_base = elapsed, millisecond
            output.mux(stream.encode(frame))
            # Browsers hold a frame that has next to no duration for 100 ms.
            duration = round(photo.image.info.get("duration") or 0)
            elapsed += duration if duration > 10 else 100
        # The encoder guesses the last duration, but merges a repeated frame into the one before.
        frame.pts = elapsed - 1
        output.mux(stream.encode(frame))
        output.mux(stream.encode())
