"""Draws each engine's speed beside that of the best of dv's peers."""

from __future__ import annotations

import dataclasses
import html
import math

ENGINES = {
    "dv": "#1f6feb",
    "OpenVINO": "#2da44e",
    "ONNX Runtime": "#e3a008",
    "TensorFlow": "#6e7781",
    "XLA": "#b6bec7",
}
LEFT, WIDTH, TOP, BAR = 170, 520, 64, 9


@dataclasses.dataclass
class Row:
    """Median milliseconds, or None where an engine cannot run the model."""

    model: str
    batch: int
    flops: float
    dv: float
    tensorflow: float
    xla: float | None
    onnx: float | None
    openvino: float | None

    @property
    def best_peer(self) -> float:
        return min(ms for ms in (self.tensorflow, self.xla, self.onnx, self.openvino) if ms)

    def get_speeds(self) -> list[float]:
        return [
            self.best_peer / ms if ms else 0
            for ms in (self.dv, self.openvino, self.onnx, self.tensorflow, self.xla)
        ]


def draw(rows: list[Row]) -> str:
    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'

    def box(x: float, y: float, width: float, height: float, color: str) -> str:
        return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{color}"/>'

    fastest = math.ceil(max(max(row.get_speeds()) for row in rows))
    unit, pitch = WIDTH / fastest, BAR * (len(ENGINES) + 1)
    width, bottom = LEFT + WIDTH + 50, TOP + pitch * len(rows)
    parts = [
        box(0, 0, width, bottom + 24, "white"),
        text(LEFT, 20, "Speed, where the best peer is 1"),
    ]
    for i, (name, color) in enumerate(ENGINES.items()):
        parts += [box(LEFT + 110 * i, 34, 10, 10, color), text(LEFT + 110 * i + 15, 43, name)]
    for tick in range(fastest + 1):
        parts += [
            box(LEFT + tick * unit, TOP - 6, 1, bottom - TOP + 6, "#d8dee4"),
            text(LEFT + tick * unit, bottom + 14, str(tick), "middle"),
        ]
    for i, row in enumerate(rows):
        top, speeds = TOP + i * pitch, row.get_speeds()
        parts.append(text(LEFT - 8, top + 2.5 * BAR, f"{row.model}, batch {row.batch}", "end"))
        for j, (speed, color) in enumerate(zip(speeds, ENGINES.values())):
            parts.append(box(LEFT, top + j * BAR, speed * unit, BAR - 1, color))
        parts.append(text(LEFT + speeds[0] * unit + 4, top + BAR - 1, f"{speeds[0]:.1f}"))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 24}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
