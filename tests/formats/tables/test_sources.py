"""Encodings, formats, folders, and reading in pieces."""

import csv
import gzip
import io
import pickle
import random
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

import minrisk as mr
from minrisk.core.base.text import decode
from minrisk.tables.cells import EVERY_CELL
from minrisk.tables.column_types import Conventions, infer
from minrisk.tables.layout import Hints
from minrisk.tables.sources import open_tables
from tests.formats.tables.resavings import text, workbook

ACCENTS = "name,x\nGröße,1\nÇerçevelik,2\n"
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (ACCENTS.encode("utf-8-sig"), None),
        (ACCENTS.encode("utf-16"), None),
        (ACCENTS.encode("utf-16-le"), "utf_16_le"),
        (ACCENTS.encode("cp1252"), "cp1252, which gives 'Größe'"),
        (ACCENTS.replace("\n", "\r").encode("mac_roman"), "mac_roman"),
    ],
)
@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_encodings_are_recognised_and_guesses_announced(read, content, says):
    assert read(content, says=says)["name"] == ["Größe", "Çerçevelik"]
    assert decode(content, "names.csv") == ACCENTS


@pytest.mark.parametrize(("word", "encoding"), [("лосось", "cp1251"), ("鮭の切り身", "shift_jis")])
def test_other_encodings_must_be_named(read, word, encoding):
    content = f"name,x\n{word},1\n".encode(encoding)
    with pytest.raises(mr.InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding)["name"] == [word]


def test_an_accent_far_down_decides_the_encoding(read, monkeypatch):
    monkeypatch.setattr("minrisk.tables.dialect._BLOCK", 64)
    body = "name,x\n" + "a,1\n" * 2000
    assert read(body.encode() + b"\xe9t\xe9,2\n", says="cp1252")["name"][-1] == "été"
    with pytest.raises(mr.InputError, match="neither UTF-8 nor"):
        read(("é" + body).encode() + b"\xe9t\xe9,2\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"a,b\n1,2\n", {"encoding": "rot13"}, "no encoding 'rot13'"),
        (b"a,b\n\xff,2\n", {"encoding": "utf-8"}, "not utf-8"),
        (b"a,b\n1,2\n", {"decimal": "comma"}, "no decimal mark"),
        (gzip.compress(b"a,b\n" * 100, mtime=0)[:-9], {}, "damaged gzip"),
        (b"PAR1\x15\x00 cut short", {}, "damaged Parquet"),
        (b"PK\x03\x04 cut short", {}, "not a workbook that can be read"),
        (bytes(range(32)) * 9, {}, "not a table"),
        (b'{"a": 1}\n\n{"a": 2\n', {}, "line 3 is not JSON"),
        (b'{"a": 1, "": 2}\n', {}, "an empty key"),
        (b'{"a": 1}\n[1]\n', {}, "line 2 is not a JSON object"),
        (b'{"a": ' + b"[" * 100_000, {}, "line 1 is not JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_says_why(read, content, options, message):
    with pytest.raises(mr.InputError, match=message):
        read(content, **options)


def test_a_sheet_is_chosen_by_name_or_position(read):
    book = workbook(About=[["Notes"]], Old=[["x", "y"], [1, 2], [3, 4]], New=[["x", "y"], [5, 6], [7, 8]])
    with pytest.raises(mr.InputError, match=r"'Old', 'New'. Choose one with --sheet"):
        read(book)
    assert read(book, sheet="new") == read(book, sheet=3) == {"x": [5, 7], "y": [6, 8]}
    with pytest.raises(mr.InputError, match="no sheet 'Newer'"):
        read(book, sheet="Newer")


def test_a_sheets_true_numbers_are_never_read_with_thousands_marks(read):
    assert read(workbook(A=[["x", "y"], [1.234, "0,5"], ["NA", "1,5"]]), says="decimal mark") == {
        "x": [1.234, None],
        "y": [0.5, 1.5],
    }
    with pytest.raises(mr.InputError, match=r"sheet 'A'\), row 3: .* '1,5'"):
        read(workbook(A=[["x", "y"], [1.234, "a"], ["1,5", "b"]]))


def test_a_sheets_error_cells_are_announced(read):
    assert read(workbook(A=[["x", "y"], [1, "#DIV/0!"], [2, 3]]), says="errors")["y"] == [None, 3]


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(read):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(stream := io.BytesIO())
    with pytest.raises(mr.TooLargeError, match="far-off"):
        read(stream.getvalue())


def test_parquet_keeps_its_own_types(tmp_path, small_pieces):
    table = pl.DataFrame(
        {"code": ["1", "NA", None] * 99, "x": [1.5, None, 2] * 99, "list": [[1], [], None] * 99}
    )
    table.write_parquet(tmp_path / "a [1].parquet")
    assert mr.read_table(tmp_path / "a [1].parquet").equals(table)


def test_json_records_may_differ_in_keys_and_types(read, small_pieces):
    lines = (
        '{"size": 1, "kind": "a"}\n' * 200 + '{"Size": 1.234, "late": [1]}\n{"size": NaN}\n{"size": "2"}\n'
    )
    table = read(lines)
    assert {name: cells[-4:] for name, cells in table.items()} == {
        "size": [1, 1.234, None, 2],
        "kind": ["a", None, None, None],
        "late": [None, "[1]", None, None],
    }


def test_a_folder_or_a_glob_is_one_table_with_columns_matched_by_name(saved):
    saved("x,kind\n1.5,a\n", "parts/part-2.csv")
    saved("KIND;X\nb;2,5\n", "parts/part-10.csv")
    saved("not a table", "parts/_SUCCESS")
    folder = saved("x,kind\n9,z\n", "parts/.hidden.csv").parent
    for source in (folder, f"{folder}/part-*.csv", sorted(folder.glob("part*"), reverse=True)):
        with pytest.warns(mr.MinriskWarning, match="part-10.csv: ',' was read as the decimal mark"):
            assert mr.read_table(source).rows() == [(1.5, "a"), (2.5, "b")]
    saved("x,sort\n1,a\n", "parts/part-11.csv")
    with pytest.raises(mr.InputError, match="different columns: only one has 'kind'"):
        mr.read_table(folder)


def test_a_missing_file_gets_a_hint(saved):
    with pytest.raises(mr.InputError, match=r"Did you mean 'table.csv'"):
        mr.read_table(saved("a\n").with_name("tabel.csv"))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_pieces_read_alone_give_the_cells_and_lines_that_pythons_csv_gives(saved, small_pieces, end):
    rng = random.Random(1)
    notes = ["plain"] * 9 + ['say "hi"', "a,b", "two\nlines", "é\n\n,"]
    rows = [["n", "note"], *([str(n), rng.choice(notes) if n < 2000 else "plain"] for n in range(4000))]
    content = text(rows, end=end)
    reader = csv.reader(io.StringIO(content, newline=""))
    last_lines = [reader.line_num for _ in reader]
    with open_tables(saved(content), Hints()) as tables:
        parts = infer(tables, ["n"], Conventions())
        read = [pickle.loads(pickle.dumps(part)).read(EVERY_CELL)[0] for part in reversed(parts)][::-1]
    assert len(parts) > 20
    assert [list(row) for cells in read for row in cells.frame.rows()] == rows[1:]
    assert [line for cells in read for line in cells.lines] == [line + 1 for line in last_lines[:-1]]


def test_a_type_and_a_mark_come_from_the_last_piece_too(read, small_pieces):
    table = read("x;y;z\n" + "1.234;7;\n" * 900 + "0,5;7.5;late\n", says="thousands")
    assert (table["x"][0], table["y"][-1], table["z"][-1]) == (1234, 7.5, "late")


@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_tidy_public_files_read_as_polars_reads_them(shared):
    for name in ("german_credit", "penguins", "house_votes_84", "heart_cleveland", "islr_default"):
        path = shared / "data" / f"{name}.csv"
        assert mr.read_table(path).equals(pl.read_csv(path, infer_schema_length=None))
    pumpkins = [
        mr.read_table(shared / "data/messy" / f"pumpkin_{form}.csv") for form in ("macroman", "semicolon")
    ]
    assert (pumpkins[0] == pumpkins[1]).select(pl.all_horizontal(pl.all().all())).item()  # But for blanks.


def test_a_cell_merged_down_a_column_holds_for_each_row(read):
    book = openpyxl.Workbook()
    for row in [["ground", "length"], ["north", 1], [None, 2], [None, 3], ["south", 4], [None, 5]]:
        book.active.append(row)
    book.active.merge_cells("A2:A4")
    book.save(content := io.BytesIO())
    assert read(content.getvalue())["ground"] == ["north", "north", "north", "south", None]


def test_only_a_table_is_sent_to_the_encoding_option():
    with pytest.raises(mr.InputError, match=r"[.] Save it as UTF-8[.]$"):
        decode("привет".encode("cp1251"), "model.toml")


def test_a_web_page_named_as_a_workbook_says_what_it_is(saved):
    with pytest.raises(mr.InputError, match="is HTML or XML"):
        mr.read_table(saved('<table border="1">\n<tr><td>1</td></tr>\n</table>', "export.xls"))


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "utf-16", "utf-32", *WIDE])
@pytest.mark.parametrize("word", ["été", "São", "€5", "µg", "Ö", "12°C", "it’s", "Hämäläinen"])
@pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
def test_short_files_with_few_letters_keep_their_text(word, encoding):
    for content in (f"name,x\n{word},1\n", f"{word}\n1\n22\n", "a\n" + f"{word}\n" * 30):
        ended = content.replace("\n", "\r") if encoding == "mac_roman" else content
        assert decode(ended.encode(encoding), "words.csv") == content


@pytest.mark.parametrize("encoding", WIDE)
@pytest.mark.parametrize("name", ["name", "names", "named!"])
def test_a_sample_may_end_inside_a_character(read, encoding, name):
    content = f"{name},x\n" + "a🐟,1\n" * 900
    assert read(content.encode(encoding), says=encoding.replace("-", "_"))[name] == ["a🐟"] * 900


def test_utf8_needs_no_detector(saved):
    code = "import sys, minrisk; minrisk.read_table(sys.argv[1]); exit('charset_normalizer' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, saved(ACCENTS)], check=True)
