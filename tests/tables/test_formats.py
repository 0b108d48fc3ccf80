import gzip
import hashlib
import io
import json
import sys
import zipfile

import openpyxl
import pytest

from riskcert.errors import InputError
from riskcert.readers.api import read
from riskcert.tables import limits, text

CLEAN = "id,modèle,b\nx,1,0.5\ny,0,0.25\nz,1,0\n"
EXPECTED = (3, {"modèle": 1 / 3, "b": 0.75})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [
    {"id": "x", "modèle": True, "b": 0.5},
    {"b": 0.25, "id": "y", "modèle": False},
    {"id": "z", "modèle": 1, "b": 0},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "declared separator": "sep=;\r\n" + EUROPEAN,
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("è", "e\u0300"),
    "title": "Results, third try\n\n" + CLEAN,
    "padded title": "Results;;\n;;\n" + EUROPEAN,
    "details": "Exported:,2024-01-01\nBy,me\n\n" + CLEAN,
    "comment": "# one, two, three, four\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n  \n\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "quotes and spaces": "".join(", ".join(f'"{c}"' for c in line.split(",")) + " \n" for line in CLEAN.split()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no last line break": CLEAN.strip(),
    "mean": CLEAN + "\nMean,0.67,0.25\n",
    "total": CLEAN + "TOTAL:,2,0.75\nStd,0.5,0.2\n",
    "markdown": "```\n| id | modèle | b |\n|---|---|---|\n| x | 1 | 0.5 |\n| y | 0 | 0.25 |\n| z | 1 | 0 |\n```\n",
    "text with line breaks": 'id,text,modèle,b\nx,"a,\n""b""",1,0.5\ny,5" disk,0,0.25\nz,c,1,0\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": LINES,
    "json lines in utf-16": LINES.replace("\n", "\r\n").encode("utf-16"),
    "json records": json.dumps(RECORDS),
    "indented json records": json.dumps(RECORDS, indent=2),
    "wrapped json records": json.dumps({"name": "run", "data": RECORDS}),
    "json columns": json.dumps({key: [record[key] for record in RECORDS] for key in RECORDS[0]}),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_in_any_way(losses, way):
    assert losses(SAVED[way]) == EXPECTED


def test_an_unlabelled_row_of_means_is_not_an_example(losses):
    assert losses("a,b\n1,0\n0,0\n1,1\n0.67,0.33\n") == (3, {"a": 1 / 3, "b": 2 / 3})
    assert losses("id,a\nx,1\ny,0\nz,1\nKeskiarvo,0.67\n") == (3, {"a": 1 / 3})
    assert losses("a\n0\n0\n0\n0.004\n", False) == (4, {"a": 0.001})


def test_one_column_with_decimal_commas(losses, refusal):
    assert "--decimal ," in refusal("a\n0,5\n0,25\n")
    assert losses("a\n0,5\n0,25\n", decimal=",") == (2, {"a": 0.625})


def test_dashes_in_one_cell_are_no_markdown_rule(refusal):
    assert "line 4 ('y'), column 'a' is '---" in refusal("id | a | b\n:-- | ---: | :-:\nx | 1 | 1\ny | --- | 0\n")


def test_nested_json(losses):
    content = '{"id": 1, "scores": {"a": 1}, "extra": null}\n{"id": 2, "scores": {"a": 0}, "extra": {"by": "me"}}'
    assert losses(content) == (2, {"scores.a": 0.5})


def test_another_encoding_is_said_or_stated(write, losses):
    path = write("id,модель\nx,1\ny,0\n".encode("cp1251"))
    assert "--encoding" in read(path, higher_is_better=True).notes[-1]
    assert losses(path, encoding="cp1251") == (2, {"модель": 0.5})


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        ("", "is empty"),
        ("id,a\n", "no rows"),
        ('id,a\n"x,1\ny,0\n"z,1\n', "line 2 has a quote"),
        ('id,a\nx,1\n"y,0\nz,1\n', "line 3 has a quote"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (LINES[:-5], "line 3 is not valid JSON"),
        (json.dumps(RECORDS)[:-1], "cut short"),
        ('{"id": 1, "a": 1, "a": 0}\n', "key 'a' twice"),
        ('{"a": {"x": 1, "y": 0}, "b": {"x": 1, "y": 1}}', "records"),
        ("[[1, 0], [0, 1]]", "--header-row 0"),
        ('[{"a": 1}, 0]', "not an object"),
        (b"\xd0\xcf\x11\xe0" + bytes(50), "xls"),
        (b"PAR1\x15" + bytes(50), "Parquet"),
        (bytes(range(256)) * 4, "is not text"),
        (b"PK\3\4" + bytes(50), "archive"),
    ],
)
def test_damage_is_explained(refusal, content, rule):
    assert rule in refusal(content, missing="worst")


def test_bad_paths_are_explained(refusal, tmp_path):
    assert "No such file" in refusal(tmp_path / "none.csv")
    assert "holds no results" in refusal(tmp_path)


def test_standard_input_is_hashed_and_can_be_read_again(monkeypatch):
    content = gzip.compress(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    results = read("-", higher_is_better=True)
    assert results.evidence["files"][0]["sha256"] == hashlib.sha256(content).hexdigest()
    assert len(next(results.blocks(labelled=True)).ids) == 3


def test_the_evidence_says_how_the_file_was_read(write):
    results = read(write(EUROPEAN), higher_is_better=True, id_column="id")
    how = {"format": "csv", "encoding": "utf-8", "delimiter": ";", "decimal": ",", "header_row": 1, "summary_rows": 0}
    how["reader_version"] = 2
    how["columns"] = {"layout": "wide", "id_column": ["id"]}
    digest = hashlib.sha256(EUROPEAN.encode()).hexdigest()
    assert results.evidence == {
        "files": [{"name": "results.csv", "sha256": digest, **how}],
        "reading": {"id_column": ["id"]},
    }


def test_a_file_that_changes_is_not_read_again(write):
    results = read(write(CLEAN), higher_is_better=True)
    write(CLEAN + "w,1,1\n")
    with pytest.raises(InputError, match="changed"):
        list(results.blocks(labelled=True))


@pytest.fixture
def workbook(tmp_path):
    def workbook(*sheets, style=None):
        book = openpyxl.Workbook()
        for number, rows in enumerate(sheets):
            sheet = book.create_sheet(f"S{number}")
            for row in rows:
                sheet.append(row)
            if style:
                sheet["B2"].number_format = style
        book.save(tmp_path / "results.xlsx")
        return tmp_path / "results.xlsx"

    return workbook


SHEET = [["id", "modèle", "b"], ["007", True, 0.5], [7, False, "25%"], ["z", 1, 0]]


def test_workbooks(workbook, losses, refusal):
    dressed = [["Results"], [], *([None, *row] for row in SHEET), [], [None, "Mean", 0.67, 0.25]]
    assert losses(workbook(SHEET)) == EXPECTED
    assert losses(workbook([["Notes"], ["See over"]], dressed)) == EXPECTED
    assert losses(workbook([["a"], [1], [], [1]]), missing="worst") == (3, {"a": 1 / 3})
    assert "--sheet" in refusal(workbook(SHEET, SHEET))
    assert losses(workbook(SHEET[:3], SHEET), sheet="S1") == EXPECTED
    assert "row 7 ('w'), column 'b'" in refusal(workbook([[], [], *SHEET, ["w", 1, "#DIV/0!"]]))


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A"])
def test_rows_of_errors_in_a_workbook_are_gaps(workbook, losses, refusal, error):
    path = workbook([["a"], *[[1]] * 18, *[[error]] * 6])
    assert f"row 20, column 'a' is '{error}'" in refusal(path)
    assert losses(path, missing="worst") == (24, {"a": 0.25})


def test_a_late_byte_in_another_encoding(tiny_pieces, losses):
    assert losses(b"id,a\n" + b"".join(b"q%d,1\n" % i for i in range(399)) + b"caf\xe9,0") == (400, {"a": 1 / 400})


def test_a_workbook_keeps_every_digit(workbook, losses):
    assert losses(workbook([["id", "a"], [1, 1 / 3], [2, 4e-11]]), False) == (2, {"a": (1 / 3 + 4e-11) / 2})


def test_percentages_in_a_workbook_are_fractions(workbook, losses, refusal):
    path = workbook([["id", "a"], [1, 0.85], [2, 0.05]], style="0%")
    assert losses(path, False) == (2, {"a": 0.45})
    assert "stores 85% as 0.85" in refusal(path, higher_is_better=False, value_range=(0, 100))


def test_limits(workbook, write, refusal, monkeypatch):
    assert "nested more than 200" in refusal('{"a":' * 300 + "1" + "}" * 300)
    assert "nested more than 200" in refusal("[" * 100_000)
    assert "200,000" in refusal(",".join(f"c{j}" for j in range(200_001)) + "\n")
    book = openpyxl.load_workbook(path := workbook(SHEET))
    book["S0"]["BH1000000"] = 1
    book.save(path)
    assert "stray cells" in refusal(path)

    monkeypatch.setattr(text, "BLOCK", 2**16)
    monkeypatch.setattr(limits, "LINE_BYTES", 2**16)
    assert "a line of more than" in refusal("id,a\n" + "x" * 2**20)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2**19)
    monkeypatch.setattr(limits, "EXPANSION", 50)
    assert "unpacks to more than" in refusal(gzip.compress(b"a,b\n" + b"0,0\n" * 2**18))
    with zipfile.ZipFile(path := workbook(SHEET), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**20))
    assert "unpacks to" in refusal(path)
