"""Pattern queries: against brute force, as stored sets, and as a source of predicates."""

import os
from functools import cache
from random import Random

import brute_force
import msgspec
import pytest
from harness import accuracy, words

import crossmine
from crossmine import InputError
from crossmine.database import workers
from crossmine.paths.path import Field
from crossmine.patterns import notation, search
from crossmine.patterns.language import Events, Fragments

SEEDS = range(int(os.environ.get("CROSSMINE_TEST_SEEDS", 3)))
TALK = """
    CREATE TABLE item (id serial PRIMARY KEY, body text, kind text, sent date);
    INSERT INTO item (body, kind) VALUES ('aabbcc', 'e1'), ('abbc', 'e1'), ('bb', 'e1'), ('abc', 'e2'), ('bc', 'e2'), ('cc', 'e2');
"""
SETS = {"e1": "kind = 'e1'", "e2": "kind = 'e2'"}
ORDERED = """
    CREATE TABLE IF NOT EXISTS customer (id int PRIMARY KEY, day int, label boolean);
    CREATE TABLE IF NOT EXISTS event (customer_id int REFERENCES customer, at int, kind text);
    CREATE INDEX IF NOT EXISTS by_customer ON event (customer_id);
    INSERT INTO customer SELECT i, 100 FROM generate_series({0}, {0} + 399) i;
    INSERT INTO event
    SELECT id, row_number() OVER (PARTITION BY id ORDER BY random()) - id * 37 % 400 * 10, kind
    FROM customer, unnest('{{fail, change, login, call, pay, visit}}'::text[]) kind WHERE id >= {0};
    UPDATE customer SET label = f.at < c.at FROM event f JOIN event c USING (customer_id)
    WHERE customer_id = id AND f.kind = 'fail' AND c.kind = 'change' AND id >= {0};
"""
TIMED = {"as_of": "day", "times": {"event": "at"}}
EVENTS = {"table": "event", "event": "kind", "gaps": True}


def mine(db, query, **settings):
    kind = {} if {"sequence", "graph"} & set(settings) else {"text": "body"}
    given = {"name": "p", "table": "item", "query": query, "sets": SETS} | kind | settings
    return crossmine.mine(msgspec.convert(given, crossmine.PatternTask), db.url)


def found(mined):
    return {solution.pattern for solution in mined.solutions}


def test_the_example_of_the_talk_on_inductive_databases(db, tmp_path):
    db.run(TALK)
    (file := tmp_path / "p.toml").write_text("""
        name = "p"
        table = "item"
        text = "body"
        query = "count(e1) >= 2 and count(e2) = 0 and contains('a')"
        [sets]
        e1 = "kind = 'e1'"
        e2 = "kind = 'e2'"
    """)
    assert "abbc" in db.cli("mine", file).stdout
    assert db.dicts("SELECT * FROM crossmine_patterns.p ORDER BY 1") == [
        {
            "pattern": "abb",
            "e1_count": 2,
            "e2_count": 0,
            "most_general": True,
            "most_specific": False,
        },
        {
            "pattern": "abbc",
            "e1_count": 2,
            "e2_count": 0,
            "most_general": False,
            "most_specific": True,
        },
    ]


def texts(db, random, ids):
    bodies = {id: "".join(random.choices("abc", k=random.randint(0, 7))) for id in ids}
    db.run(*(f"UPDATE item SET body = '{body}' WHERE id = {id}" for id, body in bodies.items()))
    return (
        {},
        {id: brute_force.substrings(body) for id, body in bodies.items()},
        brute_force.substrings,
        len,
    )


def events(gaps, arity):
    def make(db, random, ids):
        def event():
            return (
                random.choice("pq" if arity else "pqr"),
                *random.choices(["x", "y", None], [3, 3, 1], k=arity),
            )

        rows = {
            id: [event() for _ in range(random.randint(0, 6 - arity * 2 + arity // 2))]
            for id in ids
        }
        db.run(
            "CREATE TABLE event (item_id int REFERENCES item, at int, kind text, u text, v text)"
        )
        with db.connect() as connection:
            connection.cursor().executemany(
                "INSERT INTO event VALUES (%s, %s, %s, %s, %s)",
                [
                    (id, at, *(*e, None, None)[:3])
                    for id in ids
                    for at, e in [*enumerate(rows[id]), (50, event())]
                ],
            )
        sequence = {
            "table": "event",
            "event": "kind",
            "gaps": gaps,
            "arguments": ["u", "v"][:arity],
        }
        return (
            {"sequence": sequence, "as_of": "day", "times": {"event": "at"}},
            {id: brute_force.sequences(rows[id], gaps, 6) for id in ids},
            lambda pattern: brute_force.sequences(brute_force.events_of(pattern), gaps, 6),
            lambda pattern: len(brute_force.events_of(pattern)),
        )

    return make


def graphs(db, random, ids):
    labels = {
        id: {id * 10 + n: random.choice("CN") for n in range(random.randint(0, 5))} for id in ids
    }
    edges = {
        id: [(a, b, random.choice("-=")) for a in nodes for b in nodes if random.random() < 0.25]
        for id, nodes in labels.items()
    }
    db.run(
        "CREATE TABLE node (id int PRIMARY KEY, item_id int REFERENCES item, label text)",
        "CREATE TABLE edge (a int REFERENCES node, b int REFERENCES node, label text)",
        *(
            f"INSERT INTO node VALUES ({n}, {id}, '{label}')"
            for id in ids
            for n, label in labels[id].items()
        ),
        *(f"INSERT INTO edge VALUES {edge}" for id in ids for edge in edges[id]),
    )
    return (
        {"graph": {"nodes": "node", "node_label": "label", "edges": "edge", "edge_label": "label"}},
        {id: brute_force.fragments(labels[id], edges[id]) for id in ids},
        brute_force.parts_of,
        lambda fragment: len(fragment) // 2 + 1,
    )


KINDS = {
    "text": texts,
    "unbroken": events(False, 0),
    "gapped": events(True, 0),
    "logical": events(False, 2),
    "logical with gaps": events(True, 1),
    "graph": graphs,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_solutions_borders_and_matches_equal_brute_force(db, monkeypatch, kind, seed):
    random, ids = Random(seed), range(1, 19)
    if seed % 2:  # As for a large table.
        monkeypatch.setattr(search, "STAGE_TARGETS", 4)
        monkeypatch.setattr(workers, "HEAD", 3)
    db.run(
        "CREATE TABLE item (id int PRIMARY KEY, body text, day int); INSERT INTO item SELECT generate_series(1, 18), NULL, 50"
    )
    settings, contents, general, length = KINDS[kind](db, random, ids)
    if seed % 3 == 1:  # The view of matches has another shape with indexes.
        db.run(
            *{
                "text": [],
                "graph": ["CREATE INDEX ON node (item_id); CREATE INDEX ON edge (a)"],
            }.get(kind, ["CREATE INDEX ON event (item_id)"])
        )
    sets, general = (
        {"a": [i for i in ids if i <= 7], "b": [i for i in ids if 6 < i < 18]},
        cache(general),
    )
    sizes, universe = (
        {s: len(members) for s, members in sets.items()},
        sorted(set().union(*contents.values())),
    )
    counts = {
        p: {s: sum(p in contents[id] for id in members) for s, members in sets.items()}
        for p in universe
    }
    bounds = {
        "count(a) >= 2": lambda p: counts[p]["a"] >= 2,
        "length < 3": lambda p: length(p) < 3,
        "count(b) > 0": lambda p: counts[p]["b"],
    }
    for bound, bounded in bounds.items():
        text, holds = brute_force.condition(random, universe, general, length)
        expected = {p for p in universe if bounded(p) and holds(p, counts[p], sizes)}
        pruning = {
            "support_pruning": random.random() < 0.8,
            "growth_pruning": random.random() < 0.8,
        }
        mine(
            db,
            f"{bound} and {text}",
            sets={"a": "id <= 7", "b": "id BETWEEN 7 AND 17"},
            search=pruning,
            **settings,
        )
        above = set().union(*(general(p) - {p} for p in expected))
        assert set(db.rows("SELECT * FROM crossmine_patterns.p")) == {
            (p, *counts[p].values(), general(p) & expected == {p}, p not in above) for p in expected
        }, text
        assert sorted(db.rows("SELECT * FROM crossmine_matches.p")) == sorted(
            (id, p) for id in ids for p in contents[id] & expected
        )


@pytest.mark.parametrize("seed", range(20))
def test_any_labels_are_read_as_they_were_written(seed):
    random = Random(seed)

    def label():
        return "".join(random.choices('a_?-<>"\\ (),表', k=random.randint(1, 3)))

    field = Field("x")
    logical = (("", label(), label(), None), ("", label(), 2, None))
    for source, pattern in (
        (Events((), field, (field, field), (), True), logical),
        (
            Fragments((), field, None, None, None),
            (("", label()), (label(), label()), ("=", label())),
        ),
    ):
        assert notation.read(source, notation.written(source, pattern)) == pattern


def test_only_length_pruning_loses_solutions(db):
    db.run(TALK)
    query = "growth(e2, e1) = inf and support(e1) >= 0.5"
    assert found(mine(db, query)) == {"bb", "abb", "bbc", "abbc"}
    assert found(mine(db, query, search={"max_length": 3})) == {"bb", "abb", "bbc"}
    assert (
        mine(db, query, search={"support_pruning": False}).candidates > mine(db, query).candidates
    )


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ("count(e2) = 0", {}, "Nothing bounds"),
        ("count(e1) >= 2 or contains('a')", {}, "Nothing bounds"),
        ("not within('abc')", {}, "Nothing bounds"),
        ("count(e1) >= 1", {"search": {"max_candidates": 10}}, "passed 10 candidates"),
        ("count(e3) >= 1", {}, "no set 'e3'"),
        ("count(e1) >= 1 length < 3", {}, "expected 'and', 'or' or the end at 'length'"),
        ("support(e1) >= 20", {}, "Write 20%"),
        ("contains('", {}, "text in quotes"),
        ("length < 3", {"text": "bdoy"}, "Did you mean 'body'"),
        ("length < 3", {"sets": {"x": "knid = 1"}}, "knid"),
    ],
)
def test_a_wrong_query_is_refused_and_the_stored_set_stays(db, query, settings, message):
    db.run(TALK)
    mine(db, "length = 1")
    with pytest.raises(InputError, match=message):
        mine(db, query, **settings)
    assert db.value("SELECT count(*) FROM crossmine_patterns.p") == 3


def test_stored_sets_are_live_and_can_be_combined_refreshed_and_dropped(db):
    db.run(TALK)
    mine(db, "count(e1) = 3")
    assert found(mine(db, "member('p') and count(e2) = 0 or within('cc')", name="q")) == {
        "bb",
        "c",
        "cc",
    }
    db.run(
        "INSERT INTO item VALUES (7, 'b''\"%', 'e1'); CREATE VIEW mine AS TABLE crossmine_patterns.p"
    )
    assert db.rows("SELECT pattern FROM crossmine_matches.p WHERE id = 7") == [("b",)]
    db.cli("refresh", "p")
    assert db.rows("SELECT pattern FROM mine ORDER BY 1") == [("bb",)]
    for change in (
        lambda: crossmine.drop("p", db.url, patterns=True),
        lambda: mine(db, "length = 1", sets={}),
    ):
        with pytest.raises(crossmine.CrossMineError, match="in use by view mine"):
            change()
    db.cli("drop", "q", "--patterns")
    assert [listing["name"] for listing in db.json("pattern-sets")] == ["p"]


@pytest.mark.parametrize("model", ["rules", "scorecard"])
def test_a_rule_of_order_alone_is_learned_with_patterns_and_missed_without(db, model):
    db.run(ORDERED.format(1))
    patterns = [{"sequence": EVENTS, "query": "support(all) >= 10% and length <= 2"}]
    db.train(**TIMED, model=model, name="plain", learning={"aggregates": False})
    version = db.train(**TIMED, model=model, patterns=patterns)
    assert "contain the sequence [fail change]" in words(version) or "[change fail]" in words(
        version
    )
    db.run(
        ORDERED.format(1001),
        "INSERT INTO event SELECT id, 100, unnest('{change, fail}'::text[]) FROM customer",
    )
    assert accuracy(db, where="id > 1000") == 1
    assert accuracy(db, "plain", where="id > 1000") < 0.75
    assert "sequence" in db.cli("explain", "m", 1001).stdout


def test_a_task_that_names_a_stored_query_stands_alone(db, tmp_path):
    db.run(ORDERED.format(1), "DROP INDEX by_customer")
    query = "count(gone) >= 20 and growth(stayed, gone) >= 3 and length <= 2"
    mine(
        db,
        query,
        table="customer",
        sequence=EVENTS,
        sets={"gone": "label", "stayed": "NOT label"},
        **TIMED,
    )
    db.train(**TIMED, patterns=["p"])
    crossmine.drop("p", db.url, patterns=True)
    (file := tmp_path / "m.json").write_text(crossmine.export("m", db.url))
    crossmine.import_model(file, db.url, name="copy")
    db.run(ORDERED.format(1001))
    assert [run.decision for run in crossmine.retrain(db=db.url)] == ["promoted", "promoted"]
    assert accuracy(db, "copy") == 1


def test_mining_in_a_fold_sees_no_held_out_label(db, monkeypatch):
    db.run("""
        CREATE TABLE customer AS SELECT id, md5(id::text) AS body, id % 2 = 0 AS label FROM generate_series(1, 120) id;
        ALTER TABLE customer ADD PRIMARY KEY (id);
    """)
    sizes, find = [], search.find
    monkeypatch.setattr(
        search, "find", lambda *given: sizes.append((result := find(*given)).sizes) or result
    )
    patterns = [{"text": "body", "query": "count(true) >= 4 and growth(false, true) >= 3"}]
    result = db.evaluate(model="scorecard", patterns=patterns, evaluation={"folds": 3})
    assert sizes == [[32, 32]] * 3  # Less the fifth that the learner itself holds out.
    assert result.models["scorecard"].figures["auc"] < 0.62


@pytest.mark.parametrize("model", ["rules", "scorecard"])
@pytest.mark.parametrize("rows", [300, 1_500])
def test_patterns_that_emerge_from_noise_make_no_model(db, model, rows):
    db.run(f"""
        CREATE TABLE customer AS SELECT id, md5(id::text) AS body, random() < 0.5 AS label FROM generate_series(1, {rows}) id;
        ALTER TABLE customer ADD PRIMARY KEY (id);
    """)
    query = "count(true) >= 5 and growth(false, true) >= 2 and length <= 4"
    assert len(db.train(model=model, patterns=[{"text": "body", "query": query}]).model.rules) <= 1


def test_patterns_cannot_read_the_label(db):
    db.run(TALK)
    with pytest.raises(InputError, match="the label"):
        db.train(
            table="item",
            label="body LIKE '%bb%'",
            as_of=False,
            patterns=[{"text": "body", "query": "length < 3"}],
        )


@pytest.mark.parametrize(
    "sequence", [{"order": "span"}, {"order": "ends"}, {"arguments": ["ends"]}]
)
def test_patterns_cannot_read_when_a_period_will_end(db, sequence):
    db.run(ORDERED.format(1), "ALTER TABLE event ADD ends int")
    with pytest.raises(InputError, match=r"after the cut-off|is a time"):
        db.train(
            as_of="day",
            times={"event": {"start": "at", "end": "ends"}},
            knowledge={"derived": {"event.span": "ends - at"}},
            patterns=[{"sequence": EVENTS | sequence, "query": "length < 3"}],
        )


def test_long_repeats_stop_at_a_stated_size(db, monkeypatch):
    monkeypatch.setattr(search, "MAX_ELEMENTS", 1_000)
    db.run(TALK, "UPDATE item SET body = md5('x')")
    with pytest.raises(InputError, match="Limit `length`"):
        mine(db, "count(e1) >= 2")


def test_a_set_is_refreshed_after_its_key_is_renamed(db):
    db.run(TALK)
    mine(db, "length = 1")
    db.run("ALTER TABLE item RENAME id TO number")
    crossmine.refresh("p", db.url)
    assert db.rows("SELECT pattern FROM crossmine_matches.p WHERE number = 3") == [("b",)]
