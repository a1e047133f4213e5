"""Ways in which people and their programs save the same table. Each takes rows of text and gives bytes."""

import csv
import gzip
import io
import json
import re
import unicodedata

import openpyxl
import polars as pl


def text(rows, separator=",", end="\n", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return stream.getvalue()


def is_measure(cell):
    return re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", cell) is not None


def numbers(rows, respell):
    return [rows[0], *([respell(cell) if is_measure(cell) else cell for cell in row] for row in rows[1:])]


def blanks(rows, marker):
    return [[cell or marker for cell in row] for row in rows]


def padded(rows, *titles):
    return [[*title, *[""] * (len(rows[0]) - len(title))] for title in titles]


def typed(rows):
    return [[float(cell) if is_measure(cell) else cell or None for cell in row] for row in rows]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in typed(rows[1:])]


def parquet(rows):
    pl.DataFrame(records(rows), infer_schema_length=None).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


def with_commas(rows):
    return numbers(rows, lambda cell: cell.replace(".", ","))


def total(rows):
    return [
        "Total",
        *("12" if any(map(is_measure, column)) else "" for column in list(zip(*rows, strict=True))[1:]),
    ]


FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")

RESAVINGS = {
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "bars": lambda rows: text(rows, "|"),
    "spaces": lambda rows: text(blanks(rows, "NA"), " ").replace('" ', '"   '),
    "separator line": lambda rows: "sep=;\n" + text(rows, ";"),
    "space after separator": lambda rows: text(rows).replace(",", ", "),
    "space before quote": lambda rows: text(rows, quoting=csv.QUOTE_ALL).replace(",", " , "),
    "trailing separator": lambda rows: text([[*row, ""] for row in rows]),
    "trailing separator below the header": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "CRLF": lambda rows: text(rows, end="\r\n"),
    "CR": lambda rows: text(rows, end="\r"),
    "mixed line ends": lambda rows: text(rows[:2], end="\r\n") + text(rows[2:3], end="\r") + text(rows[3:]),
    "no last line end": lambda rows: text(rows).rstrip(),
    "DOS end mark": lambda rows: text(rows, end="\r\n") + "\x1a",
    "UTF-8 with BOM": lambda rows: text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: text(rows, "\t", "\r\n").encode("utf-16"),
    "UTF-16 big-endian, no BOM": lambda rows: text(rows).encode("utf-16-be"),
    "UTF-32": lambda rows: text(rows).encode("utf-32"),
    "cp1252": lambda rows: ("# Größe in €\n" + text(rows)).encode("cp1252"),
    "decomposed accents": lambda rows: unicodedata.normalize("NFD", "# Pêche\n" + text(rows)),
    "decimal comma": lambda rows: text(with_commas(rows), ";"),
    "decimal comma in quotes": lambda rows: text(with_commas(rows)),
    "exponents": lambda rows: text(numbers(rows, lambda cell: f"{float(cell):.8E}")),
    "whole numbers with a point": lambda rows: text(numbers(rows, lambda cell: str(float(cell)))),
    "full-width digits": lambda rows: text(numbers(rows, lambda cell: cell.translate(FULL_WIDTH))),
    "question marks": lambda rows: text(blanks(rows, "?")),
    "NA": lambda rows: text(blanks(rows, "NA")),
    "title": lambda rows: "Fish, week 12\n\n" + text(rows),
    "padded title": lambda rows: text([*padded(rows, ["Fish"], []), *rows]),
    "export details": lambda rows: text([["Exported", "2024-05-01"], ["Rows", "12"], [], *rows]),
    "comments": lambda rows: "# one, two, three, four\n" + text(rows[:2]) + "# checked\n" + text(rows[2:]),
    "code fence": lambda rows: f"```csv\n{text(rows)}```\n",
    "group names above": lambda rows: text([*padded(rows, ["Details", "Values"]), *rows]),
    "units below": lambda rows: text([rows[0], *padded(rows, ["", "(cm)", "-"]), *rows[1:]]),
    "blank rows": lambda rows: text(
        [*rows[:2], [], ["  "], *padded(rows, []), *rows[2:], [], *padded(rows, [])]
    ),
    "header twice": lambda rows: text([*rows[:2], rows[0], *rows[2:]]),
    "total row": lambda rows: text([*rows, total(rows)]),
    "source note": lambda rows: text([*rows, [], ["Source: the packing line's own log"]]),
    "header in capitals": lambda rows: text([[name.upper() for name in rows[0]], *rows[1:]]),
    "padded cells": lambda rows: text([[f" {cell}\xa0" for cell in row] for row in rows]),
    "columns reversed": lambda rows: text([row[::-1] for row in rows]),
    "remarks": lambda rows: text([[*row, "seen" if at else "Remarks"] for at, row in enumerate(rows)]),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "xlsx": lambda rows: workbook(Data=typed(rows)),
    "xlsx of text": lambda rows: workbook(Data=rows),
    "xlsx offset under a title": lambda rows: workbook(
        Data=[["Fish"], [], *([None, *row] for row in typed(rows))]
    ),
    "xlsx on a later sheet": lambda rows: workbook(About=[["Simulated fish"]], Data=typed(rows)),
    "Parquet": parquet,
    "JSON Lines": lambda rows: "".join(json.dumps(record) + "\n" for record in records(rows)),
    "JSON array": lambda rows: json.dumps(records(rows), indent=2),
}


def resaved(rows, kind):
    content = RESAVINGS[kind](rows)
    return content if isinstance(content, bytes) else content.encode()
