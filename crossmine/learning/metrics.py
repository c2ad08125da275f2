"""Figures of merit for held-out scores. scikit-learn is slow to import, so import this late."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from crossmine.learning.targets import Floats

Labels = NDArray[np.intp]
CALIBRATION_BINS = 10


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


def regression(labels: Floats, predicted: Floats) -> dict[str, float]:
    figures = {
        "rmse": float(metrics.root_mean_squared_error(labels, predicted)),
        "mae": float(metrics.mean_absolute_error(labels, predicted)),
    }
    if np.ptp(labels) and np.ptp(predicted):
        figures["correlation"] = float(np.corrcoef(labels, predicted)[0, 1])
    return figures


def confusion(labels: Labels, predicted: Labels, weights: Floats, classes: int) -> list[list[int]]:
    """Rows are true classes, and columns predicted ones."""
    cells = np.bincount(labels * classes + predicted, weights, classes * classes)
    return cells.round().astype(int).reshape(classes, classes).tolist()  # type: ignore[no-any-return]
