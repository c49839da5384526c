"""Remedies are written for Python. This puts the options in them as a shell user types them."""

import re
import shlex

_OPTIONS = (
    "average|criterion|dispersion|exclude|family|hurdle|link|max_correlation|max_terms|method|"
    "min_terms|observation|partial_sd|standardise|trials|weights_are|weights|zero_inflation"
)
# What users wrote is in single quotes, and stays as it is.
_CODE = re.compile(
    r"(?<!\w)'(?:[^'\\]|\\.)*'"
    rf'|(?<![\w-])(?P<option>{_OPTIONS})\b(?P<sign>=(?:"(?P<value>[^"]*)"|True)?)?'
)
_WORDS = {
    'at={"x": [1, 2]}': "at:x=1,2",
    "with at=.": "with at:NAME=VALUES.",
    ", or None for all": "",
    "new rows, with weights=": "new rows, with --new-weights",
    'scale="link"': "scale=link",
    'scale="response"': "scale=response",
    'over="grid"': "over=grid",
}


def _spelt(found: re.Match[str]) -> str:
    option, value = found["option"], found["value"]
    if not option or not (found["sign"] or "_" in option):  # "family" is also a plain word
        return found[0]
    return "--" + option.replace("_", "-") + ("" if value is None else f" {shlex.quote(value)}")


def in_shell(remedy: str) -> str:
    """
    >>> in_shell('Add hurdle="~ 1", or cut the set with max_terms.')
    "Add --hurdle '~ 1', or cut the set with --max-terms."
    """
    for python, word in _WORDS.items():
        remedy = remedy.replace(python, word)
    return _CODE.sub(_spelt, remedy)
