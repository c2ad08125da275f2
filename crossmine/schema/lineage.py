"""Which columns a column is computed from, through views and generated columns.

`pg_depend` only tells what a view reads as a whole. The stored parse tree tells it for each column.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from crossmine.database.compose import statement
from crossmine.database.session import Session

Node = dict[str, Any]
TOKEN = re.compile(r"[(){}]|(?:\\.|[^\s(){}\\])+", re.DOTALL)


class Read(NamedTuple):
    table: int  # The OID of the table, or of the partitioned table that it is part of.
    column: str
    as_value: bool  # False if it only picks or counts rows.


class Definition(NamedTuple):
    root: int
    columns: list[str]
    query: Node | None
    generated: dict[str, Node]


class Lineage:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._definitions: dict[int, Definition] = {}

    def reads(self, oid: int, column: str, as_value: bool = True) -> set[Read]:
        """The column itself, and all that it is computed from."""
        root, columns, query, generated = self._definition(oid)
        found = {Read(root, column, as_value)}
        if query:
            found.update(self._output(query, columns.index(column) + 1, [], as_value))
        if column in generated:
            found.update(self._walk(generated[column], [{"rtable": [{"relid": oid}]}], as_value))
        return found

    def conditions(self, oid: int) -> set[Read]:
        """What decides which rows a view has."""
        query = self._definition(oid).query
        return set(self._conditions(query, [])) if query else set()

    def has_subquery(self, oid: int) -> bool:
        query = self._definition(oid).query
        return bool(query and query["hasSubLinks"] == "true")

    def _definition(self, oid: int) -> Definition:
        if oid not in self._definitions:
            [(root, columns, query, made)] = self.session.rows(statement("catalog.definition"), oid)
            generated = {column: _parse(tree) for column, tree in (made or {}).items()}
            self._definitions[oid] = Definition(
                root, columns, query and _parse(query)[0], generated
            )
        return self._definitions[oid]

    def _output(
        self, query: Node, number: int, outer: list[Node], as_value: bool
    ) -> Iterator[Read]:
        """What a query's column reads. Number 0 stands for all of its columns."""
        scopes = [query, *outer]
        if query["setOperations"]:
            for branch in query["rtable"]:
                if branch.get("subquery"):
                    # A constant tells which branch a row came from, and so what picked it.
                    reads = list(self._output(branch["subquery"], number, scopes, as_value))
                    yield from reads or self._conditions(branch["subquery"], scopes)
            return
        for entry in query["targetList"] or ():
            if number in (0, int(entry["resno"])):
                yield from self._walk(entry["expr"], scopes, as_value)
                if any(node["node"] in ("AGGREF", "WINDOWFUNC") for node in _nodes(entry["expr"])):
                    yield from self._conditions(query, outer)

    def _conditions(self, query: Node, outer: list[Node]) -> Iterator[Read]:
        scopes = [query, *outer]
        yield from self._walk([query["jointree"], query["havingQual"]], scopes, as_value=False)
        for source in query["rtable"] or ():
            yield from self._rows_of(source, scopes)
        for common in query["cteList"] or ():
            yield from self._conditions(common["ctequery"], scopes)

    def _rows_of(self, source: Node, scopes: list[Node]) -> Iterator[Read]:
        """What decides which rows an item of a FROM clause has."""
        if source.get("subquery"):
            yield from self._conditions(source["subquery"], scopes)
        elif "relid" in source and source["inFromCl"] == "true":
            yield from self.conditions(int(source["relid"]))

    def _walk(self, node: Any, scopes: list[Node], as_value: bool) -> Iterator[Read]:
        if isinstance(node, list):
            for item in node:
                yield from self._walk(item, scopes, as_value)
        elif not isinstance(node, dict):
            return
        elif node["node"] == "VAR":
            yield from self._variable(node, scopes[int(node["varlevelsup"]) :], as_value)
        elif node["node"] == "QUERY":
            yield from self._output(node, 0, scopes, as_value)
            yield from self._conditions(node, scopes)
        else:
            # `joined.id IS NULL` asks whether there is such a row, as an aggregate may.
            tested = node["arg"] if node["node"] == "NULLTEST" else {}
            counts = node["node"] == "AGGREF" or bool(_outer_joins(tested, scopes))
            yield from self._walk(list(node.values()), scopes, as_value and not counts)

    def _variable(self, node: Node, scopes: list[Node], as_value: bool) -> Iterator[Read]:
        source, number = scopes[0]["rtable"][int(node["varno"]) - 1], int(node["varattno"])
        if joins := _outer_joins(node | {"varlevelsup": "0"}, scopes):
            # The column is NULL where nothing matched, so it tells of the join's conditions too.
            inner = [scopes[0] | {"jointree": None}, *scopes[1:]]
            yield from self._walk([join["quals"] for join in joins], inner, as_value=False)
            yield from self._rows_of(source, scopes)
        if source.get("subquery"):
            yield from self._output(source["subquery"], number, scopes, as_value)
        elif "relid" in source:
            columns = self._definition(oid := int(source["relid"])).columns
            for column in columns[number - 1 : number] if number > 0 else columns:
                yield from self.reads(oid, column, as_value)
        elif listed := source.get("joinaliasvars") or source.get("groupexprs"):
            yield from self._walk(listed[number - 1] if number else listed, scopes, as_value)
        elif "ctename" in source:
            if source["self_reference"] == "false":
                scopes = scopes[int(source["ctelevelsup"]) :]
                [common] = [c for c in scopes[0]["cteList"] if c["ctename"] == source["ctename"]]
                number = 0 if common["cterecursive"] == "true" else number
                yield from self._output(common["ctequery"], number, scopes, as_value)
        else:  # A function or a VALUES list.
            yield from self._walk(list(source.values()), scopes, as_value)


def _outer_joins(variable: Node, scopes: list[Node]) -> list[Node]:
    """The outer joins that can make a variable NULL."""
    if variable.get("node") != "VAR":
        return []
    sides = {"1": ["rarg"], "2": ["larg", "rarg"], "3": ["larg"]}  # LEFT, FULL and RIGHT.
    return [
        join
        for join in _nodes(scopes[int(variable["varlevelsup"])].get("jointree"))
        if join["node"] == "JOINEXPR"
        for side in sides.get(join["jointype"], ())
        if any(node.get("rtindex") == variable["varno"] for node in _nodes(join[side]))
    ]


def _nodes(tree: Any) -> Iterator[Node]:
    """The nodes of a tree, other than those of its subqueries."""
    if isinstance(tree, dict) and tree["node"] != "QUERY":
        yield tree
        yield from _nodes(list(tree.values()))
    elif isinstance(tree, list):
        for item in tree:
            yield from _nodes(item)


def _parse(text: str) -> Any:
    """`{NODE :field value ...}` becomes a dict, `(...)` a list, and `<>` None."""
    stack: list[list[Any]] = [[]]
    for token in TOKEN.findall(text):
        if token in "({":
            stack.append([])
        elif token == ")":
            items = stack.pop()
            stack[-1].append(items)
        elif token == "}":
            kind, *items = stack.pop()
            pairs = pairwise(items)
            fields = {k[1:]: v for k, v in pairs if isinstance(k, str) and k.startswith(":")}
            stack[-1].append(fields | {"node": kind})
        else:
            stack[-1].append(None if token == "<>" else token)
    return stack[0][0]
