"""`init` drafts a task that trains, on schemas with and without keys."""

import re
import tomllib

import pytest
import random_schema
from harness import accuracy, shop
from oracle import Oracle

import crossmine


def init_and_train(db, tmp_path, table, label, **options):
    (file := tmp_path / "task.toml").write_text(
        text := crossmine.init(table, label, db.url, **options)
    )
    return text, crossmine.train(file, db.url)


def test_joins_and_a_key_are_proposed_where_none_are_declared(db, tmp_path):
    db.run(
        shop(),
        """
        CREATE SCHEMA s;
        CREATE TABLE s.customers AS TABLE customer;
        CREATE TABLE s.purchases AS TABLE purchase;
        CREATE TABLE s.areas AS SELECT 'a' || i AS code, i AS size FROM generate_series(0, 19) i;
        CREATE TABLE s.notes AS SELECT 5000 + id AS customer_id FROM customer;
        UPDATE s.customers SET region = 'a' || id % 20;
    """,
    )
    text, version = init_and_train(db, tmp_path, "s.customers", "label")
    task = tomllib.loads(text)
    assert task["keys"] == {"s.customers": ["id"]}
    assert {(j["table"], *j["columns"], j["references"]) for j in task["joins"]} == {
        ("s.purchases", "customer_id", "s.customers"),
        ("s.customers", "region", "s.areas"),
    }
    assert accuracy(db, version.task.name, "s.customers") == 1


def test_a_view_of_snapshots_gets_its_key_join_and_cut_off(db, tmp_path):
    db.run(
        shop(),
        """
        ALTER TABLE purchase ADD paid date DEFAULT '2020-03-01', ADD made date DEFAULT '2020-01-01', ADD updated_at date;
        CREATE VIEW churn AS SELECT id AS customer_id, day, label AS gone
        FROM customer, unnest(ARRAY['2020-04-01', '2020-07-01']::date[]) day;
    """,
    )
    _, version = init_and_train(db, tmp_path, "churn", "gone")
    assert (version.task.as_of, version.task.times) == ("day", {"purchase": "made"})
    assert version.model.graph.key == ("customer_id", "day")
    assert version.model.rules


def test_no_dated_table_is_called_timeless_whatever_its_dates_name(db, tmp_path):
    db.run(
        shop(),
        """
        ALTER TABLE customer ADD day date DEFAULT '2020-06-01';
        ALTER TABLE purchase ADD changed_at date; UPDATE purchase SET changed_at = date '2020-01-01' + id % 300;
        CREATE TABLE profile AS SELECT customer_id, max(changed_at) AS stamp FROM purchase GROUP BY 1;
        ALTER TABLE profile ADD PRIMARY KEY (customer_id), ADD FOREIGN KEY (customer_id) REFERENCES customer;
    """,
    )
    text, version = init_and_train(db, tmp_path, "customer", "label")
    assert version.task.times == {"purchase": "changed_at"}
    assert "profile.stamp is left out: it is the day of the latest purchase row" in text


def test_without_a_cut_off_the_draft_reads_no_dated_table(db, tmp_path):
    db.run(
        shop(),
        """
        ALTER TABLE customer ADD closed_at date DEFAULT '2021-01-01', ADD birth_date date;
        ALTER TABLE purchase ADD made date DEFAULT '2020-01-01';
    """,
    )
    text, version = init_and_train(db, tmp_path, "customer", "label")
    assert (version.task.as_of, version.task.ignore) == (False, ["purchase"])
    assert "--as-of" in text
    assert init_and_train(db, tmp_path, "customer", "label", as_of=False)[1].model.rules


@pytest.mark.parametrize("seed", range(4))
def test_any_names_make_a_valid_file(db, tmp_path, seed):
    settings = random_schema.create(db, seed)
    _, version = init_and_train(db, tmp_path, settings["table"], settings["label"])
    assert db.value(f"SELECT count(*) FROM {version.view}") == 60


@pytest.mark.parametrize(
    ("files", "table", "label", "as_of"),
    [
        ("pagila-*.sql", "customer", "active", "DATE '2022-05-28'"),
        ("northwind.sql", "orders", "shipped_date > order_date + 7", None),
        ("chinook.sql", "invoice", "total > 5", None),
    ],
)
def test_public_sample_databases(db, data, tmp_path, files, table, label, as_of):
    for file in sorted((data / "schemas").glob(files), reverse=True):
        db.program("psql", input=re.sub(rb"ALTER .* OWNER TO .*", b"", file.read_bytes()))
    text, version = init_and_train(db, tmp_path, table, label, as_of=as_of)
    assert version.task.as_of
    assert "# Joins" in text
    oracle, key = Oracle(db, version.model.graph), ", ".join(version.model.graph.key)
    if as_of is None:  # The oracle does not evaluate SQL.
        rules = list(enumerate(version.model.rules, 1))
        scored = db.rows(f"SELECT {key}, rules FROM {version.view} ORDER BY {key}")
        for *row, deciding in scored[::10]:  # The oracle is slow.
            holding = [
                n for n, rule in rules if all(oracle.holds(p, tuple(row)) for p in rule.predicates)
            ]
            assert deciding == holding[:1]


def proposed(db, target, **tables):
    """Each table has an `id` from 1 to 50, and columns with the SQL given."""
    db.run(
        *(
            f'CREATE TABLE "{t}" AS SELECT id {c} FROM generate_series(1, 50) id'
            for t, c in tables.items()
        )
    )
    joins = tomllib.loads(crossmine.init(f'"{target}"', "id % 2", db.url)).get("joins", [])
    return {(j["table"][7:], *j["columns"], j["references"][7:]) for j in joins}


@pytest.mark.parametrize(
    "form", ["raw_{}s", "stg_shop__{}s", "olist_{}s_dataset", "tbl{}", "Dim{}", "{}s_2024"]
)
def test_joins_are_found_whatever_surrounds_a_tables_name(db, form):
    users, orders = form.format("User"), form.format("Order")
    assert proposed(db, users, **{users: "", orders: ", 1 + id % 5 AS user_id"}) == {
        (orders, "user_id", users)
    }


def test_a_join_goes_to_the_table_of_its_own_layer(db):
    tables = {"raw_users": "", "stg_users": "", "stg_orders": ", id AS user_id"}
    assert proposed(db, "stg_orders", **tables) == {("stg_orders", "user_id", "stg_users")}


def test_small_numbers_under_a_similar_name_make_no_join(db):
    columns = ", id % 4 + 1 AS orders, id % 3 + 1 AS type_id, id AS postcode, id AS reorder_no, id % 9 + 1 AS item_id, id AS shop"
    tables = {"order_item": columns, "orders": "", "address_types": "", "post": "", "shop": ""}
    assert proposed(db, "order_item", **tables) == {("order_item", "shop", "shop")}


@pytest.mark.parametrize(
    ("label", "model"),
    [
        ("age::money", "regression"),
        ("age", "regression"),
        ("id % 3 / 2.0", "regression"),
        ("id % 5", "scorecard"),
    ],
)
def test_a_quantity_is_drafted_as_a_regression(db, label, model):
    db.run(shop())
    assert tomllib.loads(crossmine.init("customer", label, db.url))["model"] == model
