"""Layout of the quality-versus-control scatter plot. x is a percentage of the width, and y is in CSS pixels."""

from typing import NamedTuple

from wmenv.report.tables import ReportTable, get_cell_value

MIN_HEIGHT, LINE_HEIGHT = 300, 18


class ScatterPoint(NamedTuple):
    name: str
    x: float
    y: float
    label_y: float


class ScatterLayout(NamedTuple):
    points: list[ScatterPoint]
    ticks: dict[int, float]
    """The y coordinate of each quality tick. The axis starts at the tick below the lowest quality."""
    height: float


def compute_scatter_layout(table: ReportTable) -> ScatterLayout:
    """Position the markers, and stack their labels on the right, near the markers and without overlap."""
    cells = ((get_cell_value(quality), get_cell_value(control), str(name)) for name, quality, control in table.rows)
    values = sorted(
        ((quality, control, name) for quality, control, name in cells if quality is not None and control is not None),
        reverse=True,
    )
    step = 5 if values[-1][0] >= 80 else 10 if values[-1][0] >= 50 else 20
    height, min_quality = max(MIN_HEIGHT, LINE_HEIGHT * len(values)), min(90, step * int(values[-1][0] // step))

    def to_y(quality: float) -> float:
        return round(height * (100 - quality) / (100 - min_quality), 1)

    markers: list[ScatterPoint] = []
    for index, (quality, control, name) in enumerate(values):
        min_y = markers[-1].label_y + LINE_HEIGHT if markers else 0
        max_y = height - LINE_HEIGHT * (len(values) - 1 - index)
        markers.append(ScatterPoint(name, round(control, 1), to_y(quality), min(max(to_y(quality), min_y), max_y)))
    return ScatterLayout(markers, {tick: to_y(tick) for tick in range(min_quality, 101, step)}, height)
