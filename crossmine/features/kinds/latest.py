"""What the newest of a path's rows says."""

from __future__ import annotations

from collections.abc import Iterator

from crossmine.database.compose import Sql, sql
from crossmine.features.feature import Feature, OfField, OfTest
from crossmine.features.profile import RelationProfile
from crossmine.features.rows import Rows
from crossmine.paths.path import Constant, Operator
from crossmine.paths.wording import Wording
from crossmine.schema import values


class Latest(OfField, frozen=True, tag="latest"):
    noun = "latest"
    monotone = True
    newest = 1

    @classmethod
    def propose(cls, relation: RelationProfile) -> Iterator[Feature]:
        if relation.clock and not relation.active:
            for field in relation.amounts + relation.differences:
                yield cls(relation.path, field)

    def sql(self, rows: Rows) -> Sql:
        return _newest(rows, rows.value(self.field))


class LatestIs(OfTest, frozen=True, tag="latest_is"):
    """1 if the newest row passes the test, and 0 if it does not."""

    newest = 1

    @classmethod
    def propose(cls, relation: RelationProfile) -> Iterator[Feature]:
        if relation.clock and not relation.active:
            yield from (cls(relation.path, test) for test in relation.kinds)

    def sql(self, rows: Rows) -> Sql:
        return _newest(rows, values.indicator(rows.passes(self.test)))

    def words(self, wording: Wording) -> str:
        return f"whether (1 or 0) {self.says(wording, '>=', 1.0, negated=False)}"

    def says(self, wording: Wording, op: Operator, value: Constant, negated: bool) -> str:
        if op == "null":
            return f"there is {'some' if negated else 'no'} {wording.row(self.path)}"
        verb = "is" if (op == ">=") != negated else "is not"
        test = wording.test(self.path[-1].link.table, self.test)
        return f"the latest {wording.row(self.path)} {verb} one whose {test}"


def _newest(rows: Rows, value: Sql) -> Sql:
    """Arrays compare by their first elements, so this needs no sort. Ties go to the larger."""
    age = rows.age()
    pair = rows.aggregate(sql("max(ARRAY[-{}, {}])", age, value), sql("{} IS NOT NULL", age))
    return sql("({})[2]", pair)
