"""The kinds of feature. A new one is a file in this folder, and a line below."""

from typing import TYPE_CHECKING, Union

from crossmine.features.feature import Feature
from crossmine.features.kinds import (
    average,
    count,
    distinct,
    extremes,
    latest,
    pattern,
    share,
    spread,
    total,
    value,
)

# Of two features that tell the targets apart equally well, the one listed earlier is chosen.
KINDS: tuple[type[Feature], ...] = (
    value.Value,
    count.Count,
    extremes.Lowest,
    extremes.Highest,
    average.Average,
    total.Total,
    share.Share,
    spread.Spread,
    distinct.Distinct,
    latest.Latest,
    latest.LatestIs,
    pattern.Contains,
)

# For stored data: msgspec picks the class by its tag, and so must be given them all.
if TYPE_CHECKING:
    AnyFeature = Feature
else:
    AnyFeature = Union[KINDS]  # noqa: UP007
