"""Scores keep flowing, or the job says why not, when the tables under a model are replaced."""

import pytest
from business import TASK, TODAY, Business
from harness import accuracy, shop

import crossmine

SCORES = "SELECT * FROM crossmine_scores.m ORDER BY id"
STABLE = ("scores", "reasons", "explanations", "drift")
CASH = """
    CREATE TYPE how AS ENUM ('card', 'cash'); ALTER TABLE purchase ADD how how;
    UPDATE purchase SET how = CASE WHEN amount >= 900 THEN 'cash' ELSE 'card' END::how, amount = 1;
"""


def rebuild(db, table, columns="*", drop=True):
    """As dbt does it. The new table has no key, index or grant."""
    db.run(f"""
        CREATE TABLE {table}_new WITH (autovacuum_enabled = off) AS SELECT {columns} FROM {table};
        ALTER TABLE {table} RENAME TO {table}_old; ALTER TABLE {table}_new RENAME TO {table};
        {"DROP TABLE" if drop else "TRUNCATE"} {table}_old CASCADE
    """)


def retrain(db):
    return crossmine.retrain("m", db.url)[0]


@pytest.mark.parametrize("model", ["rules", "scorecard"])
def test_the_stable_views_outlast_a_rebuild_and_the_job_restores_the_rest(db, role, model):
    name, reader = role()
    db.run(shop(2_000))
    db.train(model=model)
    db.run(f"""
        GRANT USAGE ON SCHEMA crossmine_scores TO {name}; GRANT SELECT ON crossmine_scores.m TO {name};
        CREATE VIEW mine AS TABLE crossmine_scores.m
    """)
    before = [sorted(db.rows(f"TABLE crossmine_{view}.m"), key=str) for view in STABLE[:3]]
    assert not retrain(db).restored
    rebuild(db, "purchase", "id, customer_id::int8, amount::numeric, kind::varchar")
    rebuild(db, "customer", "id::int8, age, region, label")
    assert [sorted(db.rows(f"TABLE crossmine_{view}.m"), key=str) for view in STABLE[:3]] == before
    assert db.rows("TABLE crossmine_drift.m")
    with db.connect() as connection, connection.transaction():
        connection.execute("TABLE mine")
        scans = "SELECT pg_stat_get_xact_numscans('purchase'::regclass)"
        assert connection.execute(scans).fetchone() == (1,)  # Though the index is gone.
    with pytest.raises(Exception, match="permission denied for table"):
        reader.rows(SCORES)
    db.run(f"GRANT SELECT ON customer, purchase TO {name}")
    assert reader.rows(SCORES) == db.rows(SCORES)

    run = retrain(db)
    assert (run.decision, run.restored, run.new) == ("kept", True, [])
    assert "purchase" in db.value("SELECT pg_get_viewdef('crossmine_rules.m_v1')")
    assert db.rows("TABLE crossmine_rules.m_v1_rule_1")
    assert not retrain(db).restored


def test_tables_without_statistics_are_joined_in_the_order_written(db):
    db.run(shop(2_000), "DROP INDEX by_customer")
    db.train()
    is_left_to_the_planner = "SELECT crossmine_rules.m_v1_indexed()"
    assert db.value(is_left_to_the_planner)
    rebuild(db, "purchase")
    assert (db.value(is_left_to_the_planner), accuracy(db)) == (False, 1)


def test_a_model_keeps_its_keys_and_joins(db):
    db.run(shop(), "CREATE TABLE note (customer_id int REFERENCES customer, text text)")
    db.train(ignore=["note"])
    db.run(shop(200, first=401))
    for table in ("note", "purchase", "customer"):
        rebuild(db, table)
    assert (retrain(db).decision, accuracy(db)) == ("promoted", 1)
    db.run("INSERT INTO customer SELECT * FROM customer WHERE id = 7")
    run = retrain(db)
    assert run.decision == "failed"
    assert "(id) was a key of public.customer" in run.reason


@pytest.mark.parametrize("drop", [True, False])
def test_views_with_the_owners_rights_are_restored_with_their_grants(db, role, drop):
    name, reader = role()
    db.run(shop())
    db.train(serving={"rights": "owner"})
    db.run(f"GRANT USAGE ON SCHEMA crossmine_scores TO {name}")
    db.run(f"GRANT SELECT ON crossmine_scores.m TO {name}")
    before = reader.rows(SCORES)
    retrain(db)
    rebuild(db, "purchase", drop=drop)
    assert retrain(db).restored
    assert reader.rows(SCORES) == before


def test_the_tasks_sql_means_the_same_to_every_reader(db):
    db.run(shop(), "CREATE FUNCTION is_real(int) RETURNS bool RETURN $1 > 0")
    db.train(filters={"purchase": "is_real(amount)"})
    with db.connect(options="-c search_path=nowhere") as connection:
        assert connection.execute(SCORES).fetchall() == db.rows(SCORES)


def test_a_view_that_does_not_run_fails_the_job(db):
    db.run(shop(), "CREATE FUNCTION is_real(int) RETURNS bool RETURN $1 > 0")
    db.train(filters={"purchase": "is_real(amount)"})
    db.run("CREATE OR REPLACE FUNCTION is_real(int) RETURNS bool RETURN 1 / ($1 - $1) > 0")
    assert "crossmine_scores.m does not run: division by zero" in retrain(db).reason


@pytest.mark.parametrize(
    ("change", "decision"),
    [
        ("ALTER TYPE how RENAME VALUE 'cash' TO 'notes'; ALTER TYPE how RENAME VALUE 'card' TO 'c'", "promoted"),
        ("UPDATE purchase SET how = NULL", "failed"),
    ],
)  # fmt: skip
def test_a_value_that_is_gone_is_coped_with_or_named(db, change, decision):
    db.run(shop(), CASH)
    db.train()
    db.run(change)
    run = retrain(db)
    assert run.decision == decision
    assert "tests purchase.how for 'ca" in run.reason
    assert (accuracy(db) == 1) == (decision == "promoted")


def test_a_feed_that_stops_or_is_spelt_anew_fails_the_job(db):
    Business(db, members=800)
    db.run(
        "UPDATE sale SET kind = 'b' WHERE member_id IN (SELECT id FROM hidden.life WHERE tier = 'b')"
    )
    db.run(
        "UPDATE sale SET kind = 'a' WHERE member_id IN (SELECT id FROM hidden.life WHERE tier = 'a')"
    )
    db.train(**TASK, ignore=["member.tier"])
    assert retrain(db).decision == "kept"
    db.run(f"INSERT INTO target (id, member_id, day) SELECT -id, id, {TODAY} + 20 FROM member")
    assert "public.sale seems to have stopped" in db.cli("retrain", "m", status=1).stderr
    db.run(f"""
        INSERT INTO sale (member_id, at, amount, kind)
        SELECT member_id, at, amount, upper(tier) FROM hidden.sale JOIN hidden.life ON id = member_id
        WHERE at >= {TODAY} AND at < {TODAY} + 20
    """)
    assert "new rows seem to spell" in retrain(db).reason
    db.run("UPDATE sale SET kind = lower(kind)")
    assert retrain(db).decision != "failed"
