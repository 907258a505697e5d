"""The allow-list of formats, by their first bytes.

The one parser that is named here gets the file. FFmpeg never guesses, so a playlist or script that
refers to other files never reaches the demuxer that would follow it.
"""

import re
from typing import NamedTuple

from approval_svc.decoding.model import Flaw, Kind, Unusable

HEAD_BYTES = 4096


class Format(NamedTuple):
    kind: Kind
    content_type: str
    # A Pillow plugin or an FFmpeg demuxer.
    parser: str


# The first match wins.
SIGNATURES = (
    (rb"\xff\xd8\xff", Format("photo", "image/jpeg", "JPEG")),
    (rb"\x89PNG\r\n\x1a\n", Format("photo", "image/png", "PNG")),
    (rb"GIF8[79]a", Format("photo", "image/gif", "GIF")),
    (rb"RIFF....WEBP", Format("photo", "image/webp", "WEBP")),
    (rb"II[*+]\0|MM\0[*+]", Format("photo", "image/tiff", "TIFF")),
    # The size of the second header tells its version.
    (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", Format("photo", "image/bmp", "BMP")),
    (rb"....ftyp(m[is]f1(....){1,8})?avi[fs]", Format("photo", "image/avif", "AVIF")),
    (rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", Format("photo", "image/heic", "HEIF")),
    (rb"....(ftypqt  |moov|mdat|wide|pnot)", Format("video", "video/quicktime", "mov")),
    (rb"\0...(free|skip)", Format("video", "video/quicktime", "mov")),
    (rb"....ftyp3g", Format("video", "video/3gpp", "mov")),
    # Canon's raw photos and JPEG 2000 use the same boxes.
    (rb"....ftyp(?!crx |jp2 )", Format("video", "video/mp4", "mov")),
    (rb"\x1aE\xdf\xa3.{,64}webm", Format("video", "video/webm", "matroska")),
    (rb"\x1aE\xdf\xa3", Format("video", "video/x-matroska", "matroska")),
    (rb"RIFF....AVI ", Format("video", "video/x-msvideo", "avi")),
    (rb"FLV\x01", Format("video", "video/x-flv", "flv")),
    (rb"\0\0\x01\xba", Format("video", "video/mpeg", "mpeg")),
    (rb"0&\xb2u\x8ef\xcf\x11", Format("video", "video/x-ms-wmv", "asf")),
    # Packets of 188 bytes with a sync byte. Camcorders put four more bytes before each.
    (rb"(?=.*\0)((G.{187}){4}|(....G.{187}){4})", Format("video", "video/mp2t", "mpegts")),
)

SOUND_ONLY = (
    rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf0-\xfb]|fLaC|RIFF....WAVE|FORM....AIF|#!AMR|caff\0"
    rb"|OggS.{24}(OpusHead|\x01vorbis|\x7fFLAC)"
)


def recognise(head: bytes) -> Format:
    for signature, found in SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return found
    if re.match(SOUND_ONLY, head, re.DOTALL):
        raise Unusable(Flaw.NO_VIDEO_STREAM)
    raise Unusable(Flaw.UNSUPPORTED_FORMAT)
