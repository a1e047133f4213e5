"""`decide` on files of many parts, whose own lines are copied to the output where that changes nothing."""

import csv
import io
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import minrisk as mr
from minrisk.batch.progress import streamed
from minrisk.core.base.errors import warn
from minrisk.core.kernels import gate
from minrisk.tables.signs import Signs
from minrisk.tables.writing import write_table

HEADER = ["tag", "x", "price", "note"]
SPELLINGS = ["1.50", "+2", "-0.25", "1e-1", "007", ".5", " 3", "", "0.1234567890123456789012"]


@pytest.fixture(autouse=True)
def model(run_cli, monkeypatch):
    """P(b | x) = expit(x − 1/2). Files are cut every 1,000 bytes."""
    monkeypatch.setattr("minrisk.tables.cells.PIECE_BYTES", 1000)
    monkeypatch.setenv("MINRISK_THREADS", "2")
    stated = mr.Model({"a": mr.Gaussian(0, sd=1), "b": mr.Gaussian(1, sd=1)}, features=["x"])
    mr.save(stated, "model.json")


def cases(start="00"):
    return [[f"{start}{n}", SPELLINGS[n % 9], f"-{n}.10", "" if n % 7 else "café"] for n in range(300)]


def as_text(rows, delimiter=",", lineterminator="\n", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=lineterminator, **style).writerows(rows)
    return text.getvalue()


def save(rows, name="in.csv", **style):
    Path(name).write_bytes(as_text([HEADER, *rows], **style).encode())


def check(text, rows, delimiter=","):
    header, *found = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert header == [*HEADER, "action", "risk", "p_a", "p_b"]
    assert [row[:4] for row in found] == rows
    x = np.array([float(row[1] if row[1] not in ("", "NA", "-999") else 0.5) for row in rows])
    np.testing.assert_allclose([float(row[7]) for row in found], expit(x - 0.5), rtol=1e-12)


def written(name="out.csv"):
    return Path(name).read_bytes().decode()


@pytest.mark.parametrize("start", ["00", "x^", "é"])  # The second is how zlib begins.
@pytest.mark.parametrize(
    "style",
    [{}, {"lineterminator": "\r\n"}, {"lineterminator": "\r\r\n"}, {"delimiter": "\t"}, {"quoting": 1}],
    ids=str,
)
def test_own_cells_keep_their_spelling(run_cli, start, style):
    save(rows := cases(start), **style)
    run_cli("decide", "model.json", "in.csv", "-o", "out.csv")
    check(written(), rows)
    assert "\r" not in written()
    run_cli("decide", "model.json", "in.csv", "-o", "out.tsv")
    check(written("out.tsv"), rows, "\t")


@pytest.mark.parametrize("cell", ["a,,", 'say "no"', "two\nlines", "long\n" * 500, "a\tb", "\x00"], ids=len)
def test_an_odd_cell_far_down_stays_one_cell(run_cli, cell):
    rows = cases()
    rows[150][3] = rows[151][3] = rows[250][3] = cell
    save(rows)
    check(run_cli("decide", "model.json", "in.csv").out, rows)


@pytest.mark.parametrize("raw", [False, True])
def test_a_formula_far_down_gets_its_apostrophe(run_cli, raw):
    rows = cases()
    rows[150][3] = "=1+1"
    save(rows)
    run_cli("decide", "model.json", "in.csv", "-o", "out.csv", *["--raw"] * raw)
    rows[150][3] = "=1+1" if raw else "'=1+1"
    check(written(), rows)
    assert '""' not in written()


@pytest.mark.parametrize("action", ["wait, see", 'the "best"', "two\nlines"])
def test_an_action_gets_the_quotes_that_it_needs(action):
    save(rows := cases())
    loss = mr.Loss({action: {"a": 0, "b": 1}, "go": {"a": 1, "b": 0}})
    mr.decide_file(mr.load("model.json"), "in.csv", "out.csv", loss)
    check(written(), rows)
    assert set(pl.read_csv("out.csv", infer_schema=False)["action"]) == {action, "go"}


@pytest.mark.parametrize("line", ["", ",,,", "# a remark", "# a remark,,,", ",".join(HEADER)])
def test_a_line_that_is_no_case_is_not_copied(run_cli, line):
    rows = cases()
    Path("in.csv").write_text(f"{as_text([HEADER, *rows[:150]])}{line}\n{as_text(rows[150:])}"[:-1], "utf-8")
    check(run_cli("decide", "model.json", "in.csv").out, rows)


@pytest.mark.parametrize(("line", "says"), [("1,2,3", "has 3"), ("1,2,3,4,5", "has 5"), ("1,two,3,", "two")])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_first_bad_line_is_named_and_nothing_is_written(run_cli, line, says, name):
    rows = cases()
    rows[150] = rows[200] = line.split(",")
    save(rows)
    error = run_cli("decide", "model.json", "in.csv", "-o", name, status=2).err
    assert "line 152" in error
    assert says in error
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "model.json"]


def test_a_later_file_in_another_order_keeps_its_spelling(run_cli):
    save(rows := cases())
    Path("more.csv").write_text(as_text(row[::-1] for row in [HEADER, *rows]), "utf-8")
    check(run_cli("decide", "model.json", "in.csv", "more.csv").out, rows + rows)


@pytest.mark.parametrize(("marker", "options"), [("NA", []), ("-999", ["--missing=-999"])])
def test_a_marker_is_kept_in_csv_and_null_in_parquet(run_cli, marker, options):
    rows = cases()
    rows[150][1] = marker
    save(rows)
    check(run_cli("decide", "model.json", "in.csv", *options).out, rows)
    run_cli("decide", "model.json", "in.csv", *options, "-o", "out.parquet")
    expected = [(tag, None if x in ("", marker) else float(x), price) for tag, x, price, _ in rows]
    assert pl.read_parquet("out.parquet", columns=HEADER[:3]).rows() == expected


def test_a_single_column_keeps_its_blank_rows_and_gains_none(run_cli):
    cells = [*(x for _, x, *_ in cases() * 3), "1"]
    Path("in.csv").write_text("\n".join(["x", *cells, ""]))
    lines = run_cli("decide", "model.json", "in.csv").out.splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == cells


def test_nulls_of_any_type_are_written_as_nothing(run_cli):
    rows = pl.DataFrame({"x": [1.0, 2.0], "cost": ["1.10", None], "note": ["", None]})
    rows.cast({"cost": pl.Decimal(4, 2)}).write_parquet("in.parquet")
    lines = run_cli("decide", "model.json", "in.parquet").out.splitlines()
    assert [line.split(",")[1:3] for line in lines[1:]] == [["1.10", '""'], ["", ""]]


def test_a_file_with_no_rows_gives_its_header(run_cli):
    save([])
    check(run_cli("decide", "model.json", "in.csv").out, [])
    run_cli("decide", "model.json", "in.csv", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").shape == (0, 8)


@pytest.mark.parametrize("parts", [[[], [1], [2]], [[1], [2], [None], [3.5], [4], [None]], [[1], [], [2]]])
def test_types_may_change_anywhere_on_the_way_to_parquet(parts):
    write_table((pl.DataFrame({"^x$": part}) for part in parts), "out.parquet")
    assert pl.read_parquet("out.parquet").to_series().to_list() == [x for part in parts for x in part]


def test_a_model_is_never_used_by_two_threads_at_once(monkeypatch):
    inside, seen, decide = [], [], mr.Rule.decide_part

    def watched(*arguments):
        inside.append(None)
        time.sleep(0.01)
        seen.append(len(inside))
        inside.pop()
        return decide(*arguments)

    monkeypatch.setattr(mr.Rule, "decide_part", watched)
    save(cases())
    mr.decide_file(mr.load("model.json"), "in.csv", "out.csv", capacity={"a": 10})
    assert len(seen) > 4
    assert set(seen) == {1}


def test_warnings_and_errors_come_in_the_order_of_the_parts():
    def work(at):
        time.sleep(0.05 * (at % 2 == 0))
        warn(str(at))
        return 1 / (at < 2)

    with warnings.catch_warnings(record=True, action="always") as said, pytest.raises(ZeroDivisionError):
        list(streamed(work, range(6), "Working"))
    assert [str(warning.message) for warning in said] == ["0", "1", "2"]


@pytest.mark.parametrize(("parts", "asks"), [(20, False), (40, True)])
def test_a_pass_asks_for_kernels_at_its_start_or_never(monkeypatch, parts, asks):
    monkeypatch.setenv("MINRISK_COMPILE", "background")
    monkeypatch.delitem(gate.sys.modules, "numba", raising=False)
    monkeypatch.setitem(gate.spent, "deciding", 0.0)
    monkeypatch.setattr(gate, "is_ready", lambda _: True)
    monkeypatch.setattr(gate, "_numba_compiles", lambda: True)
    found = list(streamed(lambda _: gate.should_compile("deciding", 0.1), range(parts), "Working"))
    assert found[0] == any(found) == asks


@pytest.mark.parametrize("length", [0, 1, 63, 64, 65, 200, 2**18 + 70])
def test_signs_are_those_found_a_byte_at_a_time(length):
    rng = np.random.default_rng(length)
    for _ in range(50 if length < 1000 else 1):
        block = bytes(rng.choice(list(b'",\na'), length, p=[0.1, 0.6, 0.29, 0.01]).tolist()) + b"\n"
        inside, regular, commas = False, True, []
        for at, byte in enumerate(block):
            if byte == ord('"'):
                inside = not inside
                regular &= block[at - 1 if inside else at + 1] != ord("a")
            elif byte == ord(",") and not inside:
                commas.append(at)
        signs = Signs(block)
        assert (signs.places(",").tolist(), signs.count(",")) == (commas, len(commas))
        assert (signs.lines, signs.ends_inside) == (block.count(b"\n"), inside)
        assert signs.are_regular(",") == regular
