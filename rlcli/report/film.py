"""An episode's frames as an animated GIF."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from rich.text import Text

from rlcli.errors import InputError
from rlcli.kernels import Array

PAPER, FLOOR, INK = "#ffffff", "#f3f5f7", "#1f2328"
SQUARES = {"#": "#3d444d", "G": "#009e73", "S": "#d7ebf7", "[": "#0072b2", "]": "#d55e00"}
DISCS = {"A": "#0072b2", "B": "#d55e00", "X": "#d55e00", "o": INK}
SIDE, CAPTION_HEIGHT, LEAST_WIDTH = 400, 26, 380
SHORTEST_FRAME, LAST_FRAME = 20, 1500
"""In milliseconds. Browsers slow down frames that are shorter than the first."""


class Frame(NamedTuple):
    picture: list[str] | str | Array
    """A game's rows of cells, or an environment's own text or RGB image."""
    caption: str


def write_gif(frames: Iterable[Frame], path: Path, speed: float) -> str:
    """Gives the last frame's caption."""
    if path.exists():
        raise InputError(f"{path} exists, and --gif never overwrites. Name another file.")
    captions: list[str] = []

    def images() -> Iterator[Image.Image]:
        for picture, caption in frames:
            captions.append(caption)
            yield _captioned(_image(picture), caption).quantize(dither=Image.Dither.NONE)

    first, *rest = images()
    durations = [max(SHORTEST_FRAME, round(1000 / speed))] * len(rest) + [LAST_FRAME]
    film = io.BytesIO()
    first.save(film, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(film.getbuffer())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return captions[-1]


def _image(picture: list[str] | str | Array) -> Image.Image:
    if isinstance(picture, np.ndarray):
        image = Image.fromarray(picture.astype(np.uint8)).convert("RGB")
        return _enlarged(image, max(1, round(SIDE / max(image.size))))
    if isinstance(picture, str):
        return _cells(Text.from_ansi(picture).plain.splitlines() or [" "], {}, {})
    return _cells(picture, SQUARES, DISCS)


def _cells(rows: list[str], squares: dict[str, str], discs: dict[str, str]) -> Image.Image:
    width = max(1, *map(len, rows))
    side = min(40, max(1, SIDE // max(width, len(rows))))
    symbols = np.array([list(row.ljust(width)) for row in rows])
    # A pixel for each cell, enlarged: a large maze has too many walls to draw one by one.
    ground = np.full((*symbols.shape, 3), ImageColor.getrgb(FLOOR), np.uint8)
    for symbol, colour in squares.items():
        ground[symbols == symbol] = ImageColor.getrgb(colour)
    image = _enlarged(Image.fromarray(ground), side)
    pen, margin = ImageDraw.Draw(image), side // 8
    for down, across in np.argwhere(~np.isin(symbols, [*squares, ".", " "])).tolist():
        symbol, left, top = rows[down][across], across * side, down * side
        if symbol in discs:
            far = side - 1 - margin
            pen.ellipse((left + margin, top + margin, left + far, top + far), discs[symbol])
        else:
            pen.text((left + side / 2, top + side / 2), symbol, INK, _font(side * 3 // 4), "mm")
    return image


def _enlarged(image: Image.Image, zoom: int) -> Image.Image:
    return image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)


def _captioned(image: Image.Image, caption: str) -> Image.Image:
    whole = Image.new("RGB", (max(image.width, LEAST_WIDTH), image.height + CAPTION_HEIGHT), PAPER)
    whole.paste(image, ((whole.width - image.width) // 2, 0))
    place = 6, image.height + CAPTION_HEIGHT / 2
    ImageDraw.Draw(whole).text(place, caption, INK, _font(14), "lm")
    return whole


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(max(1, size))
