"""SQL for single values. Training and the views both use it, which is why they agree."""

from __future__ import annotations

from crossmine.database.compose import Sql, all_of, commas, literal, name, sql, trusted
from crossmine.rules.predicates import Aggregate, Constant, Operator
from crossmine.schema.graph import TIMES, WHOLE_NUMBERS, Column, Graph

FUNCTIONS = {
    "value": sql("min"),  # Of a lookup's one row.
    "min": sql("min"),
    "max": sql("max"),
    "sum": sql("sum"),
    "avg": sql("avg"),
    "spread": sql("stddev_pop"),
}


def number(value: Sql, type: str) -> Sql:
    """As float8. NaN, infinities and numbers large enough to overflow an aggregate are NULL."""
    if type in WHOLE_NUMBERS:
        return sql("{}::float8", value)
    if type == "money":
        return sql("{}::numeric::float8", value)
    if type == "interval" or type in TIMES:
        value = sql("(date_part('epoch', {}) / 86400)", value)
    tiny = sql("WHEN abs({}) < '1e-30' THEN 0 ", value) if type == "numeric" else sql("")
    return sql("CASE {1}WHEN abs({0}) < '1e30' THEN {0}::float8 END", value, tiny)


def category(value: Sql, type: str) -> Sql:
    text = sql("lower({}::text)" if type == "citext" else "{}::text", value)
    return sql('({} COLLATE "C")', text)


def hashed(value: Sql) -> Sql:
    return sql('hashtextextended(({})::text COLLATE "C", 0)', value)


def of_target(graph: Graph, text: str) -> Sql:
    """A column of the target by its exact name, or else SQL over its row."""
    return name(text) if text in graph.tables[graph.target].columns else trusted(text)


def label(graph: Graph, regression: bool) -> Sql:
    """A number in a regression, and otherwise the text of the class."""
    value, type = of_target(graph, graph.label), graph.label_type
    if regression:
        return number(value, type)
    # Or 1.0 and 1.00 would be two classes.
    return category(sql("trim_scale({})", value) if type == "numeric" else value, type)


def compare(value: Sql, op: Operator, constant: Constant) -> Sql:
    if isinstance(constant, tuple):
        return sql("{} IN ({})", value, commas(map(literal, constant)))
    if op == "null":
        return sql("{} IS NULL", value)
    symbol = {">=": sql(">="), "<": sql("<"), "<=": sql("<=")}[op]
    return sql("{} {} {}", value, symbol, literal(constant))


def indicator(condition: Sql) -> Sql:
    return sql("CASE WHEN {} THEN 1 ELSE 0 END::float8", condition)


def share(condition: Sql, among: Sql | None = None) -> Sql:
    """As counts, which PostgreSQL works out once however many features use them."""
    passed = aggregate("count", None, None, all_of(filter(None, (among, condition))))
    return sql("{} / nullif({}, 0)::float8", passed, aggregate("count", None, None, among))


def aggregate(kind: Aggregate, value: Sql | None, age: Sql | None, where: Sql | None = None) -> Sql:
    """Sums up a target's rows. `age` is needed for the latest value, of which ties go by size."""
    if kind == "latest" and age:
        where = all_of(filter(None, (where, sql("{} IS NOT NULL", age))))
    only = sql(" FILTER (WHERE {})", where) if where else sql("")
    if value is None:
        return sql("count(*){}", only)
    if kind == "latest" and age:
        return sql("(max(ARRAY[-{}, {}]){})[2]", age, value, only)
    if kind == "distinct":
        return sql("count(DISTINCT {}){}", value, only)
    return sql("{}({}){}", FUNCTIONS[kind], value, only)


def over_no_rows(kind: Aggregate, summary: Sql) -> Sql:
    """A target with no rows has a count and a sum of zero. Its other aggregates are NULL."""
    return sql("coalesce({}, 0)", summary) if kind in ("count", "sum", "distinct") else summary


def equal(near: Sql, far: Sql, ours: Column, theirs: Column, theirs_is_key: bool) -> Sql:
    """A join condition that means what the foreign key means, whatever the search path."""
    if ours.collation and theirs.collation and ours.collation != theirs.collation:
        collation = theirs.collation if theirs_is_key else ours.collation
        near = sql("{} COLLATE {}", near, name(*collation))
    if ours.operators and theirs.operators:
        return sql("{} OPERATOR({}.=) {}", far, name(theirs.operators), near)
    return sql("{} = {}", far, near)


class Cutoff:
    """A target's cut-off. Times are compared at the coarser type, in the task's time zone."""

    def __init__(self, graph: Graph, value: Sql) -> None:
        self.value, self.type, self.zone = value, graph.cutoff_type, literal(graph.time_zone)

    def at(self, type: str) -> Sql:
        """The cut-off as a value of `type`, so that an index on the other side can be used."""
        if type == self.type or type not in TIMES:
            return self.value
        local = self.value
        if self.type == "timestamptz":
            local = sql("({} AT TIME ZONE {})", local, self.zone)
        if type == "date":
            return sql("{}::date", local)
        local = sql("{}::timestamp", local)
        return sql("({} AT TIME ZONE {})", local, self.zone) if type == "timestamptz" else local

    def age(self, time: Sql, type: str, known_ahead: bool = False) -> Sql:
        """Days, or the task's own unit, until the cut-off. NULL unless the time precedes it."""
        cutoff = self.at(type)
        known = [] if known_ahead else [sql("{} < {}", time, cutoff)]
        if type in TIMES:
            known.append(sql("isfinite({}) AND isfinite({})", time, cutoff))
            form = "({} - {})::float8" if type == "date" else "date_part('epoch', {} - {}) / 86400"
            age = sql(form, cutoff, time)
        else:
            age = sql("{} - {}", number(cutoff, str(self.type)), number(time, type))
        return sql("CASE WHEN {} THEN {} END", all_of(known), age)

    def less(self, age: float, type: str) -> Sql:
        """The time that has this age. Hours are added, since days depend on the time zone."""
        if type == "date":
            return sql("{} - {}", self.at(type), int(age))
        if type in TIMES:
            return sql("{} - interval '{} seconds'", self.at(type), round(age * 86400))
        if type in WHOLE_NUMBERS and self.type in WHOLE_NUMBERS:
            return sql("{}::int8 - {}", self.value, int(age))
        return sql("{} - {}", self.value, literal(age))
