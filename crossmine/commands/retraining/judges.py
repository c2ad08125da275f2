"""The labelled rows that neither version is trained on, and each version's figures on them."""

from __future__ import annotations

import numpy as np

from crossmine.database.compose import Sql, commas, literal, sql, statement
from crossmine.rules.model import Model
from crossmine.rules.version import Version
from crossmine.scoring.indexes import Indexes
from crossmine.scoring.trial import Trial
from crossmine.targets.sampler import Sampler

MOST = 5_000  # Rows. On so many, an AUC is known to within about 0.01.
FEWEST = 5  # Rows of a class. With fewer, one row would sway the mean over the classes.


class Judges:
    """Construction sets the rows aside, so that the sampler no longer offers them."""

    def __init__(self, sampler: Sampler, champion: Version) -> None:
        self.session, self.sources = sampler.session, sampler.sources
        session, history = self.session, champion.history
        hashes = (np.frombuffer(h, ">i8").tolist() for h in (history.keys, history.labels))
        session.run(statement("retraining.seen"), *hashes)
        session.run(sql("ANALYZE crossmine_seen"))
        rate = _rate(sampler.group, history.rates)
        parts = {"rows": sampler.rows, "group": sampler.group, "rate": rate}
        [(self.unseen, self.relabelled)] = session.rows(statement("retraining.count", **parts))
        most = max(10, MOST // len(sampler.counts))
        choose = statement("retraining.judges", most=most, salt=champion.version, **parts)
        session.run(choose)
        sizes = sql(
            "SELECT {}, count(*) FROM crossmine_judge GROUP BY 1 ORDER BY 2 DESC, 1", sampler.group
        )
        counted = session.rows(sizes)
        if scarce := [label for label, count in counted[2:] if count < FEWEST]:
            session.run(sql("DELETE FROM crossmine_judge WHERE label = ANY ($1::text[])"), scarce)
        session.run(sql("ANALYZE crossmine_judge"))
        self.classes = [count for label, count in counted if label not in scarce]
        self.count = sum(self.classes)

    def chance(self, regression: bool) -> float:
        """The AUC, or the correlation, that a model of noise reaches one time in forty."""
        if regression:
            return 2 / float(np.sqrt(self.count))
        sizes = np.array(self.classes[: 1 if len(self.classes) == 2 else None])
        variances = (self.count + 1) / (12 * sizes * (self.count - sizes))
        return 0.5 + 2 * float(np.sqrt(variances.sum()) / len(sizes))

    def figures(self, model: Model) -> dict[str, float]:
        """From the model's own SQL, so that what is judged is what would be served."""
        from crossmine.auditing import metrics

        trial = Trial(
            self.session, model, Indexes(model.graph, self.sources.entries), sql("crossmine_judge")
        )
        if not model.classes:
            rows = trial.rows(sql("sample.label, s.prediction, sample.weight"))
            return metrics.regression(*np.array(rows, float).T)
        columns = sql("sample.label, sample.weight, s.prediction, s.probabilities")
        labels, weights, predictions, shares = zip(*trial.rows(columns), strict=True)
        classes = list(dict.fromkeys([*model.classes, *labels]))
        scores = np.array([[row.get(label, 0) for label in classes] for row in shares], float)
        truth, predicted = (
            np.array(list(map(classes.index, given))) for given in (labels, predictions)
        )
        return metrics.classification(truth, scores, predicted, np.array(weights))


def _rate(label: Sql, rates: dict[str, float]) -> Sql:
    """SQL for the rate at which a row's class was sampled. A new class would have been whole."""
    place = sql("array_position(ARRAY[{}], {})", commas(map(literal, rates)), label)
    return sql("coalesce((ARRAY[{}])[{}], 1)", commas(map(literal, rates.values())), place)
