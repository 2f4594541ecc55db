"""Pictures. Each PNG carries a digest of what it shows, so that it is drawn only when that changes."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.report.standings import FAMILIES, HEADLINE, Standings
from bench.report.tables import column_title
from methods.storage import digest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = ["#7f7f7f", "#0072b2", "#009e73", "#d55e00", "#cc79a7"]
QUICKEST = 0.1


@dataclass(frozen=True)
class Picture:
    draw: Callable[[Figure, Any], None]
    title: str
    data: Any

    @property
    def stamp(self) -> str:
        return digest(self.draw.__name__, self.title, self.data, Path(__file__).read_text("utf-8"))

    def is_at(self, path: Path) -> bool:
        """Rendering differs between matplotlib versions, so the stamp is compared and not the pixels."""
        stored = path.read_bytes() if path.is_file() else b""
        return self.stamp.encode() in stored and stored.endswith(b"IEND\xaeB`\x82")

    def render(self) -> bytes:
        from matplotlib import style
        from matplotlib.figure import Figure

        look = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
        with style.context(["default", look]):
            figure, file = Figure(figsize=(8.5, 4.6), dpi=100), io.BytesIO()
            figure.subplots_adjust(left=0.08, right=0.96, bottom=0.12, top=0.86, wspace=0.25)
            figure.suptitle(self.title)
            self.draw(figure, self.data)
            figure.savefig(file, format="png", metadata={"Software": None, "Comment": self.stamp})
        return file.getvalue()


def cost_picture(standings: Standings) -> Picture:
    points = [
        [row.label, row.latest.family, round(max(row.seconds, QUICKEST), 2), round(row.mean(HEADLINE), 4)]
        for row in standings.scored
    ]
    conditions = standings.board.conditions
    return Picture(
        draw_cost, f"{column_title(standings.board)}: {conditions.setting}, {conditions.profile} profile", points
    )


def draw_cost(figure: Figure, points: list[Any]) -> None:
    from matplotlib.ticker import FormatStrFormatter, NullFormatter

    axes = figure.subplots()
    for family, colour in zip(FAMILIES, COLOURS, strict=True):
        if members := [point for point in points if point[1] == family]:
            axes.scatter([point[2] for point in members], [point[3] for point in members], c=colour, label=family)
    axes.set(xscale="log", xlabel="seconds to train and embed", ylabel="R@20")
    axes.set_xlim(min(point[2] for point in points) / 2, max(point[2] for point in points) * 4)
    axes.set_ylim(0, max(point[3] for point in points) * 1.1 + 0.001)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)
    _label_points(axes, [(label, x, y) for label, _, x, y in points])


def _label_points(axes: Axes, points: list[tuple[str, float, float]]) -> None:
    """Put each label at the nearest spot that covers no point and no other label."""
    from matplotlib.transforms import Bbox

    spots = [axes.transData.transform((x, y)) for _, x, y in points]
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in spots]
    for (label, x, y), (left, middle) in zip(points, spots, strict=True):
        width = 6.4 * len(label)
        offsets = [(dx, dy) for dy in (0, 13, -13, 26, -26, 39, -39, 52) for dx in (9, -9 - width)]
        boxes = [Bbox.from_bounds(left + dx, middle + dy - 6, width, 12) for dx, dy in offsets]
        free = [at for at, box in enumerate(boxes) if not box.count_overlaps(taken) and box.y0 > axes.bbox.y0]
        (dx, dy), box = offsets[free[0] if free else 0], boxes[free[0] if free else 0]
        taken.append(box)
        line = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (dx < 0, 0.5)} if dy else None
        place = {"ha": "left" if dx > 0 else "right", "va": "center", "fontsize": 8, "arrowprops": line}
        axes.annotate(label, (x, y), (9 if dx > 0 else -9, dy), textcoords="offset pixels", **place)  # type: ignore[arg-type]


def draw_pruning(figure: Figure, rows: list[dict[str, Any]]) -> None:
    for axes, column in zip(figure.subplots(1, 2), ("R@20", "training seconds"), strict=True):
        for kind, colour in (("learned", COLOURS[3]), ("random", COLOURS[0])):
            line = [row for row in rows if row["pruning"] in (kind, "none")]
            axes.plot([row["ratio"] for row in line], [row[column] for row in line], "o-", color=colour, label=kind)
        axes.set(xlabel="share of relations pruned", ylabel=column)
    axes.set_ylim(bottom=0)
    axes.legend(title="pruning", frameon=False)


def draw_projection(figure: Figure, rows: list[dict[str, Any]]) -> None:
    from matplotlib import colormaps

    for axes, row in zip(figure.subplots(1, len(rows), squeeze=False)[0], rows, strict=True):
        for number, points in enumerate(row["bundles"]):
            xs, ys = zip(*points, strict=True)
            colour, centre = colormaps["tab20"](number % 20), (sum(xs) / len(xs), sum(ys) / len(ys))
            for x, y in points:
                axes.plot([centre[0], x], [centre[1], y], color=colour, linewidth=0.6)
            axes.scatter(xs, ys, color=colour, s=16)
        axes.set(title=row["model"], xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="0.8")
