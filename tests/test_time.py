"""Nothing is learned from the future."""

import pytest
from harness import accuracy, columns, words

from crossmine import InputError

BANK = """
    CREATE TABLE customer (id int PRIMARY KEY, applied {0}, label boolean);
    CREATE TABLE visit (id serial PRIMARY KEY, customer_id int REFERENCES customer, at {1}, amount int);
    CREATE INDEX ON visit (customer_id);
    SET TimeZone = 'UTC';
    INSERT INTO customer SELECT i, timestamp '2020-06-01 09:00' + i % 40 * interval '5 days' FROM generate_series(1, 400) i;
    INSERT INTO visit (customer_id, at, amount)
    SELECT id, applied::date - 1 - floor(random() * 90)::int, random() * 1000 FROM customer, generate_series(1, 3);
    UPDATE customer c SET label = (SELECT max(amount) >= 850 FROM visit WHERE customer_id = c.id) <> (random() < 0.15);
"""
DATES = BANK.format("date", "date")
SCORES = "SELECT id, probability, rules FROM crossmine_scores.m ORDER BY id"
SMALL = {"max_rules": 12}


@pytest.mark.parametrize("model", ["rules", "scorecard"])
@pytest.mark.parametrize(
    "types",
    [
        ("date", "date"),
        ("timestamptz", "date"),
        ("date", "timestamptz"),
        ("timestamp", "timestamptz"),
    ],
    ids=str,
)
def test_rows_at_or_after_the_cut_off_change_nothing(db, types, model):
    db.run(BANK.format(*types))
    settings = {"as_of": "applied", "model": model, "learning": SMALL}
    before, scores = db.train(**settings), db.rows(SCORES)
    db.run("""
        SET TimeZone = 'UTC';
        INSERT INTO visit (customer_id, at, amount)
        SELECT id, applied + days * interval '1 day', 5000 FROM customer, unnest(ARRAY[0, 1, 400]) days WHERE label;
    """)
    assert before.model.rules
    assert db.rows(SCORES) == scores
    assert db.train(**settings).model == before.model
    assert (
        db.rows(SCORES, zone="Pacific/Kiritimati")
        == db.rows(SCORES, zone="Pacific/Honolulu")
        == scores
    )


def test_dates_without_as_of_are_refused(db):
    db.run(DATES)
    with pytest.raises(InputError, match=r'visit\.at(.|\n)*as_of = "applied"'):
        db.train()


def test_several_time_columns_are_refused_until_one_is_named(db):
    db.run(DATES, "ALTER TABLE visit ADD paid date")
    with pytest.raises(InputError, match=r'"visit" = "at"  # it has at, paid'):
        db.train(as_of="applied")
    assert db.train(as_of="applied", times={"visit": "at"}).model.rules


def test_a_guessed_clock_that_hides_everything_is_refused(db):
    db.run(DATES, "UPDATE visit SET at = '2024-01-01'")
    with pytest.raises(InputError, match=r'"visit" = false.*hides 100%'):
        db.train(as_of="applied")
    assert "visit" not in words(db.train(as_of="applied", times={"visit": "at"}))
    timeless = db.train(as_of="applied", times={"visit": False})
    assert "visit.amount" in timeless.notes.untested
    assert "to test whether these are rewritten: visit" in db.cli("show", "m").stdout


def test_training_reports_the_share_hidden(db):
    db.run(DATES, "INSERT INTO visit (customer_id, at) SELECT id, applied FROM customer")
    [cut] = [cut for cut in db.train(as_of="applied").notes.cuts if cut.table == "visit"]
    assert (cut.how, cut.hidden) == ("by at (inferred)", 0.25)


def test_a_later_date_in_a_visible_row_is_unknown_unless_known_ahead(db):
    db.run(
        DATES,
        """
        ALTER TABLE visit ADD due date;
        UPDATE visit SET due = applied + CASE WHEN label THEN 0 ELSE 30 END, amount = 1 FROM customer c WHERE c.id = customer_id;
    """,
    )
    settings = {"as_of": "applied", "times": {"visit": "at"}}
    assert ("visit", "due") not in columns(db.train(**settings))
    db.train(**settings, known_ahead=["visit.due"])
    assert accuracy(db) == 1


@pytest.mark.parametrize("column", ["last_login date", "seen date NOT NULL DEFAULT '2000-01-01'"])
def test_a_rewritten_date_does_not_tell_that_a_row_will_change(db, column):
    name = column.split()[0]
    db.run(
        DATES,
        f"ALTER TABLE customer ADD {column}; UPDATE customer SET {name} = applied + CASE WHEN label THEN 9 ELSE -9 END",
    )
    assert "rewritten" in db.train(as_of="applied").notes.skipped[f"customer.{name}"]
    assert accuracy(db) < 0.92


@pytest.mark.parametrize(
    "note_time", ["", ", written date DEFAULT '2019-01-01'"], ids=["undated", "dated"]
)
@pytest.mark.parametrize(
    "times", [{}, {"note": {"parent": "visit"}}], ids=["by default", "named parent"]
)
def test_rows_that_hang_off_a_hidden_row_are_hidden_by_any_path(db, note_time, times):
    db.run(
        DATES,
        f"""
        CREATE TABLE note (customer_id int REFERENCES customer, visit_id int REFERENCES visit, kind text {note_time});
        INSERT INTO visit (customer_id, at) SELECT id, applied + 5 FROM customer WHERE label;
        INSERT INTO note SELECT customer_id, id, CASE WHEN amount IS NULL THEN 'late' ELSE 'early' END FROM visit;
    """,
    )
    assert "late" not in words(db.train(as_of="applied", times=times))
    assert accuracy(db) < 0.92
    db.run("UPDATE visit SET at = at - 6")
    db.train(as_of="applied", times=times)
    assert accuracy(db) == 1


def test_a_targets_own_row_hides_nothing_from_it(db):
    db.run(
        DATES,
        """
        CREATE TABLE note (customer_id int REFERENCES customer, visit_id int REFERENCES visit, kind text);
        INSERT INTO note SELECT customer_id, v.id, label FROM visit v JOIN customer c ON c.id = customer_id;
    """,
    )
    db.train(as_of="applied")
    assert accuracy(db) == 1


def test_a_validity_period(db):
    db.run(
        DATES,
        """
        CREATE TABLE plan (customer_id int REFERENCES customer, since date, until date, tier text);
        INSERT INTO plan SELECT id, applied - 20, applied - 10, 'gold' FROM customer;
        INSERT INTO plan SELECT id, applied - 10, applied + id % 5, CASE WHEN label THEN 'gold' ELSE 'tin' END FROM customer;
        INSERT INTO plan SELECT id, applied + id % 5, NULL, 'tin' FROM customer;
    """,
    )
    version = db.train(as_of="applied", times={"plan": {"start": "since", "end": "until"}})
    assert version.counts.rows["customer > plan"] == 400
    assert accuracy(db) == 1


def test_integer_times(db):
    db.run(
        DATES,
        """
        INSERT INTO visit (customer_id, at, amount) SELECT id, applied, 5000 FROM customer WHERE label;
        ALTER TABLE customer ALTER applied TYPE int USING applied - date '2020-01-01';
        ALTER TABLE visit ALTER at TYPE bigint USING at - date '2020-01-01';
    """,
    )
    db.train(as_of="applied", times={"visit": "at"})
    assert 0.8 < accuracy(db) < 0.92


def test_the_way_back_to_the_target_table_is_cut_and_hides_the_label(db):
    db.run("""
        CREATE TABLE person (id int PRIMARY KEY);
        CREATE TABLE loan (id serial PRIMARY KEY, person_id int REFERENCES person, made date, status text, sum int);
        INSERT INTO person SELECT generate_series(1, 200);
        INSERT INTO loan (person_id, made, status, sum)
        SELECT id, date '2020-01-01' + n * 50, CASE WHEN id % 2 = 0 THEN 'bad' ELSE 'ok' END, CASE WHEN n = 3 THEN id % 2 END
        FROM person, generate_series(1, 3) n;
    """)
    version = db.train(
        table="loan", label="status = 'bad'", as_of="made", where="made < '2020-05-01'"
    )
    assert "loan > person > loan" in version.counts.rows
    assert not version.model.rules


def test_a_long_shared_history_is_read_through_a_window(db):
    db.run("""
        CREATE TABLE team (id int PRIMARY KEY); INSERT INTO team VALUES (0), (1);
        CREATE TABLE game (team_id int REFERENCES team, day date, goals int);
        CREATE TABLE entry (id serial PRIMARY KEY, team_id int REFERENCES team, day date, label boolean);
        INSERT INTO game SELECT id, date '2020-01-01' + d, random() * 9 FROM team, generate_series(0, 400) d;
        INSERT INTO entry (team_id, day, label) SELECT team_id, day + 1, goals >= 6 FROM game;
    """)
    version = db.train(table="entry", as_of="day")
    assert version.counts.rows["entry > team > game"] < 802 * 31
    assert accuracy(db, table="entry") == 1


def test_the_horizon_leaves_out_unsettled_targets_and_a_gap(db):
    db.run(DATES, "INSERT INTO visit (at) SELECT max(applied) FROM customer")
    assert db.train(as_of="applied", horizon=30).counts.unsettled == 60
    evaluation = db.evaluate(as_of="applied", horizon=30, evaluation={"latest": 0.5})
    assert evaluation.tested == 170
    assert "gap of 30" in evaluation.method
    with pytest.raises(InputError, match="no rows to train"):
        db.evaluate(as_of="applied", horizon=70, evaluation={"latest": 0.6})


def test_a_snapshot_for_today_does_not_settle_older_ones(db):
    db.run(DATES)
    unsettled = db.train(as_of="applied", horizon=30).counts.unsettled
    db.run("INSERT INTO customer VALUES (999, current_date)")
    assert db.train(as_of="applied", horizon=30).counts.unsettled == unsettled


def test_a_cut_off_that_depends_on_the_readers_zone_is_refused(db):
    db.run(BANK.format("timestamptz", "date"))
    settings = {"model": "scorecard", "learning": SMALL}
    with pytest.raises(InputError, match="reader's time zone"):
        db.train(as_of="applied::date", **settings)
    assert db.train(as_of="(applied AT TIME ZONE 'UTC')::date", **settings).model.rules


def test_churn_from_a_view_of_snapshots(db):
    db.run("""
        CREATE TABLE customer (id int PRIMARY KEY, region text);
        CREATE TABLE visit (customer_id int REFERENCES customer, at date);
        INSERT INTO customer SELECT i, i % 3 FROM generate_series(1, 200) i;
        INSERT INTO visit SELECT id, date '2020-01-01' + d FROM customer, generate_series(0, id * 2, 9) d;
        CREATE VIEW churn AS
        SELECT c.id, day, NOT EXISTS (SELECT FROM visit WHERE customer_id = c.id AND at >= day AND at < day + 30) AS label
        FROM customer c, unnest(ARRAY['2020-04-01', '2020-07-01', '2020-10-01']::date[]) day;
    """)
    joins = [{"table": "churn", "columns": ["id"], "references": "customer"}]
    version = db.train(table="churn", as_of="day", keys={"churn": ["id", "day"]}, joins=joins)
    assert ("visit", "at") in columns(version)
    right = "SELECT avg((prediction = label::text)::int) FROM crossmine_scores.m JOIN churn USING (id, day)"
    assert 0.9 < db.value(right) < 1
