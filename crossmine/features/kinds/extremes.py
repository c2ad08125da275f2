"""The lowest and the highest value. A predicate on one says that there is some such row."""

from __future__ import annotations

from collections.abc import Iterator

from crossmine.database.compose import Sql, sql
from crossmine.features.feature import Feature, OfField
from crossmine.features.profile import RelationProfile
from crossmine.features.rows import Rows
from crossmine.paths.path import Constant, Operator, Path, Test, narrowed
from crossmine.paths.wording import Wording


class Extreme(OfField, frozen=True):
    monotone = True
    is_aggregate = False
    flips = False  # "There is no row above 5" must stay true of a target with no rows.
    intricacy = 0

    @classmethod
    def over_all_rows(cls, relation: RelationProfile) -> Iterator[Feature]:
        """Not of a field that the path bounds on this side: one of the two would be idle."""
        side = cls.operators[0][0]
        bounded = [test.field for test in relation.path[-1].tests if test.op[0] == side]
        fields = (*relation.numbers, *relation.codes)
        return (cls(relation.path, field) for field in fields if field not in bounded)

    def says(self, wording: Wording, op: Operator, value: Constant, negated: bool) -> str:
        if op not in self.operators:
            return super().says(wording, op, value, negated)
        return f"there is {'no' if negated else 'some'} {wording.row(self.witnesses(op, value))}"

    def witnesses(self, op: Operator, value: Constant) -> Path:
        if op not in self.operators:
            return self.path
        return narrowed(self.path, Test(self.field, op, value))


class Lowest(Extreme, frozen=True, tag="lowest"):
    noun = "lowest"
    operators = ("<",)

    @classmethod
    def propose(cls, relation: RelationProfile) -> Iterator[Feature]:
        if relation.path:
            yield from cls.over_all_rows(relation)
        for window in relation.windows:
            yield from (cls(window, field) for field in relation.amounts + relation.differences)

    def sql(self, rows: Rows) -> Sql:
        return rows.aggregate(sql("min({})", rows.value(self.field)))

    def telling_first(self, value: Sql) -> Sql:
        return value


class Highest(Extreme, frozen=True, tag="highest"):
    noun = "highest"

    @classmethod
    def propose(cls, relation: RelationProfile) -> Iterator[Feature]:
        if relation.path:
            yield from cls.over_all_rows(relation)
        for window in relation.windows:
            yield from (cls(window, field) for field in relation.amounts)

    def sql(self, rows: Rows) -> Sql:
        return rows.aggregate(sql("max({})", rows.value(self.field)))

    def telling_first(self, value: Sql) -> Sql:
        return sql("{} DESC NULLS LAST", value)
