"""An episode in the terminal."""

import time
from collections import deque

import numpy as np
from PIL import Image
from rich.color import Color
from rich.console import Console
from rich.live import Live
from rich.style import Style
from rich.text import Text

from rlcli.cli.terminal import console, printable
from rlcli.jobs.play import Episode
from rlcli.kernels import Array
from rlcli.report.film import Frame

_STYLES = {"#": "bright_black", ".": "bright_black", "G": "bold green", "o": "bold", "S": "cyan"}
_STYLES |= dict.fromkeys("A[", "bold blue") | dict.fromkeys("BX]", "bold red")
_SOLID = "#[]"
_SHADES = "@%#*+=-:. "


def animate(episode: Episode, speed: float | None) -> None:
    """A pipe gets the last frame alone."""
    out, frames = console(), episode.frames("ansi", "rgb_array")
    if not out.is_terminal:
        out.print(_drawn(deque(frames, 1)[0], out))
        return
    pause, first = 1 / (speed or episode.speed), _drawn(next(frames), out)
    with Live(first, console=out, auto_refresh=False, redirect_stdout=False) as live:
        due = time.monotonic()
        for frame in frames:
            text, due = _drawn(frame, out), max(due + pause, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))
            live.update(text, refresh=True)


def _drawn(frame: Frame, out: Console) -> Text:
    picture, caption = frame
    if isinstance(picture, np.ndarray):
        lines = _pixels(picture, out)
    elif isinstance(picture, str):
        lines = list(Text.from_ansi(picture.strip("\n")).split())
    else:
        lines = _cells(picture, out)
    return Text("\n", no_wrap=True, overflow="crop").join([*lines, Text(caption)])


def _cells(rows: list[str], out: Console) -> list[Text]:
    size = 2 if 2 * max(map(len, rows)) <= out.width else 1
    solid = _SOLID if out.encoding.startswith("utf") else ""

    def cell(symbol: str) -> tuple[str, str]:
        shown = "█" * size if symbol in solid else printable(symbol).ljust(size)
        return shown, _STYLES.get(symbol, "")

    return [Text.assemble(*map(cell, row)) for row in rows]


def _pixels(picture: Array, out: Console) -> list[Text]:
    """Two pixels to a character, or one shade of grey where there is no colour."""
    image = Image.fromarray(picture.astype(np.uint8)).convert("RGB")
    image.thumbnail((out.width, 2 * max(2, out.height - 2)), Image.Resampling.BOX)
    if out.no_color or not out.color_system or not out.encoding.startswith("utf"):
        grey = image.convert("L").resize((image.width, max(1, image.height // 2)))
        shades = np.asarray(grey, int) * len(_SHADES) // 256
        return [Text("".join(_SHADES[shade] for shade in row)) for row in shades]

    def cell(upper: list[int], lower: list[int]) -> tuple[str, Style]:
        return "▀", Style.from_color(Color.from_rgb(*upper), Color.from_rgb(*lower))

    rows = np.asarray(image).tolist()
    return [Text.assemble(*map(cell, *pair)) for pair in zip(rows[::2], rows[1::2], strict=False)]
