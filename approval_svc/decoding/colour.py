"""Look-up tables from HDR and wide-gamut RGB to BT.709, whose primaries sRGB shares.

FFmpeg's scaler can tone-map too, but spends seconds on a table of its own in every new graph.
"""

import math
from functools import cache
from typing import NamedTuple

Rgb = tuple[float, float, float]

# Code points of ITU-T H.273.
PQ, HLG = 16, 18
BT2020, DCI_P3, DISPLAY_P3 = 9, 11, 12
UNSPECIFIED = 2

GRID = 33
GAMMA = 2.2
# HDR's diffuse white, and the peak that HLG is defined for and most PQ is graded to.
WHITE_NITS, PEAK_NITS = 203, 1000
# Light up to this share of white is kept as it is. The rest, up to the peak, is compressed.
KNEE = 0.4

TO_BT709 = {
    BT2020: ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188)),
    DISPLAY_P3: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0982)),
    DCI_P3: ((1.1575, -0.1550, -0.0025), (-0.0415, 1.0456, -0.0041), (-0.0181, -0.0786, 1.0967)),
}


class Colours(NamedTuple):
    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    @property
    def need_mapping(self) -> bool:
        return self.is_hdr or self.primaries in TO_BT709


@cache
def table(colours: Colours) -> list[Rgb]:
    """The output for each point of a GRID-sided cube of inputs, with red changing fastest."""
    to_light = {PQ: _pq_light, HLG: _hlg_light}.get(colours.transfer, lambda code: code**GAMMA)
    steps = [to_light(step / (GRID - 1)) for step in range(GRID)]
    return [_map(colours, r, g, b) for b in steps for g in steps for r in steps]


@cache
def cube_file(colours: Colours) -> str:
    """The same table as FFmpeg's lut3d filter reads it."""
    rows = "".join(f"{r:.4f} {g:.4f} {b:.4f}\n" for r, g, b in table(colours))
    return f"LUT_3D_SIZE {GRID}\n{rows}"


def _map(colours: Colours, r: float, g: float, b: float) -> Rgb:
    if colours.transfer == HLG:
        # HLG holds the light of the scene, which a display raises to a system gamma of 1.2.
        gain = PEAK_NITS / WHITE_NITS * (0.2627 * r + 0.6780 * g + 0.0593 * b) ** 0.2
        r, g, b = r * gain, g * gain, b * gain
    if matrix := TO_BT709.get(colours.primaries):
        r, g, b = [max(0.0, x * r + y * g + z * b) for x, y, z in matrix]
    if colours.is_hdr and (brightest := max(r, g, b)) > KNEE:
        # One factor for all three channels keeps the hue.
        gain = _roll_off(brightest) / brightest
        r, g, b = r * gain, g * gain, b * gain
    return min(r, 1) ** (1 / GAMMA), min(g, 1) ** (1 / GAMMA), min(b, 1) ** (1 / GAMMA)


def _roll_off(light: float) -> float:
    """Extended Reinhard above the knee: it starts with a slope of 1 and takes the peak to 1."""
    room = 1 - KNEE
    over, peak = (light - KNEE) / room, (PEAK_NITS / WHITE_NITS - KNEE) / room
    return min(1, KNEE + room * over * (1 + over / peak**2) / (1 + over))


def _pq_light(code: float) -> float:
    """SMPTE ST 2084, in multiples of diffuse white."""
    power = math.pow(code, 1 / 78.84375)
    share = max(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return 10_000 / WHITE_NITS * math.pow(share, 1 / 0.1593017578125)


def _hlg_light(code: float) -> float:
    """The inverse of BT.2100's HLG curve, from 0 to 1."""
    if code <= 0.5:
        return code**2 / 3
    return (math.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
