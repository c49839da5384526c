"""The matrices of R's model.matrix, stored by r_matrices.R."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from modavg.design import build_design

R = json.loads(Path(__file__).with_name("r_matrices.json").read_text())


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_matrix_terms_and_new_rows_equal_r(case):
    design = build_design(case["formula"], R["train"])
    assert_allclose(design.matrix, case["matrix"], atol=1e-10)
    assign = [i + 1 for i, term in enumerate(design.terms) for _ in term.columns]
    assert [0] * design.intercept + assign == case["assign"]
    matrix, offset = design.encode(R["new"])
    assert_allclose(matrix, case["new_matrix"], atol=1e-10)
    assert_allclose(offset, case["new_offset"], atol=1e-10)
