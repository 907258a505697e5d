"""Writes the ICC profile of an RGB space, which Pillow cannot ask littleCMS to do."""

import struct
from collections.abc import Sequence

Vector = Sequence[float]

D50 = (0.9642, 1.0, 0.8249)
BRADFORD = ((0.8951, 0.2664, -0.1614), (-0.7502, 1.7135, 0.0367), (0.0389, -0.0685, 1.0296))
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def rgb_profile(chromaticities: Vector, gamma: float | None) -> bytes:
    """From x and y of white, red, green and blue. With no gamma it has sRGB's curve."""
    pairs = zip(chromaticities[::2], chromaticities[1::2], strict=True)
    white, red, green, blue = ((x / y, 1, (1 - x - y) / y) for x, y in pairs)
    # Each primary is as strong as it must be for the three to add up to white.
    strengths = _solve(list(zip(red, green, blue, strict=True)), white)
    curve = b"para" + (
        struct.pack(">4xH2x", 0) + _fixed([gamma])
        if gamma
        else struct.pack(">4xH2x", 3) + _fixed(SRGB_CURVE)
    )
    tags: dict[str, bytes] = {}
    for name, primary, strength in zip("rgb", (red, green, blue), strengths, strict=True):
        adapted = _under_d50([strength * each for each in primary], white)
        tags |= {f"{name}XYZ": b"XYZ \0\0\0\0" + _fixed(adapted), f"{name}TRC": curve}

    start = 128 + 4 + 12 * len(tags)
    table = body = b""
    for name, content in tags.items():
        table += struct.pack(">4sII", name.encode(), start + len(body), len(content))
        body += content
    header = struct.pack(">I4xI12s12x4s", start + len(body), 4 << 24, b"mntrRGB XYZ ", b"acsp")
    return header.ljust(128, b"\0") + len(tags).to_bytes(4) + table + body


def _under_d50(colour: Vector, white: Vector) -> Vector:
    def cones(xyz: Vector) -> Vector:
        return [sum(a * b for a, b in zip(row, xyz, strict=True)) for row in BRADFORD]

    responses = zip(cones(colour), cones(D50), cones(white), strict=True)
    return _solve(BRADFORD, [each * wanted / given for each, wanted, given in responses])


def _solve(rows: Sequence[Vector], result: Vector) -> Vector:
    """The vector that the matrix takes to `result`, by Cramer's rule."""
    a, b, c = zip(*rows, strict=True)
    whole = _determinant(a, b, c)
    parts = _determinant(result, b, c), _determinant(a, result, c), _determinant(a, b, result)
    return [part / whole for part in parts]


def _determinant(a: Vector, b: Vector, c: Vector) -> float:
    return sum(a[n] * (b[n - 2] * c[n - 1] - b[n - 1] * c[n - 2]) for n in range(3))


def _fixed(numbers: Vector) -> bytes:
    return b"".join(struct.pack(">i", round(each * 65536)) for each in numbers)
