"""Each scalar of a plan as a SQLGlot expression that gives the same float64 in every engine.

Literals have exponents, so that none is an integer or a decimal. Functions are kept to their domains, since
PostgreSQL raises an error where others give NULL or infinity, and even on underflow.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sqlglot import Dialect, exp

from minrisk.core.base.labels import Matcher
from minrisk.core.plans.values import Category, Number
from minrisk.export import underflow
from minrisk.export.scalars import Entry, Scalar, Split, leaves_in, may_underflow

Sql: TypeAlias = Any
SOURCE = "t"

_string = exp.Literal.string
_TESTS = {"less": exp.LT, "less_equal": exp.LTE, "equal": exp.EQ}
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE]([-+][0-9]{1,3}|[0-9]{1,2}))? *$"
_TINY_WEIGHT = 1e-13
_YES_AND_NO = ("0", "false", "1", "true")
_WORDS = {"no": 0, "n": 0, "yes": 1, "y": 1}
_BOOLEANS = (("true", "1", ("yes", "y", "t")), ("false", "0", ("no", "n", "f")))
"""Each as text, as SQLite stores it, and as the words in a file that a loader turns into it."""


def name(text: str) -> Sql:
    return exp.Identifier(this=text, quoted=True)


def _numeral(text: str) -> Sql:
    return exp.Literal(this=text, is_string=False)


def literal(x: float) -> Sql:
    return exp.Null() if math.isnan(x) else _numeral(_spelled(x))


def _spelled(x: float) -> str:
    text = repr(float(x)).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql = None, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default or exp.Null()


def double(x: Sql, cast: Any = exp.Cast) -> Sql:
    return cast(this=x, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def _binary(kind: Any, left: Sql, right: Sql) -> Sql:
    return kind(this=left, expression=right)


def _is_null(x: Sql) -> Sql:
    return _binary(exp.Is, x, exp.Null())


def _given(column: str) -> Sql:
    return exp.column(column, SOURCE, quoted=True)


def _as_text(column: str) -> Sql:
    return exp.Cast(this=_given(column), to=exp.DataType(this=exp.DataType.Type.TEXT))


def _replaced(text: Sql, old: str, new: str) -> Sql:
    return exp.Replace(this=text, expression=_string(old), replacement=_string(new))


def _trimmed(text: Sql, last: str) -> Sql:
    return exp.Trim(this=text, expression=_string(last), position="TRAILING")


def _folded_text(column: str) -> Sql:
    return _trimmed(_replaced(exp.Lower(this=_as_text(column)), " ", ""), ".")


def _number_in_postgres(column: str) -> Sql:
    """By way of its text, as PostgreSQL cannot try a cast, and has none from a boolean. A word gives NULL."""
    kind = exp.cast(exp.Anonymous(this="PG_TYPEOF", expressions=[_given(column)]), "TEXT")
    narrow = exp.cast(case([(_binary(exp.EQ, kind, _string("real")), _as_text(column))]), "REAL")
    number = exp.Coalesce(this=narrow, expressions=[double(_as_text(column))])
    truth = case([(_string("true"), literal(1)), (_string("false"), literal(0))], subject=_as_text(column))
    return case([(_binary(exp.RegexpLike, _as_text(column), _string(_NUMERAL)), number)], truth)


def _grouped(x: Sql) -> Sql:
    return exp.Paren(this=x) if isinstance(x, exp.Binary | exp.Var) else x


class Writer:
    """`columns` names the scalars that earlier stages have computed.

    Sums and trees are nearly all of a long query, and are the same in every dialect, so they are written as
    text: a node for each term would take ten times as long.
    """

    def __init__(self, dialect: str, columns: Mapping[Scalar, str]) -> None:
        self.dialect, self.columns = dialect, columns
        self._guarded = dialect == "postgres"  # Against underflow.
        self._generator = Dialect.get_or_raise(dialect).generator()

    def term(self, term: Entry) -> Sql:
        if isinstance(term, Scalar):
            return exp.column(self.columns[term]) if term in self.columns else self.computed(term)
        if math.isinf(term):
            return _numeral("9e999") if self.dialect == "sqlite" else double(_string("inf"))
        return literal(term)

    def _text(self, x: Entry | Sql) -> str:
        if isinstance(x, Scalar) and x in self.columns:
            return self.columns[x]
        return str(self._generator.generate(self.term(x) if isinstance(x, Entry) else x, copy=False))

    def computed(self, scalar: Scalar) -> Sql:
        """It is of type double."""
        found = self._untyped(scalar)
        numeric = self.dialect in ("postgres", "snowflake") and (
            isinstance(found, exp.Case) or scalar.step == "tree"
        )
        return double(found) if numeric or isinstance(found, exp.Null) else found

    def _untyped(self, scalar: Scalar) -> Sql:
        def x(at: int = 0) -> Sql:
            return self.term(scalar.arguments[at])

        def test(kind: Any, bound: float, at: int = 0) -> Sql:
            return _binary(kind, x(at), literal(bound))

        match scalar.step:
            case "number":
                return self._written_number(scalar.data)
            case "category":
                return self._category(scalar.data)
            case "sum":
                return self._sum(scalar)
            case "multiply":
                first = underflow.factor(x(), x(1)) if self._guarded and may_underflow(scalar) else x()
                return _binary(exp.Mul, _grouped(first), _grouped(x(1)))
            case "divide":
                divisor = scalar.arguments[1]
                below = x(1) if isinstance(divisor, float) and divisor else test(exp.Nullif, 0, 1)
                typed = self.dialect in ("postgres", "sqlite")
                above = underflow.numerator(x(), x(1)) if self._guarded else x()
                return exp.Div(this=_grouped(above), expression=below, typed=typed)
            case "square":
                return _binary(exp.Pow, underflow.flushed(x(), 1e-130) if self._guarded else x(), literal(2))
            case "power":
                whole = _binary(exp.And, _binary(exp.EQ, x(1), exp.Floor(this=x(1))), test(exp.LT, 0))
                zero = _binary(exp.And, test(exp.EQ, 0), test(exp.GTE, 0, 1))
                defined = _binary(exp.Or, _binary(exp.Or, test(exp.GT, 0), whole), zero)
                raised = underflow.power(x(), x(1)) if self._guarded else _binary(exp.Pow, x(), x(1))
                return case([(defined, raised)])
            case "absolute":
                return exp.Abs(this=x())
            case "exp":
                return case([(test(exp.LT, -600), literal(0)), (test(exp.LT, 709), exp.Exp(this=x()))])
            case "log":
                return case([(test(exp.GT, 0), exp.Ln(this=x()))])
            case "sqrt":
                return case([(test(exp.GTE, 0), exp.Sqrt(this=x()))])
            case "minimum" | "maximum":
                low = int(scalar.step == "maximum")
                return case([(_binary(exp.LT, x(), x(1)), x(low)), (_binary(exp.GTE, x(), x(1)), x(1 - low))])
            case "greatest":
                rest = list(map(self.term, scalar.arguments[1:]))
                return exp.Greatest(this=x(), expressions=rest, ignore_nulls=True)
            case "fill":
                return exp.Coalesce(this=x(), expressions=[x(1)])
            case "where":
                return self._choice(self._condition(scalar.arguments[0]), x(1), x(2))
            case "lookup":
                _, values, blank = scalar.data
                usual = Counter(values).most_common(1)[0][0]
                pairs = [(-1, blank), *enumerate(values)]
                branches = ((literal(at), literal(value)) for at, value in pairs if value != usual)
                return case(branches, literal(usual), exp.Coalesce(this=x(), expressions=[literal(-1)]))
            case "spline":
                return self._spline(scalar)
            case "tree":
                return _numeral(self._tree(scalar.data, list(map(self._text, scalar.arguments))))
        return self._choice(self._test(scalar), literal(1), literal(0))

    def _sum(self, scalar: Scalar) -> Sql:
        pieces: list[str] = []
        for term, weight in zip(scalar.arguments, scalar.data, strict=True):
            if isinstance(term, float):
                term, weight = abs(term), math.copysign(1, term)
            size, part = abs(weight) if pieces else weight, term
            as_given = isinstance(term, Scalar) and term.step in ("number", "where", "fill")
            if self._guarded and abs(size) < (1 if as_given else _TINY_WEIGHT):
                part = underflow.flushed(self.term(term), underflow.FLOOR / abs(size))
            elif term not in self.columns:
                part = _grouped(self.term(term))
            sign = "" if not pieces else " + " if weight > 0 else " - "
            pieces += [sign, "" if size == 1 else f"{_spelled(size)} * ", self._text(part)]
        return exp.Var(this="".join(pieces))

    def _test(self, scalar: Scalar) -> Sql:
        x = [_grouped(self.term(each)) for each in scalar.arguments]
        return _is_null(*x) if scalar.step == "is_blank" else _binary(_TESTS[scalar.step], *x)

    def _condition(self, term: Entry) -> Sql:
        if isinstance(term, Scalar) and term not in self.columns and term.step in (*_TESTS, "is_blank"):
            return self._test(term)
        return _binary(exp.NEQ, self.term(term), literal(0))

    @staticmethod
    def _choice(condition: Sql, then: Sql, otherwise: Sql) -> Sql:
        if isinstance(otherwise, exp.Null) or isinstance(condition, exp.Is):
            return case([(condition, then)], otherwise)
        return case([(exp.true(), then), (exp.false(), otherwise)], subject=exp.Paren(this=condition))

    def _spline(self, scalar: Scalar) -> Sql:
        (knots, values, blank), (x,) = scalar.data, scalar.arguments
        branches = [
            (_is_null(self.term(x)), literal(blank)),
            (_binary(exp.LTE, self.term(x), literal(knots[0])), literal(values[0])),
        ]
        for (start, low), (stop, high) in itertools.pairwise(zip(knots, values, strict=True)):
            level = literal(low)
            if high != low and stop > start:
                along = exp.Paren(this=_binary(exp.Sub, self.term(x), literal(start)))
                if self._guarded and start == 0:
                    along = underflow.flushed(self.term(x), underflow.FLOOR)
                slope = literal((high - low) / (stop - start))
                level = _binary(exp.Add, level, _binary(exp.Mul, slope, along))
            branches.append((_binary(exp.LT, self.term(x), literal(stop)), level))
        return case(branches, literal(values[-1]))

    def _tree(self, node: Split | float, arguments: Sequence[str]) -> str:
        """The larger side of each split carries on in the same CASE, so few are nested."""
        branches = []
        while isinstance(node, Split):
            x, cut, test = arguments[node.argument], node.threshold, "<="
            aside, node = node.left, node.right
            if leaves_in(aside) > leaves_in(node):
                aside, node, test = node, aside, ">"
            bound = self._text(self._exactly(cut)) if self.dialect == "sqlite" else _spelled(cut)
            branches.append(f"WHEN {x} {test} {bound} THEN {self._tree(aside, arguments)}")
        return f"CASE {' '.join(branches)} ELSE {_spelled(node)} END" if branches else _spelled(node)

    def _exactly(self, x: float) -> Sql:
        """SQLite may read a decimal one bit off, but it reads whole numbers and divides them exactly."""
        if self.dialect != "sqlite" or not 2**-60 < abs(x) < 2**60:
            return self.term(x)
        whole, power = x.as_integer_ratio()
        if max(abs(whole), power) < 2**20:
            return literal(x)
        found = _numeral(f"{whole}e0")
        for divisor in (2**62, power >> 62) if power > 2**62 else (power,):
            found = exp.Div(this=found, expression=_numeral(str(divisor)), typed=True)
        return found

    def _written_number(self, number: Number) -> Sql:
        """A column whose markers or per cent signs may have made it text."""
        text, branches = exp.Trim(this=_as_text(number.name)), []
        if number.blanks:
            markers = list(map(_string, ["", *number.blanks]))
            branches.append((exp.In(this=text.copy(), expressions=markers), exp.Null()))
        if number.per_cent:
            fraction = _replaced(_replaced(_replaced(text.copy(), "%", "e-2"), " ", ""), ",", ".")
            branches.append((_binary(exp.NEQ, _replaced(text.copy(), "%", ""), text), double(fraction)))
        return case(branches, self._number(number.name))

    def _number(self, column: str) -> Sql:
        """NaN and empty text are blanks. Other text counts as infinite, so that its row gets no answer."""
        number = double(_given(column))
        if self.dialect == "bigquery":
            return case([(exp.Not(this=exp.IsNan(this=number.copy())), number)])
        if self.dialect in ("duckdb", "postgres", "sqlite"):
            blank = exp.In(this=_folded_text(column), expressions=[_string(""), _string("nan")])
            words = case([(exp.Not(this=blank), self.term(math.inf))])
            number = exp.Coalesce(this=self._tried(column), expressions=[words])
        if self.dialect in ("postgres", "sqlite"):
            return number
        return _binary(exp.Nullif, number, double(_string("NaN")))

    def _tried(self, column: str, *, may_be_boolean: bool = False) -> Sql:
        """The number that a cell holds or spells, or else NULL."""
        if self.dialect == "postgres":
            return _number_in_postgres(column)
        if self.dialect == "sqlite":
            return case([(_binary(exp.EQ, double(_given(column)), _given(column)), double(_given(column)))])
        # BigQuery and Snowflake have no cast from a boolean to a float.
        through_text = may_be_boolean and self.dialect in ("bigquery", "snowflake")
        return double(_as_text(column) if through_text else _given(column), exp.TryCast)

    def _category(self, category: Category) -> Sql:
        """As in the library, numbers match by value, and text whatever its case, spaces and last stop."""
        labels, column, loose = category.labels, category.name, _loose_spellings(category, self.dialect)
        found = None
        if not math.isnan(category.other):
            found = case([(_binary(exp.NEQ, _folded_text(column), _string("")), literal(category.other))])
        if all(not isinstance(label, str) and abs(label) < 2**53 for label in labels):
            words = {key: at for key, at in loose.items() if not re.match(_NUMERAL, key)}
            found = _looked_up(_folded_text(column), {"nan": None} | words, found)
            branches = ((self._exactly(number), _position(at)) for number, at in category.by_value().items())
            return case(branches, found, self._tried(column, may_be_boolean=set(labels) <= {0, 1}))
        # A float or a DECIMAL spells a whole number with a point and zeros.
        if whole := {f"{key}.": at for key, at in loose.items() if key.removeprefix("-").isdecimal()}:
            found = _looked_up(_trimmed(_folded_text(column), "0"), whole, found)
        exact = {
            text: at
            for at, text in enumerate(map(str, labels))
            if loose.get(_folded(text)) != at or not text.isascii()
        }
        found = _looked_up(_folded_text(column), loose, found)
        return _looked_up(_as_text(column), exact, found) or exp.Null()


def _loose_spellings(category: Category, dialect: str) -> dict[str, int | None]:
    """The position that each folded text stands for, or None for a blank."""
    matcher, keys = Matcher(category.labels), [_folded(str(label)) for label in category.labels]
    alike = Counter(keys)
    loose = {key: matcher.find(key) for key in (*keys, *_YES_AND_NO) if alike[key] < 2}
    loose |= _WORDS if category.words else {}
    for value, digit, spellings in _BOOLEANS:
        if loose.get(value) is None and len(meant := [key for key in keys if key in spellings]) == 1:
            loose[value] = loose[meant[0]]
        if dialect == "sqlite" and value in keys and loose.get(digit) is None:
            loose[digit] = loose.get(value)
    known = {key: at for key, at in loose.items() if at is not None}
    return {_folded(spelling): at for spelling, at in category.spellings} | known


def _looked_up(text: Sql, positions: Mapping[str, int | None], default: Sql) -> Sql:
    if default is None and set(positions.values()) <= {None}:  # PostgreSQL takes a CASE of NULLs for text.
        return None
    return case(((_string(key), _position(at)) for key, at in positions.items()), default, text)


def _folded(text: str) -> str:
    return text.lower().replace(" ", "").rstrip(".")


def _position(at: int | None) -> Sql:
    return exp.Null() if at is None else literal(at)
