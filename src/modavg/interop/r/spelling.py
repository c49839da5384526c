"""Messages are written for Python. This puts the code in them as an R user would type it."""

import re

_NAMES = {
    "all_subsets or candidates": "modavg()",
    "coverage_bound and simulate_coverage": "audit()",
    "simulate_coverage or worst_coverage, which repeat": "audit(), which repeats",
    "simulate_coverage or worst_coverage": "audit()",
    "use from_fits": "give modavg() a list of fits",
    "mean_at or contrast_of": "mean_at() or contrast_at()",
    "contrast()": "contrast_at()",
    "linear(": "combination(",
    "interval()": "ma_interval()",
    "Give True or False": "Give TRUE or FALSE",
    "Give True": "Give TRUE",
    "return True": "return TRUE",
    "None for all": "Inf for all",
    "a dict": "a named list",
    "modavg.means_table": "means_table",
    "modavg.contrasts_table": "contrasts_table",
    "modavg.slopes_table": "slopes_table",
}
# What users wrote is in single quotes, and stays as it is.
_THEIRS = r"(?<!\w)'(?:[^'\\\n]|\\.)*'"
_OPTION = r"\b[a-z][a-z_]+=(?:True\b|False\b|None\b|\"~[^\"\n]*\")"
_COLLECTION = r"(?:\b[a-z][a-z_]+=|(?<=like ))(?:\[[(\"m][^\n]*\]|\{\"[^\n]*\})"
_OURS = "|".join(rf"(?<![\w.]){re.escape(name)}" for name in _NAMES)
_CODE = re.compile(f"{_THEIRS}|{_OURS}|{_COLLECTION}|{_OPTION}")
_VALUES = {"True": "TRUE", "False": "FALSE", "None": "NULL"}


def _value(code: str) -> str:
    code = re.sub(r'"(\w+)": ', r"\1 = ", code.replace("modavg.", ""))
    code = re.sub(r"(?<!\w)[\[(]([^\[\](){}]*)[\])]", r"c(\1)", code)
    code = re.sub(r"[\[{](.*)[\]}]", r"list(\1)", code)
    return _VALUES.get(code, code.strip('"'))


def _spelt(found: re.Match[str]) -> str:
    code = found[0]
    if code[0] == "'" or code in _NAMES:
        return _NAMES.get(code, code)
    name, _, value = code.partition("=") if code[0].isalpha() else ("", "", code)
    return f"{name} = " * bool(name) + _value(value)


def in_r(text: str) -> str:
    """The text, with its Python as R.

    >>> in_r('Write it like exclude=[("a", "b")], and add observation=True.')
    'Write it like exclude = list(c("a", "b")), and add observation = TRUE.'
    """
    return _CODE.sub(_spelt, text)
