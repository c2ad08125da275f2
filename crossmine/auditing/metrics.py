"""Figures of merit for held-out scores. scikit-learn is slow to import, so import this late."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from crossmine.database.arrays import Floats

Labels = NDArray[np.intp]
Curve = tuple[list[float], list[float]]  # Its x and y.
CALIBRATION_BINS = 10  # As calibration error is usually reported.
FIT_GROUPS = 20  # Each then has enough targets for a steady mean.
CURVE_POINTS = 100  # A chart of the report is too small to show more.


def classification(
    labels: Labels, scores: Floats, predicted: Labels, weights: Floats
) -> dict[str, float]:
    """With two classes, ranking and calibration are of the positive one."""
    classes = scores.shape[1]
    truth = np.eye(classes)[labels]
    ranked = [c for c in ([1] if classes == 2 else range(classes)) if 0 < truth[:, c].mean() < 1]
    stated = np.ones_like(labels) if classes == 2 else scores.argmax(axis=1)
    figures = {"accuracy": np.average(predicted == labels, weights=weights)}
    for title, score in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        if ranked:
            figures[title] = np.mean(
                [score(truth[:, c], scores[:, c], sample_weight=weights) for c in ranked]
            )
    rows = np.arange(len(labels))
    squared = ((scores - truth) ** 2).sum(axis=1) / (2 if classes == 2 else 1)
    figures |= {
        "log_loss": -np.average(np.log(scores[rows, labels].clip(1e-15)), weights=weights),
        "brier": np.average(squared, weights=weights),
        "calibration_error": calibration_error(scores[rows, stated], labels == stated, weights),
    }
    return {title: float(value) for title, value in figures.items()}


def calibration_error(stated: Floats, happened: NDArray[np.bool_], weights: Floats) -> float:
    """The mean gap between probability and frequency, over bins of equal width."""
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, (stated - happened) * weights)).sum() / weights.sum())


def curves(labels: Labels, scores: Floats, weights: Floats) -> dict[str, Curve]:
    """Of the positive class; or with more than two, of every (target, class) pair together."""
    classes = np.arange(scores.shape[1])[1 if scores.shape[1] == 2 else 0 :]
    happened, stated = (labels[:, None] == classes).ravel(), scores[:, classes].ravel()
    weights = np.repeat(weights, len(classes))
    if happened.all() or not happened.any():
        return {}
    false, true, _ = metrics.roc_curve(
        happened, stated, sample_weight=weights, drop_intermediate=False
    )
    prior = np.average(happened, weights=weights)
    taken = true * prior + false * (1 - prior)
    kept = np.unique(np.searchsorted(taken, np.linspace(0, 1, CURVE_POINTS) ** 2 * taken[-1]))
    false, true, taken = false[kept], true[kept], taken[kept]
    lift = true[1:] / taken[1:]
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    found = {
        "roc": (false, true),
        "precision_recall": (true[1:], lift * prior),
        "lift": (taken[1:], lift),
        "calibration": _means(bins, weights, stated, happened.astype(float)),
    }
    return {title: (x.round(4).tolist(), y.round(4).tolist()) for title, (x, y) in found.items()}


def regression_curves(labels: Floats, predicted: Floats, weights: Floats) -> dict[str, Curve]:
    """The mean label against the mean prediction, in groups of equal size."""
    order = predicted.argsort(kind="stable")
    before = np.cumsum(weights[order]) - weights[order]
    groups = (before / weights.sum() * FIT_GROUPS).astype(np.intp)
    x, y = _means(groups, weights[order], predicted[order], labels[order])
    return {"fit": (x.tolist(), y.tolist())}


def _means(bins: Labels, weights: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    sizes = np.bincount(bins, weights)
    xs, ys = (np.bincount(bins, v * weights)[sizes > 0] / sizes[sizes > 0] for v in (x, y))
    return xs, ys


def regression(labels: Floats, predicted: Floats, weights: Floats) -> dict[str, float]:
    figures = {
        "rmse": float(metrics.root_mean_squared_error(labels, predicted, sample_weight=weights)),
        "mae": float(metrics.mean_absolute_error(labels, predicted, sample_weight=weights)),
    }
    if np.ptp(labels) and np.ptp(predicted):
        products = np.cov(labels, predicted, aweights=weights, bias=True)
        figures["correlation"] = float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))
    return figures


def confusion(labels: Labels, predicted: Labels, weights: Floats, classes: int) -> list[list[int]]:
    """Rows are true classes, and columns predicted ones."""
    cells = np.bincount(labels * classes + predicted, weights, classes * classes)
    return cells.round().astype(int).reshape(classes, classes).tolist()  # type: ignore[no-any-return]
