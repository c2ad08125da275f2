"""A session, and beside it a second connection that sees the same snapshot.

PostgreSQL scans temp tables with one process, so this is the only way to use a second core.
"""

from __future__ import annotations

import logging
import os
import socket
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import psycopg

from crossmine.database.compose import Sql, commas, literal, name, sql, statement
from crossmine.database.session import Record, Session
from crossmine.errors import DatabaseError

PATIENCE = 1.0  # Seconds to wait for a connection pool that may have nothing left to give.

log = logging.getLogger("crossmine.sql")
Item = TypeVar("Item")


class Lanes:
    """Lane 0 is the session. Lane 1, if it is open, works through a queue in the background."""

    def __init__(self, session: Session) -> None:
        self._first = session
        self._second: Session | None = None
        self._thread = threading.local()
        self._worker = ThreadPoolExecutor(
            1, initializer=setattr, initargs=(self._thread, "lane", 1)
        )
        self._queued: list[Future[object]] = []

    def __len__(self) -> int:
        return 2 if self._second else 1

    @property
    def current(self) -> int:
        """The caller's lane: 1 in work that the second lane runs."""
        return getattr(self._thread, "lane", 0)

    @property
    def session(self) -> Session:
        return self._second if self._second and self.current else self._first

    def open(self, prepare: Callable[[Session], object]) -> None:
        """Join the session's transaction. One lane gives the same results, so this may fail."""
        snapshot = literal(self.session.value(sql("SELECT pg_export_snapshot()")))
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {}"
        try:
            self._second = second = Session(self.session.conninfo)
            ready = self._worker.submit(lambda: (second.run(sql(begin, snapshot)), prepare(second)))
            ready.result(PATIENCE)
        except (DatabaseError, TimeoutError) as error:
            log.debug("Going on with one connection: %r", error)
            self.close()

    def close(self) -> None:
        if second := self._second:
            self._second = None
            with suppress(OSError, psycopg.Error):
                if not all(work.done() for work in self._queued):
                    second.connection.cancel_safe(timeout=PATIENCE)
                # Wakes the worker, even if it is waiting in a pool's queue.
                with socket.socket(fileno=os.dup(second.connection.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)
            self._worker.shutdown(cancel_futures=True)
            second.connection.close()

    def later(self, work: Callable[[Session], object]) -> None:
        """Queue work for the second lane. An error in it is raised when that is next waited for."""
        if self._second:
            self._queued.append(self._worker.submit(work, self._second))

    def run(self, lane: int, query: Sql, *parameters: object) -> None:
        if lane != self.current:
            self.later(lambda second: second.run(query, *parameters))
        else:
            self.session.run(query, *parameters)

    def everywhere(self, query: Sql, *parameters: object) -> int:
        self.later(lambda second: second.run(query, *parameters))
        return self.session.run(query, *parameters)

    def configure(self, **settings: str) -> None:
        self.later(lambda second: second.configure(**settings))
        self.session.configure(**settings)

    def total(self, query: Sql, *parameters: object) -> int:
        """Run a statement everywhere, wait for it, and add up its row counts."""
        return sum(self._gather(range(len(self)), lambda s: [s.run(query, *parameters)]))

    def rows(
        self, lanes: Collection[int], query: Sql, *parameters: object, prepare: bool = True
    ) -> list[Record]:
        """The rows of these lanes together."""
        return self._gather(lanes, lambda s: s.rows(query, *parameters, prepare=prepare))

    def each(self, work: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Work on each item, in whichever lane is free."""
        left = iter(list(items))

        def drain(_: Session) -> None:
            for item in left:
                work(item)

        self.later(drain)
        drain(self._first)
        if self._second and self._queued[-1].cancel():  # It was busy all along.
            self._queued.pop()
        else:
            self._wait()

    def share(self, table: Sql) -> None:
        """Copy one of the session's temp tables. Making it twice might give other rows."""
        if self._second:
            layout = self.session.rows(statement("catalog.layout"), table)
            columns = commas(sql("{} {}", name(column), Sql(type)) for column, type in layout)
            rows = self.session.dump(sql("COPY {} TO STDOUT (FORMAT binary)", table))
            self.run(1, sql("CREATE TEMP TABLE {} ({}) ON COMMIT DROP", table, columns))
            self.later(lambda s: s.copy(sql("COPY {} FROM STDIN (FORMAT binary)", table), [rows]))

    @contextmanager
    def savepoint(self, *, rollback: bool = False) -> Iterator[None]:
        self.run(1, sql("SAVEPOINT lanes"))
        try:
            with self.session.transaction(rollback=rollback):
                yield
        except Exception:
            self._undo()
            raise
        if rollback:
            self._undo()

    def _undo(self) -> None:
        self.run(1, sql("ROLLBACK TO lanes; RELEASE lanes"))
        self._queued = self._queued[-1:]  # What failed before it no longer matters.
        self._wait()

    def _gather(self, lanes: Collection[int], ask: Callable[[Session], list[Item]]) -> list[Item]:
        theirs: list[Item] = []
        if 1 in lanes:
            self.later(lambda second: theirs.extend(ask(second)))
        ours = ask(self.session) if 0 in lanes else []
        if 1 in lanes:
            self._wait()
        return ours + theirs

    def _wait(self) -> None:
        while self._queued:
            self._queued[0].result()
            del self._queued[0]
