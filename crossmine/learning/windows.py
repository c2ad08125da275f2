"""Time windows, in lengths that people use, sized to the data."""

from __future__ import annotations

import math

from crossmine.learning.profile import Profile
from crossmine.schema.graph import TIMES, WHOLE_NUMBERS, Graph

MINUTES = (1, 5, 15, 60, 180, 360, 720)
DAYS = (1, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825, 3650, 7300)


def ladder(graph: Graph, table: str) -> list[float]:
    """The lengths to choose from for a table's clock, shortest first."""
    type = graph.clock_type(table)
    if type not in TIMES:
        powers = range(0 if type in WHOLE_NUMBERS else -3, 14)
        return [float(digit * 10**power) for power in powers for digit in (1, 2, 5)]
    days = list(map(float, DAYS))
    return days if type == "date" else [minutes / 1440 for minutes in MINUTES] + days


def recent(spans: list[float], ages: Profile) -> list[float]:
    """Windows that hold about an eighth and about half of the rows."""
    if not ages.quantiles:
        return []
    _, eighth, _, half, most = ages.quantiles
    wanted = (age for age in (eighth, half) if age > 0)
    nearest = {min(spans, key=lambda span: abs(math.log(span / age))) for age in wanted}
    return sorted(span for span in nearest if span < most)
