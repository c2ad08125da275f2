"""Writes the query that says, for every target, which of a model's rules hold.

Features on the same path share one scan, a block. Where indexes allow, a block is a LATERAL
subquery, so that one key costs only its own rows. Otherwise it is a GROUP BY over all targets,
which unlike LATERAL stays linear without an index.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final

from crossmine.database.compose import Sql, all_of, commas, join, literal, name, sql, statement
from crossmine.rules import values, walks
from crossmine.rules.cluster import Copier
from crossmine.rules.model import Model, Rule, Term
from crossmine.rules.predicates import (
    Feature,
    Field,
    Lookups,
    Match,
    Path,
    Predicate,
    Source,
    Test,
    untested,
)
from crossmine.rules.query import Query, Row, Scope
from crossmine.rules.walks import Start
from crossmine.serving.indexes import Indexes

MAX_BLOCK = 500  # Features. A query may have 1,664 columns.
JOINED: Final = "LEFT JOIN (\n    {}\n) AS {} ON {}"


@dataclass
class Block:
    path: Path
    via: Lookups  # Instead of a path, for values that the target looks up.
    source: Source | None  # Instead of either, for patterns.
    features: list[Feature]


class RuleView:
    def __init__(self, model: Model, indexes: Indexes, only: Callable[[Row], Sql] | None = None):
        """`only` gives a condition on the target, for checking a sample."""
        self.model, self.graph, self.indexes, self.only = model, model.graph, indexes, only
        self.scope, self.target = Scope.of_target(self.graph)
        self.scope.aliases.add("holds")
        self._values: dict[Feature, Sql] = {}

    def query(self) -> Sql:
        """The key, and a column for each rule."""
        return self._select(self._columns)

    def evidence(self) -> Sql:
        """The key, and arrays of whether each rule holds and of each feature's value."""

        def columns() -> Iterator[tuple[Sql, Sql]]:
            holds = join(",\n                 ", map(self._rule, self.model.rules))
            actual = commas(sql("to_jsonb({})", self._values[f]) for f in self.model.features())
            yield sql("rule_holds"), sql("ARRAY[{}]::boolean[]", holds)
            yield sql("actual_values"), sql("ARRAY[{}]::jsonb[]", actual)

        return self._select(columns)

    def _select(self, selected: Callable[[], Iterator[tuple[Sql, Sql]]]) -> Sql:
        lateral, grouped = list[Sql](), list[Sql]()
        for block in self._blocks():
            served = self.indexes.serve(block.features)
            if block.source:
                (lateral if served else grouped).append(self._matched(block, block.source, served))
            elif served:
                lateral.append(self._lateral(block))
            else:
                grouped.append(self._grouped(block))
        key = commas(map(self.target.column, self.graph.key))
        columns = join(",\n           ", (sql("{} AS {}", value, c) for c, value in selected()))
        where = [sql("WHERE {}", self.only(self.target))] if self.only else []
        if self.indexes.cluster:  # Citus cannot send the fence below to its workers.
            selection = commas(filter(None, (key, columns)))
            return join(
                "\n", [sql("SELECT {}\nFROM {}", selection, self.target.source()), *grouped, *where]
            )
        return join(
            "\n",
            [
                sql("SELECT {}, holds.*", key),
                sql("FROM {}", self.target.source()),
                *grouped,
                # One fenced subquery: a join to a few keys then scores only those, and no rule
                # is worked out twice.
                sql("CROSS JOIN LATERAL (\n    SELECT {}", columns),
                *(sql("    FROM {}", block) for block in lateral[:1]),
                *(sql("    LEFT JOIN {} ON true", block) for block in lateral[1:]),
                sql("    OFFSET 0\n) AS holds"),
                *where,
            ],
        )

    def _blocks(self) -> Iterator[Block]:
        blocks: dict[tuple[Path, Lookups, Source | None], list[Feature]] = {}
        for feature in self.model.features():
            via = feature.field.via if feature.field and not feature.path else ()
            source = feature.of.source if isinstance(feature.of, Match) else None
            if feature.path or via or source:
                blocks.setdefault((untested(feature.path), via, source), []).append(feature)
            elif isinstance(feature.of, Field):
                self._values[feature] = Query(self.scope).value(self.target, feature.of)
        for place, features in blocks.items():
            for start in range(0, len(features), MAX_BLOCK):
                yield Block(*place, features[start : start + MAX_BLOCK])

    def _lateral(self, block: Block) -> Sql:
        query = Query(self.scope, correlated=True)
        alias, summaries, fields = self._summaries(block, query, self.target)
        return statement(
            "scores.lateral_block",
            summaries=join(",\n               ", summaries),
            fields=join(",\n                   ", fields),
            rows=query.clauses(indent="\n            "),
            alias=name(alias),
        )

    def _grouped(self, block: Block, on_workers: bool = True) -> Sql:
        scope, target = Scope.of_target(self.graph)
        query, cluster, only = Query(scope), self.indexes.cluster, self.only and self.only(target)
        key, copier = list(self.graph.key), None
        if cluster:
            home = cluster.home(tuple(link for hop in block.path for link in (*hop.via, hop.link)))
            scope.placer = copier = Copier(cluster, target, home if on_workers else None, only=only)
            # Grouped and joined by this column too, a target's rows never leave their worker.
            if (column := cluster.column(self.graph.target)) and not target.stand_in:
                key = list(dict.fromkeys([*key, column]))
        alias, summaries, fields = self._summaries(block, query, target, inline=bool(cluster))
        if copier and copier.stuck:
            return self._grouped(block, on_workers=False)
        if len(fields) < len(summaries):
            each = "CROSS JOIN LATERAL (\n        SELECT {}\n        OFFSET 0\n    ) AS each"
        else:  # Nothing would be worked out twice, so the planner may as well flatten it.
            each = "CROSS JOIN LATERAL (\n        SELECT {}\n    ) AS each"
        if fields:
            query.after.append(sql(each, join(",\n               ", fields)))
        query.where += [only] if only and not target.stand_in else []
        keys = [sql("{} AS key_{}", target.column(column), i) for i, column in enumerate(key)]
        grouped = statement(
            "scores.grouped_block",
            summaries=join(",\n           ", [*keys, *summaries]),
            rows=query.clauses(target.source, indent="\n    "),
            key=commas(map(target.column, key)),
        )
        same = (self.target.same(c, name(alias, f"key_{i}")) for i, c in enumerate(key))
        return sql(JOINED, scope.placer.complete(grouped), name(alias), all_of(same))

    def _matched(self, block: Block, source: Source, lateral: bool) -> Sql:
        alias, counts = self.scope.alias("patterns"), []
        for number, feature in enumerate(block.features, 1):
            counts.append(sql("count(*) FILTER (WHERE pattern = {0}) AS pattern_{0}", number))
            self._values[feature] = sql("coalesce({}.pattern_{}, 0)", name(alias), number)
        patterns = [f.of.pattern for f in block.features if isinstance(f.of, Match)]
        if lateral:
            rows = walks.matches(source, patterns, lambda: Start.outer(self.scope, self.target))
            return sql(
                "(SELECT {} FROM (\n{}\n) AS found) AS {}", commas(counts), rows, name(alias)
            )
        rows = walks.matches(source, patterns, lambda: Start.everyone(self.graph, self.only))
        grouped = sql("SELECT target, {} FROM (\n{}\n) AS found GROUP BY 1", commas(counts), rows)
        same = sql("{}.target = {}", name(alias), walks.key_text(self.graph, self.target))
        return sql(JOINED, grouped, name(alias), same)

    def _summaries(
        self, block: Block, query: Query, target: Row, inline: bool = False
    ) -> tuple[str, list[Sql], list[Sql]]:
        """The block's alias, its aggregates, and the fields of each row that they refer to."""
        rows: list[Row] = []
        for hop in block.path:
            rows.append(query.hop(rows[-1] if rows else target, hop))
        last = rows[-1] if rows else query.lookup(target, block.via)
        alias = self.scope.alias(f"of_{last.table.name}")
        fields: dict[Sql, str] = {}

        def named(value: Sql, field: Field) -> Sql:
            if inline:
                return value
            return name(
                "each", fields.setdefault(value, _numbered(field.column or "row", len(fields) + 1))
            )

        summaries = []
        for number, feature in enumerate(block.features, 1):
            column = _column_name(feature, number)
            summaries.append(
                sql("{} AS {}", query.summary(target, rows, feature, named), name(column))
            )
            self._values[feature] = values.over_no_rows(feature.aggregate, name(alias, column))
        return alias, summaries, [sql("{} AS {}", value, name(c)) for value, c in fields.items()]

    def _columns(self) -> Iterator[tuple[Sql, Sql]]:
        for number, rule in enumerate(self.model.rules, 1):
            yield rule_column(number), self._rule(rule)
        for number, rule in enumerate(self.model.rules, 1):
            if rule.term:
                yield term_column(number), self._term(rule.term)

    def _rule(self, rule: Rule) -> Sql:
        conditions = join("\n               AND ", map(self._predicate, rule.predicates))
        return sql("({}) IS TRUE", conditions or sql("true"))

    def _predicate(self, predicate: Predicate) -> Sql:
        test = values.compare(self._values[predicate.feature], predicate.op, predicate.value)
        return sql("({}) IS NOT TRUE", test) if predicate.negated else test

    def _term(self, term: Term) -> Sql:
        centre, low, high = map(literal, (term.centre, term.low, term.high))
        kept = "least(greatest(coalesce({0}, {1}), {2}), {3}) - {1}"
        return sql(kept, self._values[term.feature], centre, low, high)


def rule_column(number: int) -> Sql:
    return sql("rule_{}", number)


def term_column(number: int) -> Sql:
    return sql("term_{}", number)


def _column_name(feature: Feature, number: int) -> str:
    kind = (
        "share"
        if isinstance(feature.of, Test) and feature.aggregate == "avg"
        else feature.aggregate
    )
    subject = (feature.field and feature.field.column) or "rows"
    return _numbered(f"{kind}_{subject}", number)


def _numbered(stem: str, number: int) -> str:
    return f"{stem.encode()[:50].decode(errors='ignore')}_{number}"
