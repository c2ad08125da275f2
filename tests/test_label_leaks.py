"""The label is out of sight, however a schema repeats it."""

import pytest
from harness import shop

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
