"""Means, contrasts and slopes of a mixed model, over the population and in named groups."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from paper.stored import FOLDER, data_of

import modavg as ma

STORED = json.loads((FOLDER / "groups.json").read_text(encoding="utf-8"))
FOOD, SEX, FOUR = "FoodTreatment", "SexParent", ["estimate", "std_error", "lower", "upper"]
OWLS = data_of("Owls").assign(late=lambda d: d.ArrivalTime - 24)


@cache
def calls():
    formula = f"SiblingNegotiation > 0 ~ {FOOD} * {SEX} + late + ({FOOD} | Nest)"
    return ma.all_subsets(formula, OWLS, family="binomial")


@cache
def loudness(random=f"({FOOD} | Nest)"):
    return ma.all_subsets(f"SiblingNegotiation ~ {FOOD} + late + {random}", OWLS)


POPULATION = {
    "means": ("means", FOOD, {}),
    "means_of_sex": ("means", SEX, {}),
    "difference": ("contrasts", FOOD, {"scale": "response"}),
    "link_difference": ("contrasts", FOOD, {}),
    "ratio": ("contrasts", FOOD, {"scale": "ratio"}),
    "slopes": ("slopes", "late", {"by": FOOD, "scale": "response"}),
    "observed_means": ("means", FOOD, {"over": "observed"}),
    "observed_difference": ("contrasts", FOOD, {"over": "observed", "scale": "response"}),
}


@pytest.mark.parametrize("name", POPULATION)
def test_the_population_is_an_integral_over_the_groups(name):
    call, of, options = POPULATION[name]
    table = getattr(calls(), call)(of, population=True, method="global", **options)
    assert table.attrs["population"]
    wanted = STORED["population"][name]
    np.testing.assert_allclose(table["estimate"], wanted["estimate"], rtol=2e-4)
    # glmmTMB has the observed information of the variances, and we have the expected one.
    np.testing.assert_allclose(table["std_error"], wanted["apart"], rtol=0.05)
    assert (table["std_error"] > 0.98 * np.array(wanted["std_error"])).all()


def test_each_groups_contrast_is_its_best_prediction():
    table = loudness().contrasts(FOOD, group="Nest", method="global")
    assert table["Nest"].tolist() == STORED["nests"]["names"]
    np.testing.assert_allclose(table["estimate"], STORED["nests"]["estimate"], atol=1e-4)
    np.testing.assert_allclose(table["std_error"], STORED["nests"]["std_error"], rtol=1e-4)
    pd.testing.assert_frame_equal(table, loudness().contrasts(FOOD, by="Nest", method="global"))


@pytest.mark.parametrize("focus", [{"population": True}, {"group": "Nest"}])
def test_a_cell_with_nothing_to_average_is_a_prediction(focus):
    table = calls().means([FOOD, SEX], at={"late": 1}, **focus)
    predicted = calls().predict(table.assign(late=1), **focus)
    np.testing.assert_allclose(table[FOUR], predicted, rtol=1e-8)


def test_random_intercepts_cancel():
    fit = loudness("(1 | Nest)")
    own = fit.contrasts(FOOD, at={"Nest": "Oleyes"})
    np.testing.assert_allclose(own[FOUR[:2]], fit.contrasts(FOOD)[FOUR[:2]], rtol=1e-8)
    counts = ma.all_subsets(f"SiblingNegotiation ~ {FOOD} + (1 | Nest)", OWLS, family="poisson")
    typical, whole = (counts.contrasts(FOOD, scale="ratio", population=p) for p in (False, True))
    np.testing.assert_allclose(whole[FOUR], typical[FOUR], rtol=1e-6)


def test_a_slope_that_is_only_random():
    fit = ma.all_subsets(f"SiblingNegotiation ~ {FOOD} + (late | Nest)", OWLS)
    slopes = fit.slopes("late", by="Nest")
    before, after = (fit.means("Nest", at={"late": late})["estimate"] for late in (0, 1))
    assert slopes["estimate"].std() > 0.1
    np.testing.assert_allclose(slopes["estimate"], after - before, atol=1e-7)


def test_one_row_as_a_target():
    fit, pair = calls(), ({FOOD: "Satiated"}, {FOOD: "Deprived"})
    whole, here = {"population": True}, {"at": {"Nest": "Oleyes"}}
    for target, table in (
        (ma.mean_of(pair[1], **whole), fit.means(FOOD, **whole)),
        (ma.contrast_of(*pair, **whole), fit.contrasts(FOOD, **whole)),
        (ma.contrast_of(*pair, **here), fit.contrasts(FOOD, **here)),
        (ma.slope_of("late", **whole), fit.slopes("late", **whole)),
    ):
        one = fit.interval(target)
        assert [getattr(one, name) for name in FOUR] == pytest.approx(table[FOUR].iloc[0].tolist())
        assert eval(target.code(), {"modavg": ma}) == target


def test_refusals():
    with pytest.raises(ma.ModavgError, match="different groups"):
        loudness().contrasts("Nest")
    with pytest.raises(ma.ModavgError, match="in one group"):
        loudness().interval(ma.mean_of({"Nest": ["Oleyes", "Rueyes"]}))
    with pytest.raises(ma.ModavgError, match="no grouping factor"):
        loudness().means(FOOD, group="late")
    with pytest.raises(ma.ModavgError, match="no random effects"):
        ma.all_subsets(f"late ~ {FOOD}", OWLS).means(FOOD, group=True)
    with pytest.raises(ma.ModavgError, match="cannot be simulated"):
        calls().simulate_coverage(ma.slope_of("late", population=True), draws=2)
