"""Tables for a manuscript: LaTeX, or HTML that Word takes as a table."""

import re
import unicodedata
from operator import call

import pandas as pd

from modavg.docstrings import documented
from modavg.errors import ModavgError, printable, unknown
from modavg.report import layouts
from modavg.report.document import Table

_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_MATHS = {"ς": "varsigma", "λ": "lambda", "Λ": "Lambda", "≤": "leq", "≥": "geq", "∞": "infty"}


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1]
    return name.lower() if letter.islower() else name.title()


_SYMBOLS = {letter: _greek(letter) for letter in "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"} | _MATHS
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # a row must not start with an option of \\
    | {letter: f"$\\{name}$" for letter, name in _SYMBOLS.items()}  # pdfLaTeX stops at these
    | _LIKE_LATIN
    | {
        "−": "$-$",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "²": r"\textsuperscript{2}",
        "|": r"\textbar{}",
    }
)
_NUMBER = re.compile(r"(<?-?[\d.]+)(?:e([-+]\d+))?")
_LONG_PROSE = 30


def _text(cell: str) -> str:
    return printable(cell).translate(_LATEX).replace("--", "-{}-")


def _paragraph(cell: str) -> str:
    return rf"\parbox[t]{{0.24\linewidth}}{{\raggedright {_text(cell)}\strut}}"


def _number(cell: str) -> str:
    if cell.lstrip("-") == "inf":
        return "$" + cell.replace("inf", r"\infty") + "$"
    if not (found := _NUMBER.fullmatch(cell)):
        return _text(cell)
    return f"${found[1]}" + (f" \\times 10^{{{int(found[2])}}}$" if found[2] else "$")


def latex(table: Table) -> str:
    """A tabular, with the rules of the booktabs package."""
    kinds = ["l" if table.is_text(j) else "r" for j in range(len(table.header))]
    setters = [_text if kind == "l" else _number for kind in kinds]
    if table.prose and any(len(row[-1]) > _LONG_PROSE for row in table.rows):
        setters[-1] = _paragraph
    body = (" & ".join(map(call, setters, row)) for row in table.rows)
    return "\n".join(
        [
            f"\\begin{{tabular}}{{{''.join(kinds)}}}",
            r"\toprule",
            " & ".join(map(_text, table.header)) + r" \\",
            r"\midrule",
            *(row + r" \\" for row in body),
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _html(table: Table) -> str:
    from modavg.report import markup

    return markup.render("table.html", table=table).encode("ascii", "xmlcharrefreplace").decode()


@documented
def typeset(table: pd.DataFrame, form: str = "latex") -> str:
    """Give a table of results as a manuscript needs it, rounded as in the report.

    Parameters
    ----------
    table : pandas.DataFrame
        From `models`, `coefficients`, `means`, `contrasts`, `slopes`, `variances` and the like.
    form : {"latex", "html"}
        A tabular for the booktabs package, or HTML. Word opens a file of the HTML as a table.

    Returns
    -------
    str

    Examples
    --------
    {cars}
    >>> ma.typeset(fit.terms()).splitlines()[4][:14]
    'wt & $1.000$ &'
    """
    forms = {"latex": latex, "html": _html}
    if not isinstance(form, str) or form not in forms:
        raise unknown("form", form, forms)
    if not isinstance(table, pd.DataFrame):
        raise ModavgError(
            f"A {type(table).__name__} is not a table.", "Give one such as fit.coefficients()."
        )
    return forms[form](layouts.of_any(table))
