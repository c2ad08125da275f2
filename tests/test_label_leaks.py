"""The label is out of sight, however a schema repeats it."""

import pytest
from harness import shop, task
from pglast.parser import parse_sql_json

from crossmine.database.session import Session
from crossmine.schema.sources import resolve

# Nothing here predicts the status but the status itself.
LOANS = """
    CREATE TABLE grade (code text PRIMARY KEY, meaning text);
    INSERT INTO grade VALUES ('A', 'repaid'), ('B', 'lost');
    CREATE TABLE loan (id int PRIMARY KEY, status text, size int);
    INSERT INTO loan SELECT i, CASE WHEN random() < 0.4 THEN 'B' ELSE 'A' END, 1 FROM generate_series(1, 300) i;
"""
VIEW_KEY = {
    "keys": {"v": ["id"]},
    "joins": [{"table": "v", "columns": ["id"], "references": "loan"}],
}
CASES = {
    "an expression": ("", {"label": "lower(status) = 'b'"}),
    "a foreign key": ("ALTER TABLE loan ADD FOREIGN KEY (status) REFERENCES grade", {}),
    "a self reference": (
        "ALTER TABLE loan ADD twin int REFERENCES loan; UPDATE loan SET twin = id",
        {},
    ),
    "a generated column": (
        "ALTER TABLE loan ADD lost boolean GENERATED ALWAYS AS (status = 'B') STORED",
        {},
    ),
    "a generated label": (
        "ALTER TABLE loan ADD lost boolean GENERATED ALWAYS AS (status = 'B') STORED",
        {"label": "lost"},
    ),
    "a source view": ("CREATE VIEW v AS SELECT id, ascii(status) AS n FROM loan", VIEW_KEY),
    "a filtering view": ("CREATE VIEW v AS SELECT id, size FROM loan WHERE status = 'B'", VIEW_KEY),
    "a view of a filtering view": (
        "CREATE VIEW w AS SELECT * FROM loan WHERE status = 'B'; CREATE VIEW v AS SELECT id FROM w",
        VIEW_KEY,
    ),
    "a materialized view": (
        """CREATE MATERIALIZED VIEW v AS
           WITH w AS (SELECT id, status AS s FROM loan UNION SELECT 0, 'A')
           SELECT id, max(meaning) AS m, count(*) FILTER (WHERE s = 'B') AS n FROM w JOIN grade ON code = s GROUP BY id""",
        VIEW_KEY,
    ),
    "the table under a target view": (
        "CREATE VIEW v AS SELECT id, status = 'B' AS lost, status || '!' AS shout FROM loan",
        VIEW_KEY | {"table": "v", "label": "lost"},
    ),
    "a key tested for NULL": (
        "ALTER TABLE loan ADD why text REFERENCES grade; UPDATE loan SET why = nullif(status, 'A'), status = NULL",
        {"label": "why IS NOT NULL"},
    ),
    "an outer join in a target view": (
        """CREATE TABLE loss (id serial PRIMARY KEY, loan_id int UNIQUE REFERENCES loan);
           INSERT INTO loss (loan_id) SELECT id FROM loan WHERE status = 'B'; UPDATE loan SET status = NULL;
           CREATE VIEW v AS SELECT l.id, b.id IS NOT NULL AS lost FROM loan l LEFT JOIN loss b ON b.loan_id = l.id""",
        VIEW_KEY | {"table": "v", "label": "lost"},
    ),
    "a union in a target view": (
        "CREATE VIEW v AS SELECT id, true AS lost FROM loan WHERE status = 'B' UNION ALL SELECT id, false FROM loan WHERE status = 'A'",
        VIEW_KEY | {"table": "v", "label": "lost"},
    ),
    "a table for each class": (
        """CREATE TABLE won (id int PRIMARY KEY REFERENCES loan); CREATE TABLE lost (id int PRIMARY KEY REFERENCES loan);
           INSERT INTO won SELECT id FROM loan WHERE status = 'A'; INSERT INTO lost SELECT id FROM loan WHERE status = 'B';
           UPDATE loan SET status = NULL; CREATE VIEW v AS SELECT id, true AS y FROM won UNION ALL SELECT id, false FROM lost""",
        VIEW_KEY | {"table": "v", "label": "y"},
    ),
    "a subquery": (
        "CREATE TABLE loss (loan_id int REFERENCES loan); INSERT INTO loss SELECT id FROM loan WHERE status = 'B'",
        {"label": "EXISTS (SELECT FROM loss WHERE loan_id = loan.id)", "ignore": ["loan.status"]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_label_is_hidden_behind(db, case):
    script, settings = CASES[case]
    db.run(LOANS + script)
    assert not db.train(**{"table": "loan", "label": "status"} | settings).model.rules


def test_a_views_other_columns_stay_usable(db):
    db.run(
        shop(),
        "CREATE VIEW v AS SELECT c.id, label AS copy, max(amount) AS top FROM customer c JOIN purchase ON customer_id = c.id GROUP BY 1",
    )
    version = db.train(
        ignore=["purchase"], joins=[{"table": "v", "columns": ["id"], "references": "customer"}]
    )
    assert "top" in version.rules()[0]["description"]
    assert "label" in version.notes.skipped["v.copy"]


def test_a_target_views_features_are_not_tied_to_the_label_by_its_key(db):
    db.run(
        shop(),
        """
        CREATE TABLE gone AS SELECT id FROM customer WHERE label;
        CREATE VIEW v AS SELECT c.id, g.id IS NOT NULL AS label, (SELECT max(amount) FROM purchase WHERE customer_id = c.id) AS top
        FROM customer c LEFT JOIN gone g USING (id);
    """,
    )
    assert "top" in db.train(table="v", keys={"v": ["id"]}).rules()[0]["description"]


def test_a_copy_of_a_regressions_label_is_called_a_likely_leak(db):
    db.run(
        shop(), "ALTER TABLE customer ADD spend float8; UPDATE customer SET spend = age * 1.2 + 5"
    )
    [leak] = db.train(label="spend", model="regression").notes.leaks
    assert leak.startswith('"age"')


def test_a_predicate_that_decides_the_label_is_called_a_likely_leak(db):
    db.run(shop(), "UPDATE customer SET label = NOT label WHERE id % 9 = 0")
    assert not db.train().notes.leaks
    db.run("UPDATE customer SET region = 'collections' WHERE label")
    [leak] = db.train().notes.leaks
    assert "region is 'collections'" in leak
    assert "LIKELY LEAK" in db.cli("show", "m").stdout


MEMBERS = """
    CREATE TABLE member (id int PRIMARY KEY, gone int, score float8, noise float8);
    ALTER TABLE member DROP gone;
    CREATE TABLE band (low float8, high float8, bad boolean);
    CREATE TABLE tier (bad boolean, name text);
    CREATE FUNCTION level(who int) RETURNS float8 LANGUAGE plpgsql STABLE
        AS $$ DECLARE x float8; BEGIN EXECUTE 'SELECT score FROM member WHERE id = $1' INTO x USING who; RETURN x; END $$;
    CREATE FUNCTION is_low(who int) RETURNS boolean RETURN level(who) < 0.3;
"""
LOW = "SELECT id FROM member WHERE score < 0.3"
MADE_OF_SCORE = {
    "a window": "SELECT id, ntile(4) OVER (ORDER BY score) = 1 FROM member",
    "a named window": "SELECT id, rank() OVER w < 9 FROM member WINDOW w AS (ORDER BY score)",
    "a partition": "SELECT id, count(*) OVER (PARTITION BY floor(score * 9)) > 5 FROM member",
    "a common table": f"WITH low AS ({LOW}) SELECT m.id, low.id IS NULL FROM member m LEFT JOIN low USING (id)",
    "a common table that hides a table": f"WITH band AS ({LOW}), b AS (TABLE band) SELECT id, id IN (TABLE b) FROM member",
    "recursion": "WITH RECURSIVE r (id, a, b, c) AS (SELECT id, score, 0::float8, 0::float8 FROM member UNION SELECT id, 0, a, b FROM r) SELECT id, max(c) < 0.3 FROM r GROUP BY 1",
    "having": "SELECT m.id, l.id IS NULL FROM member m LEFT JOIN (SELECT id FROM member GROUP BY id HAVING min(score) < 0.3) l USING (id)",
    "grouping": "SELECT id, n > 9 FROM (SELECT unnest(array_agg(id)) AS id, count(*) AS n FROM member GROUP BY score < 0.3) g",
    "a filter": "SELECT id, count(*) FILTER (WHERE score < 0.3) > 0 FROM member GROUP BY id",
    "a limit": "SELECT id, id IN (SELECT id FROM member ORDER BY score LIMIT 9) FROM member",
    "a union": f"SELECT id, true FROM ({LOW}) l UNION SELECT id, false FROM (SELECT id FROM member EXCEPT {LOW}) h",
    "an intersection": "SELECT id, EXISTS (SELECT m.id, true INTERSECT SELECT id, score < 0.3 FROM member) FROM member m",
    "a join's condition": "SELECT id, bad FROM band JOIN member ON score >= low AND score < high",
    "a list of bands": "SELECT id, y FROM member JOIN (VALUES (0, true), (1, false)) b (low, y) ON floor(score * 2) = low",
    "a join in WHERE": "SELECT id, name = 'x' FROM member, band b, tier t WHERE score BETWEEN low AND high AND b.bad = t.bad",
    "an outer join's condition": "SELECT id, bad IS NULL FROM band RIGHT JOIN member ON score < high",
    "a full join": f"SELECT id, l.one IS NULL FROM member FULL JOIN (SELECT id, 1 AS one FROM ({LOW}) s) l USING (id)",
    "a lateral join": "SELECT id, bad FROM member, LATERAL (SELECT bad FROM band WHERE score < high ORDER BY high LIMIT 1) b",
    "a join with an alias": "SELECT j.id, j.score < 0.3 FROM (member CROSS JOIN band) j",
    "renamed columns": "SELECT a, b < 0.3 FROM member m (a, b)",
    "values": "SELECT id, x < 0.3 FROM member, LATERAL (VALUES (score)) v (x)",
    "a function in FROM": "SELECT id, x < 0.3 FROM member, unnest(ARRAY[score]) x",
    "a sample": "SELECT id, score < 0.3 FROM member TABLESAMPLE SYSTEM (100)",
    "a function's code": "SELECT id, is_low(id) FROM member",
}


def hidden_by(db, query):
    db.run(f"DROP VIEW IF EXISTS v; CREATE VIEW v (id, y) AS {query}")
    joins = [{"table": "v", "columns": ["id"], "references": "member"}]
    with Session(db.url) as session:
        graph = resolve(session, task(table="v", label="y", keys={"v": ["id"]}, joins=joins)).graph
    columns = graph.tables["member"].columns
    return [name for name in ("score", "noise") if columns[name].skipped]


def test_the_labels_source_is_traced_and_no_other_column(db):
    db.run(MEMBERS)
    found = {case: hidden_by(db, query) for case, query in MADE_OF_SCORE.items()}
    assert found == {case: ["score"] for case in MADE_OF_SCORE}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, md5(to_jsonb(m)::text) < '8' FROM member m",
        "SELECT a, b < 0.3 FROM (member CROSS JOIN band) j (a, b)",
    ],
)
def test_what_cannot_be_told_apart_is_all_hidden(db, query):
    db.run(MEMBERS)
    assert hidden_by(db, query) == ["score", "noise"]


def test_a_view_that_the_parser_cannot_read_hides_all_that_it_names(db, monkeypatch):
    parser = "crossmine.schema.lineage.query.parse_sql_json"
    monkeypatch.setattr(parser, lambda text: parse_sql_json(f"NEW SYNTAX {text}"))
    db.run(MEMBERS)
    assert hidden_by(db, "SELECT id, score < 0.3 FROM member WHERE noise > 0") == ["score", "noise"]


def test_the_filters_of_stacked_tables_tie_none_of_their_columns(db):
    db.run(MEMBERS, "CREATE TABLE former (LIKE member)")
    stacked = "SELECT id, score < 0.3 FROM {} WHERE noise > 0".format
    assert hidden_by(db, f"{stacked('member')} UNION ALL {stacked('former')}") == ["score"]


def test_a_join_hides_nothing_from_a_label_of_the_targets_own_table(db):
    db.run(MEMBERS)
    assert hidden_by(db, "SELECT id, score < 0.3 FROM member JOIN band ON noise < high") == [
        "score"
    ]
