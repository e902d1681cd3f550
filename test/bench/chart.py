"""Draws each engine's speed beside ONNX Runtime's as SVG: a row for each model, and a panel for each thread count."""

import math
from html import escape
from statistics import geometric_mean

LABELS, PANEL, GAP, TOP, BAR = 215, 290, 50, 66, 10
COLOURS = {"onnxrule": "#1f6feb", "OpenVINO": "#a8b1bb"}
INK, GRID = "#24292f", "#e1e4e8"
# Longer bars are cut off, so that a tiny model does not flatten the rest.
MAX_SPEED = 4
MEAN = "geometric mean"


def text(x, y, words, anchor="start", size=12, bold=False):
    weight = ' font-weight="bold"' * bold
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}"{weight}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def speeds_by_threads(latencies):
    """For each thread count and label, the engines' speeds."""
    panels = {}
    for one in latencies:
        panels.setdefault(one.threads, {})[one.label] = one.speeds
    for rows in panels.values():
        rows[MEAN] = [geometric_mean(speeds) for speeds in zip(*rows.values())]
    return panels


def chart(results):
    latencies = [one for one in results.latencies if one.correct]
    panels = speeds_by_threads(latencies)
    shown = [(k, engine) for k, engine in enumerate(results.engines) if engine in COLOURS]
    pitch = BAR * len(shown) + 8
    labels = [*dict.fromkeys(one.label for one in latencies), MEAN]
    tops = {label: TOP + pitch * k for k, label in enumerate(labels)}
    bottom = TOP + pitch * len(labels)
    limit = min(MAX_SPEED, math.ceil(max((speed for one in latencies for speed in one.speeds), default=1)))
    width, height = LABELS + max(len(panels), 1) * (PANEL + GAP), bottom + 24

    parts = [
        box(0, 0, width, height, "white"),
        text(12, 22, "Speed as a multiple of ONNX Runtime's", size=14, bold=True),
    ]
    for place, (_, engine) in enumerate(shown):
        x = width - 100 * (len(shown) - place)
        parts += [box(x, 13, BAR, BAR, COLOURS[engine]), text(x + BAR + 5, 22, engine)]
    parts += [text(LABELS - 8, top + pitch / 2, label, "end", bold=label == MEAN) for label, top in tops.items()]
    for place, (threads, rows) in enumerate(panels.items()):
        left = LABELS + place * (PANEL + GAP)
        parts.append(text(left, TOP - 14, f"{threads} thread{'s' * (threads != 1)}", bold=True))
        for tick in range(limit + 1):
            x = left + PANEL * tick / limit
            parts.append(box(x, TOP - 5, 1, bottom - TOP + 3, INK if tick == 1 else GRID))
            parts.append(text(x, bottom + 12, f"{tick}x", "middle", size=11))
        for label, speeds in rows.items():
            for row, (k, engine) in enumerate(shown):
                y, length = tops[label] + row * BAR, PANEL * min(speeds[k] / limit, 1)
                parts.append(box(left, y, length, BAR - 1, COLOURS[engine]))
                figure = f"{speeds[k]:.2f}" + " →" * (speeds[k] > limit)
                parts.append(text(left + length + 4, y + BAR - 2, figure, size=9, bold=k == 0))
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="{INK}">', *parts, "</svg>\n"]
    )
