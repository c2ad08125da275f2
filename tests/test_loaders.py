"""Files as people save them load the same as clean ones, or are refused with file, line and cause."""

import gzip
import re
import shutil
import zipfile
from datetime import date
from decimal import Decimal

import pytest

import crossmine
from crossmine import InputError
from crossmine.loaders import csv_folder, files, pkdd99, synthetic_bank
from crossmine.loaders.files import Options

CLEAN = """\
id,name,zip,born,price,active
1,Zoë,01234,2001-02-13,1200.5,true
2,"say ""hi""; ok",98765,1999-12-01,-3.25,false
3,NA,,,,
"""


def semicolons(text):
    return text.replace(",", ";")


SAME = {
    "semicolons": semicolons,
    "tabs": lambda t: t.replace(",", "\t"),
    "byte-order mark": lambda t: "\ufeff" + t,
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "header case": lambda t: t.replace("id,name", "ID, Name "),
    "title rows": lambda t: "Customers,,,,,\nExported, by me\n\n" + t,
    "sep line": lambda t: "sep=;\n" + semicolons(t),
    "blank rows": lambda t: t.replace("\n2", "\n\n,,,,,\n  \n2") + "\n\n",
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "repeated header": lambda t: t.replace("\n3", "\n" + t.split("\n")[0] + "\n3"),
    "row numbers": lambda t: re.sub(r"(?m)^(\d)", r"\1,\1", "," + t),
    "decimal commas": lambda t: semicolons(t).replace("1200.5", "1.200,5").replace("3.25", "3,25"),
    "thousands": lambda t: t.replace("1200.5", '"1,200.5"').replace("-3.25", "(3.25)"),
    "day first": lambda t: t.replace("2001-02-13", "13/02/2001").replace(
        "1999-12-01", "01/12/1999"
    ),
    "month names": lambda t: t.replace("2001-02-13", "13 Feb 2001").replace(
        "1999-12-01", "1 Dec 1999"
    ),
    "midnight": lambda t: t.replace("-13,", "-13 00:00:00,").replace("-01,", "-01 00:00:00,"),
    "code fence": lambda t: f"```csv\n{t}```\n",
    "backslashes": lambda t: t.replace('""hi""', r"\"hi\"").replace(
        "NA,,,,", r"NA,\N,0000-00-00,\N,\N"
    ),
    "marked gaps": lambda t: t.replace("NA,,,,", "NA,,N/A,NULL,"),
}
REFUSED = {
    "a,b\n1,2\n3\n": "line 3: 1 values, where the header has 2",
    'a,b\n1,"x\ny"\n\n3,4,5\n': "line 5: 3 values",
    'a,b\n1,"x\n2,y\n': "line 2: a quote is opened",
    "1,2\n3,4\n": "line 1: this looks like data",
    "a,A\n1,2\n": "line 1: two columns are named",
    "a,b\nx,01/02/2020\n": "line 2: b is '01/02/2020', which could be day or month first",
    "a,b\nx,2020-01-01\ny,2020-02-30\n": "line 3: b is '2020-02-30'",
    "a;b\nx;1,234\n": "line 2: b is '1,234', which could be a fraction or thousands",
    "a,b\nx,1\nx,2\nx,3\nx,4o\n": "line 5: b is '4o', which is not a number",
    "a,b\nx,$1\nx,€2\n": "line 3: b is '€2', whose unit differs",
    'a,b\n"x, y",1\n"say "hi" now",2\n': "line 3: a quote is opened",
    "a,b\nx,1\0\n": "line 2: a NUL character. PostgreSQL",
    "a,b\nx,1\nTotal,1\n": "line 3: this looks like a total",
    "": "is empty",
}


def read(folder, **options):
    [table] = csv_folder.read(files.find(folder), Options(**options))
    return table.types, table.rows.fillna("").to_numpy().tolist()


@pytest.mark.parametrize("form", [*SAME, "gzip"])
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    (clean := tmp_path / "clean.csv").write_text(CLEAN)
    file = tmp_path / ("t.CSV.gz" if form == "gzip" else "t.csv")
    file.write_bytes(
        gzip.compress(CLEAN.encode()) if form == "gzip" else SAME[form](CLEAN).encode()
    )
    assert read(file) == read(clean)


@pytest.mark.parametrize("text", REFUSED)
def test_an_ambiguous_or_broken_file_is_refused(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=rf"^t\.csv.*{REFUSED[text]}"):
        read(tmp_path)


def test_options_settle_what_is_ambiguous(tmp_path):
    (tmp_path / "t.csv").write_bytes("a;b;c;d\né;1,234;01/02/2020;7\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        read(tmp_path)
    types, rows = read(
        tmp_path, encoding="cp1252", decimal=",", date_format="%d/%m/%Y", text=("t.d",)
    )
    assert (rows, types["d"]) == ([["é", "1.234", "2020-02-01", "7"]], "text")


def test_load_csv_infers_types_and_keys(db, tmp_path):
    (tmp_path / "Customers.csv").write_text(CLEAN)
    (tmp_path / "orders.csv").write_text(
        "order_id,customer_id,at\n7,1,2020-01-01T10:00:00+02:00\n8,1,\n9,,\n"
    )
    (tmp_path / "it's 100%.csv").write_text('order_id,"a ""b"""\n7,\\N\n7,x\n8,x\n')
    (tmp_path / "visits.csv").write_text("customer_id,n\n" + "1,1\n" * 3)
    shown = db.cli("load", "csv", tmp_path, "--schema", "s").stdout
    assert "(customer_id) references customers" in shown
    assert "at timestamptz" in shown
    assert db.rows("SELECT * FROM s.customers ORDER BY id")[::2] == [
        (1, "Zoë", "01234", date(2001, 2, 13), Decimal("1200.5"), True),
        (3, "NA", None, None, None, None),
    ]
    assert db.dicts('TABLE s."it\'s 100%"')[0] == {"order_id": 7, 'a "b"': "\\N"}
    assert db.rows(
        "SELECT contype::text, count(*) FROM pg_constraint WHERE connamespace = 's'::regnamespace AND contype IN ('f', 'p') GROUP BY 1 ORDER BY 1"
    ) == [("f", 3), ("p", 4)]


@pytest.fixture
def bank(tmp_path):
    (folder := tmp_path / "bank").mkdir()
    synthetic_bank.write(folder, accounts=40)
    return folder


def test_a_failed_load_changes_nothing_and_replace_keeps_views(db, bank):
    count = "SELECT count(*) FROM pkdd99.loan"
    loaded = crossmine.load("pkdd99", bank, db.url).tables["loan"].rows
    with pytest.raises(InputError, match="--replace"):
        crossmine.load("pkdd99", bank, db.url)
    db.run("CREATE VIEW mine AS TABLE pkdd99.loan")
    good = (bank / "loan.asc").read_text()
    (bank / "loan.asc").write_text(good + "999;999;950101;1;1;1;A\n")
    with pytest.raises(
        InputError,
        match=f"loan.asc, line {loaded + 2}: account_id is '999', which is not in account",
    ):
        crossmine.load("pkdd99", bank, db.url, replace=True)
    (other := bank / "other").mkdir()
    (other / "loan.csv").write_text("a,b\nx,y\n")
    with pytest.raises(InputError, match="view mine depends on"):
        crossmine.load("csv", other, db.url, schema="pkdd99", replace=True)
    assert db.value(count) == loaded
    shutil.rmtree(other)
    (bank / "loan.asc").write_text(good + "999;1;950101;1;1;1;A\n")
    crossmine.load("pkdd99", bank, db.url, replace=True)
    assert db.value("SELECT count(*) FROM mine") == loaded + 1
    assert (
        db.value(
            "SELECT count(*) FROM pg_constraint WHERE connamespace = 'pkdd99'::regnamespace AND contype = 'f'"
        )
        == 8
    )


def test_the_bank_loads_the_same_from_a_zip_of_resaved_files(bank, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "bank.zip", "w") as writer:
        for file in bank.iterdir():
            comma = r"\1,\2"
            header, body = file.read_text().split("\n", 1)
            if file.stem in ("loan", "account"):
                body = re.sub(r";(9[3-8])([01]\d)([0-3]\d)\b", r";19\1-\2-\3", body)
            writer.writestr(
                f"data/{file.stem.upper()}.csv",
                f"\ufeffExport\n\n{header.upper()}\n{re.sub(r'([0-9])[.]([0-9])', comma, body)}",
            )
    for ours, theirs in zip(
        *(pkdd99.read(files.find(p), Options()) for p in (bank, archive)), strict=True
    ):
        assert ours.rows.equals(theirs.rows)


def test_the_real_bank(db, data, tmp_path):
    db.cli("load", "pkdd99", data / "pkdd99", "--task", task := tmp_path / "task.toml")
    assert db.rows("SELECT gender, birth_date FROM pkdd99.client WHERE client_id = 1") == [
        ("F", date(1970, 12, 13))
    ]
    assert db.rows(
        "SELECT name, crimes_1995 FROM pkdd99.district WHERE unemployment_1995 IS NULL"
    ) == [("Jesenik", None)]
    assert db.value("SELECT count(*) FROM pkdd99.trans") == 97_005
    version = crossmine.train(task, db.url)
    assert version.model.rules
    assert not version.notes.leaks
    assert version.counts.rows["loan > account > trans"] == 54_694
    assert version.counts.rows["loan > account > order"] == db.value(
        "SELECT count(*) FROM pkdd99.order JOIN pkdd99.loan USING (account_id) WHERE k_symbol IS DISTINCT FROM 'UVER'"
    )


@pytest.mark.parametrize(
    ("form", "same"),
    [
        ("kusainov", "account card client disp district loan order"),
        ("mostly_ai", "account card client disp district loan order"),
        ("luofanghao", "account card disp loan order"),
        ("cleaned_csvs", "account card client loan order"),
        ("cleaned_pandas", "card loan order"),
        ("porto", "account client disp district"),
    ],
)
def test_other_copies_of_the_bank_hold_the_same_facts(data, tmp_path, form, same):
    """The copies are the first lines only, so each file is read beside the original's others."""
    layouts = {layout.name: layout for layout in pkdd99.LAYOUTS}
    original = {t.name: t for t in pkdd99.read(files.find(data / "pkdd99"), Options())}
    for name in same.split():
        sheet = pkdd99.open_sheets(
            [layouts[name]], files.find(data / "pkdd99_forms" / form), Options()
        )[name]
        if name == "district":
            pkdd99.name_district_columns(sheet.cells)
        copy = pkdd99.convert(layouts[name], sheet, Options(), original)
        ours, theirs = (t.rows.set_index(t.key[0]) for t in (copy, original[name]))
        numeric = {column: float for column, type in copy.types.items() if type == "numeric"}
        assert (
            ours.astype(numeric)
            .astype(str)
            .equals(theirs.loc[ours.index].astype(numeric).astype(str))
        ), name


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("dates_shifted/account.csv", "line 2: date is '250101', but this bank's dates"),
        ("snowflake_course/account_new.csv", "account_new.csv, line"),
        ("teradata_tsv/fin_account.tsv", "line 1: this looks like data"),
        ("porto/loan_dev.csv", "line 2: status is '-1'"),
        ("cleaned_pandas/cleaned_client.csv", "line 1: there is no column birth_date"),
    ],
)
def test_copies_with_other_facts_are_refused(data, tmp_path, file, message):
    for original in (data / "pkdd99").iterdir():
        if original.stem not in file:
            shutil.copy(original, tmp_path)
    shutil.copy(data / "pkdd99_forms" / file, tmp_path)
    with pytest.raises(InputError, match=message):
        pkdd99.read(files.find(tmp_path), Options())


def test_both_forms_of_mutagenesis(db, data, tmp_path):
    (task := tmp_path / "task.toml").write_text(
        crossmine.load("mutagenesis", data / "mutagenesis", db.url).task
    )
    crossmine.load("mutagenesis", data / "mutagenesis_ctu", db.url, schema="ctu")
    sets = "SELECT dataset, count(*), sum(mutagenic::int), count(DISTINCT fold) FROM mutagenesis.molecule GROUP BY 1 ORDER BY 1"
    assert db.rows(sets) == [("188", 188, 125, 10), ("42", 42, 13, 0)]
    assert db.value("SELECT count(*) FROM mutagenesis.bond") == 2 * 6_309
    assert db.value("SELECT count(*) FROM mutagenesis.ring WHERE kind = 'benzene'") == 509
    # The CSV form has only the first letter of an element.
    for rows in (
        "SELECT atom_id, left(element, 1), atom_type, charge FROM {}.atom",
        "TABLE {}.bond",
    ):
        assert not db.rows(f"{rows.format('ctu')} EXCEPT {rows.format('mutagenesis')}")
    assert not crossmine.train(task, db.url).notes.leaks


def test_a_broken_prolog_fact_is_named(db, tmp_path):
    facts = "% A comment.\natm(d1, a1, c, 22, 0.1).\natm(d1, a2, h, 3, -0.1).\nactive(d1).\n"
    for last, message in (
        ("bond(d1, a1, a9, 1).", "d1 has no atom 'a9'"),
        ("bond(d1, a1", "not a Prolog fact"),
    ):
        (tmp_path / "all.pl").write_text(facts + last)
        with pytest.raises(InputError, match=f"all.pl, line 5: .*{message}"):
            crossmine.load("mutagenesis", tmp_path, db.url)
