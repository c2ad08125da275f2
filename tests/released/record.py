"""Records what a release stores, for `test_released.py` to open in every later one.

    python tests/released/record.py EMPTY_DATABASE FOLDER

Run it with that release installed, on the oldest PostgreSQL that it supports.
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import psycopg

import crossmine

SHOP = """
    SELECT setseed(0.5);
    CREATE TABLE town (id int PRIMARY KEY, size text);
    CREATE TABLE weather (town_id int REFERENCES town, day date, rain float8);
    CREATE TABLE customer (
        id int PRIMARY KEY, town_id int REFERENCES town, day date, age int, budget int, motto text,
        extras json, spend float8, leaves boolean, tier text
    );
    CREATE TABLE purchase (id serial PRIMARY KEY, customer_id int REFERENCES customer, at date, amount int, kind text);
    CREATE TABLE line (purchase_id int REFERENCES purchase, gift boolean);
    CREATE INDEX ON purchase (customer_id);
    INSERT INTO town VALUES (0, 'small'), (1, 'large'), (2, 'large');
    INSERT INTO weather SELECT id, date '2020-06-01' + d, round(random() * 20) FROM town, generate_series(0, 250) d;
    INSERT INTO customer
    SELECT i, i % 3, date '2021-01-01' + i % 30, CASE WHEN random() < 0.8 THEN 20 + random() * 50 END,
           100 + random() * 600, translate(floor(random() * 1e5)::text, '0123456789', 'aabbccddee')
    FROM generate_series(1, 400) i;
    INSERT INTO purchase (customer_id, at, amount, kind)
    SELECT id, day + 20 - floor(random() * 300)::int, random() * 1000, chr(97 + floor(random() * 5)::int)
    FROM customer, generate_series(1, 6) WHERE random() + 0 * id < 0.7;
    INSERT INTO line SELECT id, random() < 0.2 FROM purchase;
    -- Many things count, so that the models hold every kind of feature.
    UPDATE customer c SET spend = coalesce(age, 90) / 20.0 + 2 * (motto LIKE '%ab%')::int + (town_id = 0)::int
        + (SELECT rain FROM weather w WHERE w.town_id = c.town_id AND w.day = c.day - 1) / 8
        + coalesce((
            SELECT (stddev_pop(amount) > 250)::int + (count(DISTINCT kind) > 2)::int + (min(amount) < budget - 200)::int
                   + (avg((kind = 'a')::int) > 0.2)::int + (sum(amount) > 2000)::int + (max(at) > day - 30)::int
                   + 2 * ((array_agg(kind ORDER BY at DESC))[1] = 'b')::int + 2 * bool_or(gift AND kind = 'c')::int
            FROM purchase p JOIN line ON purchase_id = p.id WHERE customer_id = c.id AND at < day), 0);
    UPDATE customer SET leaves = spend > 8.5, tier = CASE WHEN spend < 7.5 THEN 'low' WHEN spend < 10 THEN 'mid' ELSE 'high' END;
    ANALYZE;
"""
LABELS = ["customer.spend", "customer.leaves", "customer.tier"]
MOTTOS = {"text": "motto", "query": "support(all) >= 5% and length <= 2"}
MODELS = {
    "rule_list": {"label": "leaves", "serving": {"store": True, "history": True}},
    "two_classes": {"label": "leaves", "model": "scorecard", "patterns": [MOTTOS]},
    "many_classes": {"label": "tier", "model": "scorecard", "learning": {"max_rules": 15}},
    "regression": {"label": "spend", "model": "regression", "learning": {"max_rules": 60, "learning_rate": 0.5}},
}  # fmt: skip


def record(url, folder):
    folder.mkdir(exist_ok=True)
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(SHOP)
        for name, settings in MODELS.items():
            task = crossmine.Task(name, "public.customer", as_of="day", ignore=LABELS, **settings)
            crossmine.train(task, url)
            db.execute(f"CREATE TABLE scores_of_{name} AS TABLE crossmine_scores.{name}")
            save(folder / f"{name}.json.gz", crossmine.export(name, url))
        crossmine.mine(crossmine.PatternTask(name="mottos", table="public.customer", **MOTTOS), url)
        db.execute("CREATE TABLE matches_of_mottos AS TABLE crossmine_matches.mottos")
        db.execute("""
            CREATE VIEW call_list AS
            SELECT id, probability, r.rule_1 FROM crossmine_scores.rule_list JOIN crossmine_rules.rule_list_v1 r USING (id)
        """)
    command = ["pg_dump", "--no-owner", "--rows-per-insert=1000", "--dbname", url]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Comments and psql's own commands are left out, so that any driver can run the rest.
    save(folder / "database.sql.gz", re.sub(r"^(--|\\).*\n", "", dump, flags=re.MULTILINE))


def save(path, text):
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
