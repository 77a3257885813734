"""PNG files small enough to commit: a palette takes a third of the room of full colour."""

import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

Pixels = NDArray[np.uint8]  # [height, width, RGBA]
WHITE = 0xFFFFFFFF


def small_png(rgba: Pixels, texts: Mapping[str, str]) -> bytes:
    """Build the palette greedily, adding the colour whose pixels are worst matched so far.

    Common colours thus stay exact. Pillow's fast quantizer does not keep them, and turns the white background grey.
    """
    pixels = rgba.view(np.uint32)[..., 0]
    inked = pixels != WHITE
    values, which, counts = np.unique(pixels[inked], return_inverse=True, return_counts=True)
    colours = values.view(np.uint8).reshape(-1, 4).T[:3].astype(np.int32)
    palette, nearest = [(255, 255, 255)], np.zeros(len(values), np.uint8)
    error = ((colours - 255) ** 2).sum(axis=0)
    while len(palette) < 256 and error.any():
        colour = colours[:, (error * counts).argmax()]
        distance = ((colours - colour[:, None]) ** 2).sum(axis=0)
        nearest[distance < error] = len(palette)
        error = np.minimum(error, distance)
        palette.append(tuple(colour))
    indices = np.zeros(pixels.shape, np.uint8)
    indices[inked] = nearest[which]
    image = Image.fromarray(indices)
    image.putpalette(np.array(palette, np.uint8).tobytes())
    info, content = PngInfo(), io.BytesIO()
    for key, text in texts.items():
        info.add_itxt(key, text)
    image.save(content, "png", pnginfo=info)
    return content.getvalue()
