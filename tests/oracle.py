"""What a predicate means, in plain Python that joins rows physically. It shares no SQL or logic
with the product, only the data that describes a rule."""

import math
import statistics
from datetime import date, datetime, timedelta
from decimal import Decimal

from psycopg.sql import Identifier

from crossmine.paths.path import Has, Test

SUMMARIES = {
    "Value": min,
    "Lowest": min,
    "Highest": max,
    "Total": sum,
    "Average": statistics.fmean,
    "Share": statistics.fmean,
    "Spread": statistics.pstdev,
    "Distinct": lambda values: len(set(values)),
}


def foil_gain(p, n, total_p, total_n):
    return p * (math.log2(p / (p + n)) - math.log2(total_p / (total_p + total_n))) if p else 0.0


class Oracle:
    def __init__(self, db, graph):
        self.graph = graph
        self.rows = {
            name: db.dicts(f"SELECT * FROM {Identifier(t.schema, t.name).as_string()}")
            for name, t in graph.tables.items()
        }
        self.targets = {tuple(r[c] for c in graph.key): r for r in self.rows[graph.target]}
        self._joined = {}

    def holds(self, predicate, key):
        value = self.feature(predicate.feature, self.targets[key])
        return compare(value, predicate.op, predicate.value) != predicate.negated

    def feature(self, feature, target):
        table, rows = self.graph.target, [target]
        for hop in feature.path:
            table, rows = hop.link.table, [r for row in rows for r in self.hop(row, hop, target)]
        kind = type(feature).__name__
        if kind == "Count":
            return len(rows)
        of = getattr(feature, "test", None) or feature.field
        values = [self.value(table, row, of, target) for row in rows]
        if kind in ("Latest", "LatestIs"):
            ages = [self.age(row[self.graph.tables[table].clock], target) for row in rows]
            values = [value for value, age in zip(values, ages, strict=True) if age == min(ages)]
            return None if not values or None in values else max(values)
        known = [value for value in values if value is not None]
        return SUMMARIES[kind](known) if known or kind in ("Total", "Distinct") else None

    def points(self, rule, key):
        """What a rule adds to a target's points, or None if it does not hold."""
        if not all(self.holds(predicate, key) for predicate in rule.predicates):
            return None
        if not (term := rule.term):
            return rule.points
        value = self.feature(term.feature, self.targets[key])
        value = term.centre if value is None else sorted((term.low, value, term.high))[1]
        return rule.points + term.slope * (value - term.centre)

    def hop(self, row, hop, target):
        start, table = self.lookup(row, hop.via, target), hop.link.table
        rows = self.follow(start, hop.link, target) if start else []
        if hop.within:
            rows = [
                r for r in rows if self.age(r[self.graph.tables[table].clock], target) <= hop.within
            ]
        return [r for r in rows if all(self.passes(table, r, c, target) for c in hop.where)]

    def passes(self, table, row, condition, target):
        if isinstance(condition, Has):
            return bool(self.hop(row, condition.hop, target))
        return compare(
            self.value(table, row, condition.field, target), condition.op, condition.value
        )

    def lookup(self, row, via, target):
        for link in via:
            row = row and next(iter(self.follow(row, link, target)), None)
        return row

    def join(self, row, link):
        key = [row[column] for column in link.source_columns]
        if (link, *key) not in self._joined:
            matches = [r for r in self.rows[link.table] if [r[c] for c in link.columns] == key]
            self._joined[(link, *key)] = [] if None in key else matches
        return self._joined[(link, *key)]

    def follow(self, row, link, target):
        return [r for r in self.join(row, link) if self.visible(r, link, target)]

    def visible(self, row, came_by, target):
        table = self.graph.tables[came_by.table]
        if table.clock and self.age(row[table.clock], target) is None:
            return False
        return all(
            parent is target or self.visible(parent, link, target)
            for link in table.parents
            if not link.undoes(came_by)
            for parent in self.join(row, link)
        )

    def age(self, time, target):
        """None unless strictly before the cut-off. A day is not before any moment of itself."""
        cutoff = target[self.graph.as_of]
        if time is None or cutoff is None:
            return None
        if isinstance(time, int):
            age = cutoff - time
        elif isinstance(time, datetime):
            age = days(cutoff) - days(time)
        else:
            age = math.floor(days(cutoff)) - days(time)
        return round(age, 9) if age > 0 else None

    def value(self, table, row, of, target):
        if isinstance(of, Test):
            return float(self.passes(table, row, of, target))
        row, table = self.lookup(row, of.via, target), of.via[-1].table if of.via else table
        if not row or of.column is None:
            return row and 1.0
        value, facts = row[of.column], self.graph.tables[table]
        if self.graph.as_of and (isinstance(value, date) or of.column == facts.clock):
            return self.age(value, target)
        value = plain(value, facts.columns[of.column].type)
        if of.minus:
            other = plain(
                target[of.minus], self.graph.tables[self.graph.target].columns[of.minus].type
            )
            return None if value is None or other is None else value - other
        return value


def days(time):
    moment = (
        time.replace(tzinfo=None) if isinstance(time, datetime) else datetime(*time.timetuple()[:3])
    )
    return (moment - datetime(1970, 1, 1)) / timedelta(1)


def plain(value, type):
    """A number, a text or None."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return days(value)
    if isinstance(value, timedelta):
        return value / timedelta(1)
    if value is not None and type == "money":
        return float("".join(c for c in value if c in "-.0123456789"))
    if isinstance(value, int | float | Decimal):
        return float(value) if math.isfinite(value) else None
    if value is None:
        return None
    return {"bpchar": str.rstrip, "citext": str.lower}.get(type, str)(value)


def compare(value, op, constant):
    if op == "null" or value is None:
        return op == "null" and value is None
    if op == "in":
        return value in constant
    return {">=": value >= constant, "<": value < constant, "<=": value <= constant}[op]
