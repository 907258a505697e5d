"""What a file may be, and what decoding it may take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    max_photo_bytes: int = 100 * 2**20
    max_photo_pixels: int = 250_000_000
    max_video_bytes: int = 20 * 2**30
    max_video_side_pixels: int = 8192
    inspect_seconds: float = 60
    # How long the store may stay silent during one request.
    read_timeout_seconds: float = 15
    # For each child process. The largest photo takes 1 GB once decoded, and is copied.
    memory_bytes: int = 4 * 2**30
