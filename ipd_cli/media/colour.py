"""HDR and wide-gamut pictures as sRGB, which the networks and plain JPEGs take.

Colour spaces go by their numbers in ITU-T H.273, which HEIC, AVIF and video share.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

HDR = PQ, HLG = 16, 18  # transfer functions
TO_SRGB = {  # from linear light with these primaries
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # 2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
WHITE_NITS = 203  # of paper in an HDR picture (ITU-R BT.2408)
KNEE = 0.75  # of white; brighter light is squeezed into what is left
STEPS = 52  # of the table, which puts one on every fifth value


def to_srgb(image: Image.Image, primaries: int, transfer: int) -> Image.Image:
    if primaries not in TO_SRGB and transfer not in HDR:
        return image
    return image.filter(_table(primaries, transfer))


@cache
def _table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    blue, green, red = np.meshgrid(*[np.linspace(0, 1, STEPS)] * 3, indexing="ij")
    light = _light(np.stack([red, green, blue], axis=-1), transfer)
    light = (light @ np.transpose(TO_SRGB.get(primaries, np.eye(3)))).clip(min=0)
    if transfer in HDR:
        peak = light.max(axis=-1, keepdims=True).clip(min=KNEE)
        light *= (1 - (1 - KNEE) * np.exp((KNEE - peak) / (1 - KNEE))) / peak
    light = light.clip(max=1)
    srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(STEPS, srgb.astype(np.float32))


def _light(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Linear, with white at 1. PQ and HLG are as in ITU-R BT.2100, HLG on a 1,000-nit screen."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        share = ((root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        return 10_000 * share / WHITE_NITS
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal < 0.5, signal**2 / 3, bright)
        luminance = scene @ (0.2627, 0.6780, 0.0593)
        return 1000 * scene * luminance[..., None] ** 0.2 / WHITE_NITS
    return np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
