# Each class that our engines fit, against MuMIn's refits of it.

like_dredge <- function(model, tolerance, ..., errors = tolerance) {
  fit <- quiet(modavg(model))
  expect_identical(names(coef(fit)), names(modavg:::estimates_of(model)))
  ratios <- expect_like_mumin(fit, quiet(MuMIn::dredge(model, ...)), tolerance)
  expect_lt(max(abs(ratios - 1)), errors)
  fit
}

test_that("lm keeps its rows, contrasts, weights, offsets and transforms", {
  needs("MuMIn", "splines")
  model <- lm(
    mpg ~ cyl + gear + splines::ns(hp, 2) + scale(wt) * manual, cars,
    weights = carb, offset = log(drat), subset = qsec < 22
  )
  fit <- like_dredge(model, 1e-7)
  expect_equal(nobs(fit), 31)
  new <- transform(cars[c(3, 9, 30), ], wt = wt + 0.1, gear = as.character(gear))
  theirs <- predict(model, new, interval = "confidence")
  ours <- quiet(predict(fit, new, method = "global", robust = FALSE))
  expect_equal(as.matrix(ours[c("estimate", "lower", "upper")]), theirs, ignore_attr = TRUE)
  expect_identical(rownames(ours), rownames(new))
  expect_equal(predict(fit, method = "global")$estimate, unname(fitted(model)))
  expect_identical(rownames(predict(fit)), names(fitted(model)))
})

test_that("glm and glm.nb", {
  needs("MuMIn", "MASS")
  like_dredge(glm(cbind(ncases, ncontrols) ~ agegp + tobgp + alcgp, binomial, esoph), 1e-4)
  like_dredge(glm(factor(low) ~ lwt + factor(race) + smoke, binomial("probit"), MASS::birthwt), 1e-3)
  like_dredge(glm(breaks ~ wool * tension, Gamma, warpbreaks), 1e-4)
  like_dredge(MASS::glm.nb(Days ~ Eth + Sex + Age, MASS::quine), 1e-3)
  model <- glm(Claims ~ District + Age + offset(log(Holders)), poisson, MASS::Insurance)
  fit <- like_dredge(model, 1e-4, fixed = "offset(log(Holders))")
  new <- MASS::Insurance[c(5, 50), ]
  theirs <- unname(predict(model, new, type = "response"))
  expect_equal(predict(fit, new, method = "global")$estimate, theirs, tolerance = 1e-6)
})

test_that("lmer and lme, by ML", {
  needs("MuMIn", "lme4")
  model <- lme4::lmer(distance ~ age * Sex + (scale(age) | Subject), nlme::Orthodont, REML = FALSE)
  fit <- like_dredge(model, 1e-3)
  expect_message(again <- modavg(update(model, REML = TRUE)), "refitted by ML") |> quiet()
  expect_equal(coef(again), coef(fit), tolerance = 1e-5)
  new <- nlme::Orthodont[c(1, 70), ]
  ours <- predict(fit, new, method = "global", group = TRUE)$estimate
  expect_equal(ours, unname(predict(model, new)), tolerance = 1e-4)

  library(nlme)
  model <- lme(Y ~ N + V, MASS::oats, ~ 1 | B / V, method = "ML")
  fit <- quiet(modavg(model))
  expect_like_mumin(fit, quiet(MuMIn::dredge(model)), 1e-3)
  expect_equal(coef(quiet(modavg(update(model, method = "REML")))), coef(fit), tolerance = 1e-5)
  model <- lme(distance ~ age, Orthodont, list(Subject = pdDiag(~age)), method = "ML")
  expect_equal(ma_models(quiet(modavg(model)), 1)$loglik, c(logLik(model)), tolerance = 1e-6)
})

test_that("glmer", {
  needs("MuMIn", "lme4")
  model <- lme4::glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), lme4::cbpp, binomial)
  like_dredge(model, 5e-3, errors = 0.02)
  expect_message(modavg(update(model, nAGQ = 7)), "nAGQ = 7") |> quiet()
})

test_that("glmmTMB, with its zero and dispersion parts", {
  needs("MuMIn", "glmmTMB")
  library(glmmTMB)
  data <- Salamanders[Salamanders$spp %in% c("GP", "DM", "DES-L"), ]
  model <- quiet(glmmTMB(count ~ mined + cover + (1 | site), data, nbinom2, ~mined, offset = log(sample)))
  fit <- quiet(modavg(model))
  new <- data[c(1, 40), ]
  theirs <- predict(model, new, type = "response", re.form = NA)
  expect_equal(predict(fit, new, method = "global")$estimate, theirs, tolerance = 1e-3)

  model <- quiet(glmmTMB(count ~ mined + cover + (1 | site), data, poisson, ~mined))
  table <- quiet(MuMIn::dredge(model))
  expect_like_mumin(quiet(modavg(model, vary = "zero")), table, 2e-3)
  expect_lt(max(abs(expect_like_mumin(quiet(modavg(table, refit = FALSE)), table, 1e-6) - 1)), 1e-6)
  expect_equal(coef(quiet(modavg(table))), coef(quiet(modavg(model, vary = "zero"))), tolerance = 1e-5)
  model <- glmmTMB(Reaction ~ Days + (Days || Subject), lme4::sleepstudy, REML = TRUE)
  expect_message(modavg(model), "refitted by ML") |> quiet()
  for (model in quiet(list(
    glmmTMB(count ~ mined, data, truncated_poisson, ~.),
    glmmTMB(mpg ~ wt, mtcars, dispformula = ~hp, REML = FALSE)
  ))) {
    theirs <- modavg:::estimates_of(model)
    ours <- generics::tidy(quiet(modavg(model)), method = "global")
    expect_equal(setNames(ours$estimate, ours$term), theirs, tolerance = 1e-3)
  }
})

test_that("a different model is never taken for the user's", {
  needs("lme4", "mgcv")
  refused <- function(model, words) expect_error(quiet(modavg(model)), words, class = "modavg_error")
  refused(glm(mpg ~ wt, inverse.gaussian, mtcars), "no family.*\n.*dredge")
  refused(glm(mpg ~ wt, gaussian("log"), mtcars), "identity link")
  refused(mgcv::gam(mpg ~ s(wt), data = mtcars), "class 'gam'")
  refused(nlme::lme(distance ~ age, nlme::Orthodont, ~1, nlme::corAR1(), method = "ML"), "correlation")
  refused(glm(carb ~ wt, MASS::negative.binomial(3), mtcars), "parameters|likelihood")
  refused(quiet(glm(am ~ wt, binomial, mtcars, control = list(maxit = 1))), "log likelihood is")
  refused(lm(mpg ~ 0 + cyl + gear, cars), "depend on which other terms")
})

test_that("where R's likelihood is on another scale, the estimates are compared", {
  expect_message(modavg(glm(mpg ~ wt, Gamma, mtcars, weights = hp)), "scaled to mean 1") |> quiet()
  fit <- quiet(modavg(glm(carb ~ wt + hp, quasipoisson, mtcars)))
  expect_equal(generics::glance(fit)$criterion, "QAICc")
})

test_that("an empty cell is dropped, as R drops it", {
  needs("MuMIn")
  model <- lm(mpg ~ factor(cyl) * factor(gear) + wt, mtcars)
  expect_message(fit <- modavg(model), "empty cell") |> quiet()
  expect_equal(ma_models(fit, Inf)$criterion, quiet(MuMIn::dredge(model))$AICc)
  expect_error(predict(fit, data.frame(cyl = 8, gear = 4, wt = 3)), "say nothing")
})
