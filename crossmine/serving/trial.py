"""Runs a model's views on a few targets, without publishing anything."""

from __future__ import annotations

from crossmine.database.compose import Sql, sql
from crossmine.database.session import Record, Session
from crossmine.rules.model import Model
from crossmine.rules.query import Row, among, sampled
from crossmine.serving import score_view
from crossmine.serving.indexes import Indexes
from crossmine.serving.rule_view import RuleView


class Trial:
    """The scoring view's query, for the rows of `sample`: a query with key_0, key_1..."""

    def __init__(self, session: Session, model: Model, indexes: Indexes, sample: Sql) -> None:
        self.session, self.graph, self.sample = session, model.graph, sample
        rules = sql(
            "({})", RuleView(model, indexes, lambda t: among(self.graph, t, sample)).query()
        )
        self.scores = sql("({})", score_view.scores(model, rules, version=0))

    def rows(self, columns: Sql) -> list[Record]:
        """Columns of `sample` and of its scores, `s`, in the order of its `id`."""
        same = sampled(self.graph, Row(self.graph.tables[self.graph.target], "s"))
        query = "SELECT {} FROM {} sample JOIN {} s ON {} ORDER BY sample.id"
        return self.session.rows(sql(query, columns, self.sample, self.scores, same))
