"""How many different values a category has."""

from __future__ import annotations

from collections.abc import Iterator

from crossmine.database.compose import Sql, sql
from crossmine.features.feature import Feature, OfField
from crossmine.features.profile import RelationProfile
from crossmine.features.rows import Rows


class Distinct(OfField, frozen=True, tag="distinct"):
    noun = "number of different values of"
    zero_without_rows = True

    @classmethod
    def propose(cls, relation: RelationProfile) -> Iterator[Feature]:
        if relation.path and not relation.active:
            yield from (cls(relation.path, field) for field in relation.categories)

    def sql(self, rows: Rows) -> Sql:
        return rows.aggregate(sql("count(DISTINCT {})", rows.value(self.field)))
