"""help() is enough: each public call documents its parameters, its result and a true example."""

import doctest
import inspect
import re

import pytest

import modavg as ma
from modavg.analysis.single import SingleModel
from modavg.coverage import pair


def public(owner, prefix):
    for name in getattr(owner, "__all__", None) or dir(owner):
        value = getattr(owner, name)
        if name.startswith("_") or not getattr(value, "__module__", "modavg").startswith("modavg"):
            continue
        if inspect.isfunction(value) or inspect.ismethod(value):
            yield prefix + name, value
        elif owner is ma and (inspect.ismodule(value) or inspect.isclass(value)):
            yield from public(value, f"{name}.")


CALLS = dict([*public(ma, ""), *public(SingleModel, "SingleModel."), *public(pair, "pair.")])


def test_the_calls_are_found():
    assert {"all_subsets", "ModelSet.predict", "NestedPair.coverage", "datasets.load"} < set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_documented_and_its_example_is_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, parameters = inspect.getdoc(CALLS[name]), inspect.signature(CALLS[name]).parameters
    heads = re.findall(r"^\*?(\w+(?:, \w+)*) :", text, flags=re.MULTILINE)
    assert set(parameters) - {"self"} <= set(", ".join(heads).split(", "))
    assert all(each.kind is not each.VAR_KEYWORD for each in parameters.values())
    assert "Returns\n-------" in text
    assert "Examples\n--------" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted
    assert not result.failed
