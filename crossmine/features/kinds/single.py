"""The kinds of feature that read rows themselves. A new one is a file here, and a line below."""

from crossmine.features.feature import Feature
from crossmine.features.kinds import (
    average,
    calendar,
    count,
    distinct,
    extremes,
    fading,
    last_few,
    latest,
    pace,
    pattern,
    share,
    spread,
    total,
    value,
)

# Of two features that tell the targets apart equally well, the one listed earlier is chosen.
SINGLE: tuple[type[Feature], ...] = (
    value.Value,
    calendar.Calendar,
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
    pace.Gap,
    pace.ActiveDays,
    last_few.LastFew,
    fading.FadingCount,
    fading.FadingAverage,
    fading.FadingShare,
    pattern.Contains,
)
