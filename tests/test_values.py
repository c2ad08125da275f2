"""Loading never changes or loses a value. Where it leaves something out, it says so."""

import csv
import os
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from random import Random

import pandas as pd
import pytest

import crossmine
from crossmine.loaders import csv_folder, files
from crossmine.loaders.files import Options

SEEDS = range(int(os.environ.get("CROSSMINE_TEST_SEEDS", 8)))
PIECES = [*"ab é字,;|\t\"'\\#=", "\n", "\r\n", '""', '\\"', "NA", "None", "Total", "1", "2.5"]
CODES = [
    ["038.9", "250.00", "250.0", "V45.81"],
    ["12E3", "4e10", "1047"],
    ["192.168.100.200", "110.120.130.140"],
    ["555 123 456", "420 777 100"],
    ["NO", "NA"],
    ["F"],
    ["T", "F"],
    ["Yes", "No", "None"],
    ["+44", "+1", "+420"],
    ["0", "00", "007"],
    ["1234567890123456789012", "17"],
]


def text(random):
    """Spaces around a value are layout, unless it is quoted. So it has none."""
    middle = "".join(random.choices(PIECES, k=random.randrange(6)))
    return random.choice('xé"#') + middle + random.choice('y"\\')


KINDS = {
    "int8": lambda r: r.randrange(-(10 ** r.randrange(1, 18)), 10 ** r.randrange(1, 18)),
    "float8": lambda r: r.choice(
        [r.gauss(0, 1), r.random() * 10 ** r.randrange(-20, 25), float("inf")]
    ),
    "numeric": lambda r: Decimal(r.randrange(-(10**6), 10**6)).scaleb(-r.choice([2, 3])),
    "boolean": lambda r: r.random() < 0.5,
    "date": lambda r: date(1900, 1, 1) + timedelta(r.randrange(60_000)),
    "timestamp": lambda r: datetime(2020, 1, 1) + timedelta(seconds=r.random() * 1e8),
    "timestamptz": lambda r: (
        datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=r.randrange(10**8))
    ),
    "text": text,
}


def random_table(random):
    """Each column's type and values, after a key."""
    count = random.choice([12, 40])
    columns = {"id": ("int8", list(range(1, count + 1)))}
    for place in range(random.randrange(1, 7)):
        type, gaps = random.choice([*KINDS, "text", "code"]), random.choice([0, 0.2])
        first = random.choice(CODES) if type == "code" else [True, False] * (type == "boolean")
        draw = KINDS.get(type, lambda r, codes=first: r.choice(codes))
        values = [
            None if random.random() < gaps else draw(random) for _ in range(count - len(first))
        ]
        columns[f"c{place}"] = (type.replace("code", "text"), first + values)
    return columns


def by_pandas(db, path, columns, random):
    frame = pd.DataFrame(
        {name: pd.Series(values, dtype=object) for name, (_, values) in columns.items()}
    )
    frame.to_csv(path, sep=random.choice(",;\t|"), index=random.random() < 0.5)


def by_csv(db, path, columns, random):
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, random.choice(["excel", "excel-tab", "unix"]), quoting=quoting)
        writer.writerows([columns, *zip(*(values for _, values in columns.values()), strict=True)])


def by_copy(db, path, columns, random):
    # The text format is told from plain tabs by its \N.
    has_null = any(None in values for _, values in columns.values())
    options = random.choice(
        ["csv", "csv, FORCE_QUOTE *", "csv, DELIMITER '\t'", *["text"] * 2 * has_null]
    )
    with (
        db.connect(options="-c TimeZone=Asia/Kolkata") as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(
            f"CREATE TEMP TABLE t ({', '.join(f'{c} {t}' for c, (t, _) in columns.items())})"
        )
        with cursor.copy("COPY t FROM STDIN") as copy:
            for row in zip(*(values for _, values in columns.values()), strict=True):
                copy.write_row(row)
        with cursor.copy(f"COPY t TO STDOUT (HEADER, FORMAT {options})") as copy:
            path.write_bytes(b"".join(copy))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_table_comes_back_value_for_value(db, tmp_path, seed):
    random, tables = Random(seed), {}
    for write in (by_pandas, by_csv, by_copy) * 2:
        tables[name := f"t{len(tables)}"] = random_table(random)
        write(db, tmp_path / f"{name}.csv", tables[name], random)
    crossmine.load("csv", tmp_path, db.url, schema="s")
    for name, columns in tables.items():
        rows = db.dicts(f"SELECT * FROM s.{name} ORDER BY id")
        assert list(rows[0]) == list(columns), name
        for column, (type, values) in columns.items():
            found = [
                float(r[column]) if type == "float8" and r[column] else r[column] for r in rows
            ]
            assert found == values, (name, column)


def read(tmp_path, content, file="t.csv", **options):
    (tmp_path / file).write_text(content, newline="")
    [table] = csv_folder.read(files.find(tmp_path / file), Options(**options))
    columns = {c: [None if pd.isna(v) else v for v in table.rows[c]] for c in table.types}
    return columns, table.types, " ".join(table.notes)


@pytest.mark.parametrize(
    "values",
    [
        *CODES,
        ["1.100.200", "10.200.300", "7"],
        ["(1)", "(2)"],
        ["1", "None", "3"],
        ["no", "n/a", "yes"],
        [*"123456789", "12A"],
    ],
    ids=" ".join,
)
def test_what_may_be_a_code_or_an_answer_stays_text(tmp_path, values):
    columns, types, _ = read(
        tmp_path, "id,c\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values))
    )
    assert (columns["c"], types["c"]) == (values, "text")


@pytest.mark.parametrize(
    ("content", "column", "values", "said"),
    [
        ('id\tc\n1\t"Big\n2\tcable\n3\t24"\n', "c", ['"Big', "cable", '24"'], "kept as characters"),
        ('id\tc\n1\t"Big\n2\tcable\n', "c", ['"Big', "cable"], "kept as characters"),
        ('id,c\n1,"Big\n2,cable\n3,24"\n', "c", ['"Big', "cable", '24"'], "kept as characters"),
        ('id\tc\n1\t"Hi"\n2\t5" nail\n', "c", ['"Hi"', '5" nail'], "kept as characters"),
        ('id,c\n1,"one\ntwo,three"\n', "c", ["one\ntwo,three"], ""),
        ('id,c\n1,"C:\\dir\\"\n2,"x"\n', "c", ["C:\\dir\\", "x"], ""),
        ("id\tc\n1\tC:\\new\n", "c", ["C:\\new"], "backslashes are kept"),
        (
            'id,c\n1,""\n2,\n3," a, b "\n4, c \n',
            "c",
            ["", None, " a, b ", "c"],
            "spaces around 1 of",
        ),
        ('"id","c"\n1,""\n2," a "\n', "c", [None, " a "], ""),
        ("c,d\nr1,a,w\nr2,b,x\n", "c", ["a", "b"], "called row_name"),
        ("c\nr1,5\nr2,6\n", "c", ["5", "6"], "called row_name"),
        (",c\n17,a\n42,b\n", "row_name", ["17", "42"], "called row_name"),
        ("# id,c\n1,a\n2,b\n", "c", ["a", "b"], ""),
        ("c\na|b\nc|d\n", "c", ["a|b", "c|d"], ""),
        ("Sales, by me\nid,c,d\n1,a,b\n", "c", ["a"], "line 1 is skipped, as a title"),
        ("land,2019,2020,2021,2022\nfr,1,2,3,4\n", "2020", ["2"], ""),
        ("Ann,north,34\nBo,south,51\n", "34", ["51"], "looks like a value"),
        ("c,n\nmean,4\ntotal,9\n", "c", ["mean", "total"], ""),
        (
            "c,n\na,1\n,\nc,n\nb,2\n",
            "c",
            ["a", "b"],
            "blank are skipped: 1. t.csv: rows that repeat",
        ),
        (
            "id,c\n1,150\n2,None\n3,NA\n",
            "c",
            ["150", None, None],
            "missing where it is 'None', 'NA'",
        ),
        ("id,c\n1,12%\n2,5%\n", "c", ["12", "5"], "c is in %"),
        (
            "id,c\n1,0000-00-00 00:00:00\n2,infinity\n3,2020-01-02 03:04:05\n",
            "c",
            [None, "infinity", "2020-01-02 03:04:05"],
            "0000-00-00",
        ),
        ("id,sold_on\n1,45123\n", "sold_on", ["45123"], "spreadsheet's day numbers"),
        ("id;c\n1;1.234.567\n2;12\n", "c", ["1234567", "12"], ""),
    ],
)
def test_a_doubtful_file_keeps_every_row_and_names_the_doubt(
    tmp_path, content, column, values, said
):
    columns, _, notes = read(tmp_path, content)
    assert columns[column] == values
    assert said in notes if said else not notes


def test_a_table_with_no_key_gets_a_row_number_and_can_be_loaded_again(db, tmp_path):
    file, task = tmp_path / "tips.csv", tmp_path / "task.toml"
    file.write_text(
        "bill,row_number,big\n" + "".join(f"${n % 40}.50,1,{n % 40 > 25}\n" for n in range(240))
    )
    assert crossmine.load("csv", file, db.url, schema="s").tables["tips"].key == ("row_number_",)
    task.write_text(crossmine.init("s.tips", "bill", db.url))
    view = crossmine.train(task, db.url).view
    assert crossmine.Task.read(task).model == "regression"
    crossmine.load("csv", file, db.url, schema="s", replace=True)
    rows = db.rows(
        f"SELECT row_number_, bill::float8 FROM s.tips JOIN {view} USING (row_number_) ORDER BY 1"
    )
    assert rows == [(n + 1, n % 40 + 0.5) for n in range(240)]


def test_a_frames_unnamed_index_of_names_is_kept(db):
    crossmine.load_frames(
        {"car": pd.DataFrame({"mpg": [21, 22]}, ["Mazda", "Fiat"])}, db.url, schema="s"
    )
    assert db.rows("SELECT row_name, mpg FROM s.car") == [("Mazda", 21), ("Fiat", 22)]
