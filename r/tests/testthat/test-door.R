# Other classes, through MuMIn's own tables.

through <- function(model, ...) {
  table <- quiet(MuMIn::dredge(model, ...))
  fit <- quiet(modavg(table, refit = FALSE))
  expect_lt(max(abs(expect_like_mumin(fit, table, 1e-6) - 1)), 1e-6)
  expect_equal(ma_interval(fit, tail(names(coef(fit)), 1))$method, "mirror")
  fit
}

test_that("coxph, polr, gls and gam", {
  needs("MuMIn", "survival", "mgcv", "MASS")
  library(survival)
  through(coxph(Surv(time, status) ~ karno + celltype + age + strata(trt), veteran), fixed = "strata(trt)")
  through(MASS::polr(Sat ~ Infl + Cont, MASS::housing, Freq, Hess = TRUE))
  library(nlme)
  through(gls(follicles ~ sin(2 * pi * Time) + Time, Ovary, corAR1(form = ~ 1 | Mare), method = "ML"))
  quiet(library(mgcv))
  fit <- through(gam(mpg ~ s(wt, k = 4) + s(hp, k = 4) + qsec, data = mtcars, method = "ML"))
  expect_setequal(ma_terms(fit)$term, c("s(wt, k = 4)", "s(hp, k = 4)", "qsec"))
})

test_that("phylolm", {
  needs("MuMIn", "phylolm", "ape")
  set.seed(1)
  tree <- ape::rcoal(40)
  traits <- as.data.frame(sapply(c(y = 1, a = 2, b = 3), function(i) phylolm::rTrait(1, tree)))
  quiet(library(phylolm))
  list2env(list(traits = traits, tree = tree), globalenv())
  through(phylolm(y ~ a + b, traits, tree))
})

test_that("metafor's rma", {
  needs("MuMIn", "metafor")
  quiet(library(metafor))
  eval(metafor:::.MuMIn, globalenv())
  trials <- escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = metadat::dat.bcg)
  assign("trials", trials, globalenv())
  through(rma(yi, vi, mods = ~ ablat + year, data = trials, method = "ML"))
  reml <- quiet(MuMIn::dredge(rma(yi, vi, mods = ~ ablat + year, data = trials)))
  expect_error(quiet(modavg(reml)), "REML")
})

test_that("unmarked's occu, by AICc and by QAICc", {
  needs("MuMIn", "unmarked")
  quiet(library(unmarked))
  set.seed(2)
  sites <- data.frame(forest = rnorm(80), soil = gl(3, 1, 80), wind = rnorm(80))
  seen <- matrix(rbinom(240, 1, 0.6 * rbinom(80, 1, plogis(sites$forest))), 80)
  survey <- unmarkedFrameOccu(seen, sites)
  states <- c("1", "forest", "soil", "forest + soil")
  formulas <- outer(c("~1 ~", "~wind ~"), states, paste)
  models <- lapply(formulas, function(text) occu(as.formula(text), survey))
  fit <- quiet(modavg(models))
  expect_setequal(ma_terms(fit)$term, c("psi(forest)", "psi(soil)", "p(wind)"))

  # dredge() and model.avg() of MuMIn 1.48 cannot read the formulas of unmarked 1.5.
  weights <- as.vector(MuMIn::Weights(sapply(models, MuMIn::AICc)))
  expect_equal(ma_models(fit, Inf)$weight, sort(weights, TRUE))
  ours <- generics::tidy(fit)
  for (i in seq_along(ours$term)) {
    own <- sapply(models, function(model) {
      table <- MuMIn::coefTable(model)
      if (ours$term[i] %in% rownames(table)) table[ours$term[i], 1:2] else c(0, 0)
    })
    theirs <- MuMIn::par.avg(own[1, ], own[2, ], weights)[1:2]
    expect_equal(c(ours$estimate[i], ours$std.error[i]), unname(theirs))
  }
})

test_that("a table ranked by QAICc", {
  needs("MuMIn")
  QAICc <- MuMIn::QAICc
  table <- quiet(MuMIn::dredge(glm(carb ~ wt + hp, poisson, mtcars), rank = QAICc, chat = 1.5))
  fit <- quiet(modavg(table))
  expect_like_mumin(fit, table, 1e-6)
  errors <- generics::tidy(fit, method = "global")$std.error
  theirs <- summary(attr(table, "global"), dispersion = 1.5)$coefficients
  expect_equal(errors, unname(theirs[names(coef(fit)), 2]))
})

test_that("a published average is reproduced, with every model that was tried behind it", {
  needs("MuMIn")
  model <- lm(mpg ~ wt + hp + qsec + drat, mtcars)
  table <- quiet(MuMIn::dredge(model))
  for (given in list(
    MuMIn::model.avg(table, subset = delta < 2),
    MuMIn::model.avg(MuMIn::get.models(table, delta < 2)),
    subset(table, delta < 2)
  )) {
    expect_like_mumin(quiet(modavg(given, refit = FALSE)), subset(table, delta < 2), 1e-7)
    fit <- quiet(modavg(given))
    expect_like_mumin(fit, subset(table, delta < 2), 1e-7)
    expect_equal(confint(fit, "hp", method = "global"), confint(model, "hp"))
    expect_match(summary(fit), "16 normal linear models")
  }
  published <- confint(MuMIn::model.avg(table, subset = delta < 2), full = TRUE)
  expect_equal(confint(fit, method = "revised")[rownames(published), ], published)
  found <- audit(fit, "hp")
  expect_lt(found$worst_coverage[found$method == "revised"], 0.9)
  expect_gt(found$worst_coverage[found$method == "mirror"], 0.94)
  expect_error(quiet(modavg(table[c(1, 5), ])), "not its best")
  expect_message(modavg(MuMIn::get.models(table, 1:3)), "some of the rows") |> quiet()
})

test_that("a limit on size keeps the global model for the intervals", {
  needs("MuMIn")
  fit <- through(glm(carb ~ wt + drat + hp, poisson, mtcars), m.lim = c(0, 2))
  expect_equal(generics::glance(fit)$n.models, 7)
})

test_that("lists of fits, and what cannot be compared", {
  needs("MuMIn")
  models <- list(size = lm(mpg ~ wt * cyl, cars), power = lm(mpg ~ hp, cars), both = lm(mpg ~ wt + hp, cars))
  fit <- quiet(modavg(models))
  expect_like_mumin(fit, models, 1e-7)
  expect_equal(ma_models(fit)$model, c("both", "size", "power"))
  expect_equal(ma_interval(fit, combination("wt - hp"))$method, "envelope")
  expect_equal(coef(quiet(modavg(MuMIn::model.sel(models))))[names(coef(fit))], coef(fit))
  expect_error(predict(quiet(modavg(models, refit = FALSE)), cars), "without their rows")
  refused <- function(words, ...) expect_error(quiet(modavg(list(...))), words, class = "modavg_error")
  refused("different rows", lm(mpg ~ wt, cars), lm(mpg ~ hp, cars[-1, ]))
  refused("their response", lm(mpg ~ wt, cars), lm(log(mpg) ~ hp, cars))
  refused("listed twice", lm(mpg ~ wt, cars), lm(mpg ~ wt, cars))
  refused("cannot be read", lm(mpg ~ wt, cars), 3)
  refused("REML", nlme::gls(mpg ~ wt, cars), nlme::gls(mpg ~ hp, cars))
  structures <- list(a = nlme::gls(mpg ~ wt, cars), b = nlme::gls(mpg ~ wt, cars, nlme::corAR1()))
  expect_equal(sort(ma_models(quiet(modavg(structures, criterion = "aic")))$criterion), sort(sapply(structures, AIC)), ignore_attr = TRUE)
})
