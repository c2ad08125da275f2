"""Molecules from SMILES, and their fragments against RDKit's own matching."""

import msgspec
import pandas as pd
import pytest
from rdkit import Chem

import crossmine

AZT = "Cc1cn(C2CC(N=[N+]=[N-])C(CO)O2)c(=O)[nH]c1=O"
GRAPH = {"nodes": "atom", "node_label": "symbol", "edges": "bond", "edge_label": "symbol"}


def fragments(db, query):
    settings = {"name": "f", "table": "s.molecule", "graph": GRAPH, "query": query}
    mined = crossmine.mine(msgspec.convert(settings, crossmine.PatternTask), db.url)
    return {solution.pattern: solution.counts[0] for solution in mined.solutions}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("m.csv", f"Name,SMILES\nazt,{AZT}\nodd,C1CC\nfive,C(C)(C)(C)(C)C\n"),
        ("m.smi", f"smiles name\r\n{AZT} azt\r\nC1CC\r\nC(C)(C)(C)(C)C five\r\n"),
    ],
)
def test_molecules_are_loaded_and_rejected_rows_reported(db, tmp_path, file, text):
    (tmp_path / file).write_text(text, newline="")
    said = db.cli("load", "smiles", tmp_path / file, "--schema", "s").stdout
    assert f"{file}, line 3: not a SMILES" in said
    assert f"{file}, line 4: Explicit valence" in said
    assert db.rows(
        "SELECT name, (SELECT count(*) FROM s.atom), (SELECT count(*) FROM s.bond) FROM s.molecule"
    ) == [("azt", 19, 40)]
    assert db.rows("SELECT molecule_id FROM s.rejected ORDER BY 1") == [(2,), (3,)]
    assert "N=N=N-C-C-C-n:c:c:c=O" in fragments(db, "count(all) >= 1 and contains('N=N=N')")


def test_a_smiles_with_a_space_is_rejected_whole(db, tmp_path):
    (tmp_path / "m.csv").write_text("smiles\nCC O\nCCO |$;;R$|\nCCé\n")
    crossmine.load("smiles", tmp_path / "m.csv", db.url, schema="s")
    assert db.rows("SELECT smiles FROM s.rejected ORDER BY molecule_id") == [("CC O",), ("CCé",)]
    assert db.value("SELECT count(*) FROM s.atom") == 3


def test_counts_agree_with_rdkit_on_real_compounds(db, data, tmp_path):
    sample = pd.read_csv(data / "hiv" / "HIV.csv").sample(150, random_state=0)
    sample.to_csv(tmp_path / "sample.csv", index=False)
    crossmine.load("smiles", tmp_path / "sample.csv", db.url, schema="s")
    molecules = list(filter(None, map(Chem.MolFromSmiles, sample.smiles)))
    counts = fragments(db, "count(all) >= 6")
    assert len(counts) > 500
    for pattern, count in counts.items():
        smarts = Chem.MolFromSmarts(pattern)
        assert sum(molecule.HasSubstructMatch(smarts) for molecule in molecules) == count, pattern
