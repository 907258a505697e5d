"""Inspection and playback of photos: still, animated or of several pages."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pillow_heif
from PIL import Image, PngImagePlugin

from approval_svc.decoding import animations, photo_files, photo_metadata, posters, tags
from approval_svc.decoding.blame import pillow_parsing
from approval_svc.decoding.model import Flaw, Inspection, Playback, Unusable
from approval_svc.decoding.photo_colour import PhotoColours
from approval_svc.decoding.ranges import RangeFile
from approval_svc.decoding.signatures import Format
from approval_svc.domain.limits import Limits

Size = tuple[int, int]

STILL_BOX = (4096, 4096)
ANIMATION_BOX = (1280, 1280)
PAGE_BOX, PAGE_MILLISECONDS = (2048, 2048), 3000
# The short side of a long picture. Its poster has a quarter of the original's, within these.
LONG_POSTER_SIDES, LONG_PLAYBACK_SIDE = (360, 720), 2048
# What WebP can hold, and what browsers can draw.
LONGEST_WEBP_SIDE, LONGEST_SIDE = 16_383, 32_767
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
        frames = islice(photo.frames(_poster_size), count)
        poster = posters.choose(frames, posters.on_white)
        for _ in frames:
            pass  # Decoding the rest finds a cut.
    else:
        poster = photo.still(_poster_size)
    traits = {
        "animated": photo.is_animated,
        "transparent": poster.mode == "RGBA",
        "hdr": photo.colours.is_hdr,
    }
    titles, keywords = photo_metadata.titles_and_keywords(photo.image)
    suggested = tags.suggest(filename, photo.size, traits, titles, keywords)
    jpeg, is_trimmed = posters.to_jpeg(poster), bool(photo.kept_area)
    return Inspection("photo", found.content_type, *photo.size, None, jpeg, suggested, is_trimmed)


def make_playback(file: RangeFile, found: Format, target: Path) -> Playback:
    photo = _Photo(file, found)
    if photo.is_animated:
        animations.save(_timed_frames(photo), posters.fit(photo.size, ANIMATION_BOX), target)
        return Playback("image/webp", "webp")
    if photo.has_pages:
        size = posters.fit(photo.size, PAGE_BOX)
        animations.save(_timed_pages(photo, size), size, target)
        return Playback("image/webp", "webp")
    picture = photo.still(_playback_size)
    if picture.mode == "RGBA":
        picture.thumbnail((LONGEST_WEBP_SIDE, LONGEST_WEBP_SIDE))
        picture.save(target, "WEBP", quality=88)
        return Playback("image/webp", "webp")
    picture.save(target, "JPEG", quality=88)
    return Playback("image/jpeg", "jpg")


def timed_pictures(file: RangeFile, found: Format) -> Iterator[tuple[Image.Image, int]]:
    """Each frame or page at its playback's size, and its milliseconds. A still has none."""
    photo = _Photo(file, found)
    if photo.is_animated:
        yield from _timed_frames(photo)
    elif photo.has_pages:
        yield from _timed_pages(photo, posters.fit(photo.size, PAGE_BOX))
    else:
        yield photo.still(_playback_size), 0


def _poster_size(size: Size) -> Size:
    if not posters.is_long(size):
        return posters.fit(size, posters.POSTER_BOX)
    least, most = LONG_POSTER_SIDES
    return posters.fit_long(size, min(max(least, -(-min(size) // 4)), most), LONGEST_WEBP_SIDE)


def _playback_size(size: Size) -> Size:
    if not posters.is_long(size):
        return posters.fit(size, STILL_BOX)
    return posters.fit_long(size, LONG_PLAYBACK_SIDE, LONGEST_SIDE)


def _timed_frames(photo: "_Photo") -> Iterator[tuple[Image.Image, int]]:
    for picture in photo.frames(partial(posters.fit, box=ANIMATION_BOX)):
        # Browsers hold a frame that has next to no duration for 100 ms.
        milliseconds = round(photo.image.info.get("duration") or 0)
        yield picture, milliseconds if milliseconds > 10 else 100


def _timed_pages(photo: "_Photo", size: Size) -> Iterator[tuple[Image.Image, int]]:
    for page in photo.frames(partial(posters.fit, box=size)):
        sheet = Image.new("RGB", size, "white")
        sheet.paste(
            posters.on_white(page), ((size[0] - page.width) // 2, (size[1] - page.height) // 2)
        )
        yield sheet, PAGE_MILLISECONDS


class _Photo:
    def __init__(self, file: RangeFile, found: Format) -> None:
        self._file, self._parser = file, found.parser
        self.image = photo_files.open_photo(file, found)
        self.has_pages = self.is_animated = False
        with pillow_parsing():
            if found.parser == "TIFF":
                pages = list(islice(photo_files.positions(self.image), 2))
                self.has_pages = len(pages) > 1
                self.image.seek(pages[0] if pages else 0)
            # A JPEG's or HEIC's further pictures are depth maps, second lenses or bursts.
            elif found.parser not in ("JPEG", "HEIF"):
                self.is_animated = getattr(self.image, "is_animated", False)
        self._turn = photo_metadata.upright_turn(self.image)
        self.colours = PhotoColours(self.image, file)
        self.kept_area = photo_files.kept_area(self.image, file)
        width, height = self._size_before_turn()
        self.size = (height, width) if self._turn in photo_metadata.SIDEWAYS else (width, height)

    def still(self, shrink: Callable[[Size], Size]) -> Image.Image:
        try:
            return self._render(shrink)
        except Unusable as unusable:
            if (self._parser, unusable.reason) != ("JPEG", Flaw.CORRUPT_FILE):
                raise
        self.image = photo_files.open_unended_jpeg(self._file)
        return self._render(shrink)

    def frames(self, shrink: Callable[[Size], Size]) -> Iterator[Image.Image]:
        shown = False
        for _ in photo_files.positions(self.image):
            if self.has_pages:
                self.colours = PhotoColours(self.image, self._file)
            yield self._render(shrink)
            shown = True
        if not shown:
            raise Unusable(Flaw.CORRUPT_FILE)

    def _render(self, shrink: Callable[[Size], Size]) -> Image.Image:
        """The current frame: upright, sRGB and without metadata."""
        size = shrink(self._size_before_turn())
        # A JPEG can be decoded at a half, a quarter or an eighth of its size, for far less.
        drafted = self.image.draft(None, size)
        picture = _with_8_bit_channels(self.image)
        picture = (picture.crop(self.kept_area) if self.kept_area else picture).resize(
            size, Image.Resampling.BICUBIC, box=drafted[1] if drafted else None, reducing_gap=2
        )
        opacity = picture.getchannel("A") if picture.mode in ("LA", "RGBA") else None
        picture = self.colours.to_srgb(picture.convert(picture.mode.removesuffix("A")))
        if opacity and opacity.getextrema() != (255, 255):
            picture.putalpha(opacity)
        picture.info = {}
        return picture if self._turn is None else picture.transpose(self._turn)

    def _size_before_turn(self) -> Size:
        left, top, right, bottom = self.kept_area or (0, 0, *self.image.size)
        width, height = right - left, bottom - top
        # A fax has half as many lines to the inch as it has columns.
        across, down = self.image.info.get("dpi", (1, 1)) if self._parser == "TIFF" else (1, 1)
        if down and 1.5 < (stretch := float(across) / float(down)) < 2.5:
            return width, round(height * stretch)
        return width, height


def _with_8_bit_channels(image: Image.Image) -> Image.Image:
    with pillow_parsing():
        image.load()
    # convert() alone would clip 16-bit values to white, and floating-point ones to black.
    if image.mode.startswith("I"):
        return image.convert("I").point(lambda value: value / 257).convert("L")
    if image.mode == "F":
        return image.point(lambda value: value * 255).convert("L")
    if image.mode in ("RGBA", "LA"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode == "1":
        return image.convert("L")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")
