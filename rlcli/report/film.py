"""An episode's frames as an animated GIF."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rich.text import Text

from rlcli.errors import InputError
from rlcli.kernels import Array

PAPER, INK = "#ffffff", "#1f2328"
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
    path = path.expanduser()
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
        zoom = max(1, round(SIDE / max(image.size)))
        return image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
    if isinstance(picture, str):
        return _cells(Text.from_ansi(picture).plain.splitlines() or [" "], {}, {})
    return _cells(picture, SQUARES, DISCS)


def _cells(rows: list[str], squares: dict[str, str], discs: dict[str, str]) -> Image.Image:
    width = max(1, *map(len, rows))
    side = min(40, max(1, SIDE // max(width, len(rows))))
    image = Image.new("RGB", (width * side, len(rows) * side), "#f3f5f7")
    pen, margin = ImageDraw.Draw(image), side // 8
    for down, row in enumerate(rows):
        for across, symbol in enumerate(row):
            left, top = across * side, down * side
            right, bottom = left + side - 1, top + side - 1
            if symbol in squares:
                pen.rectangle((left, top, right, bottom), squares[symbol])
            elif symbol in discs:
                box = left + margin, top + margin, right - margin, bottom - margin
                pen.ellipse(box, discs[symbol])
            elif symbol not in ". ":
                pen.text((left + side / 2, top + side / 2), symbol, INK, _font(side * 3 // 4), "mm")
    return image


def _captioned(image: Image.Image, caption: str) -> Image.Image:
    whole = Image.new("RGB", (max(image.width, LEAST_WIDTH), image.height + CAPTION_HEIGHT), PAPER)
    whole.paste(image, ((whole.width - image.width) // 2, 0))
    place = 6, image.height + CAPTION_HEIGHT / 2
    ImageDraw.Draw(whole).text(place, caption, INK, _font(14), "lm")
    return whole


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(max(1, size))
