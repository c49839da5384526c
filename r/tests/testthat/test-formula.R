test_that("a formula gives what its fitted model gives", {
  data <- transform(cars, hp = replace(hp, 2:3, NA), w = replace(carb, 5, 0))
  expect_message(
    fit <- modavg(log(mpg) ~ cyl + poly(wt, 2) + hp, data, weights = w),
    "29 of 32 rows used; 2 dropped for missing values in hp \\(2\\); 1 dropped for zero weight"
  ) |> quiet()
  model <- lm(log(mpg) ~ cyl + poly(wt, 2) + hp, data, weights = w, na.action = na.omit)
  expect_equal(coef(fit), coef(quiet(modavg(model))))
  expect_equal(coef(fit), coef(quiet(modavg(formula(model), data, weights = "w"))))
  ours <- predict(fit, data[1:2, ], method = "global")$estimate
  expect_equal(ours, unname(exp(predict(model, data[1:2, ]))))
})

test_that("families, random terms and parts", {
  needs("glmmTMB")
  data <- glmmTMB::Salamanders[1:276, c("count", "mined", "cover", "site")]
  model <- quiet(glmmTMB::glmmTMB(count ~ mined + cover + (1 | site), data, poisson, ~mined))
  fit <- quiet(modavg(count ~ . + (1 | site), data, family = poisson, zero_inflation = ~mined))
  expect_equal(coef(fit), coef(quiet(modavg(model))))
  expect_equal(ma_variances(fit)[[1]], "site")
  expect_gt(predict(fit, data[1, ], population = TRUE)$estimate, predict(fit, data[1, ])$estimate)
})

test_that("whole weights are counts or a survey's", {
  errors <- function(...) quiet(vcov(modavg(am ~ vs, mtcars, binomial, weights = gear, ...)))
  repeated <- quiet(modavg(am ~ vs, mtcars[rep(1:32, mtcars$gear), ], binomial, criterion = "aic"))
  expect_error(errors(), "weights_are")
  expect_equal(errors(weights_are = "sampling"), quiet(vcov(modavg(am ~ vs, mtcars, binomial, weights = gear / 7))))
  expect_equal(errors(weights_are = "counts", criterion = "aic"), vcov(repeated), tolerance = 1e-6)
  expect_message(modavg(glm(am ~ vs, binomial, mtcars, gear)), "count as 118") |> quiet()
})

test_that("the rules on terms", {
  count <- function(...) generics::glance(quiet(modavg(mpg ~ wt + hp + qsec + disp, mtcars, ...)))$n.models
  expect_equal(count(), 16)
  expect_equal(count(keep = "wt", max_terms = 2), 4)
  expect_equal(count(min_terms = 3), 5)
  expect_equal(count(requires = list(hp = c("wt", "qsec"))), 10)
  expect_equal(count(requires = c(hp = "wt")), 12)
  expect_equal(count(exclude = c("wt", "hp")), 12)
  expect_equal(count(together = list(c("wt", "hp"), c("qsec", "disp"))), 4)
  expect_equal(count(max_correlation = 0.85), 12)
  expect_equal(count(predicate = function(terms) length(terms) %% 2 == 0), 8)
  expect_equal(generics::glance(modavg(mpg ~ wt + I(wt^2), mtcars))$n.models, 3)
  expect_error(count(predicate = function(terms) stop("oh")), "The predicate failed: oh")
  expect_error(modavg(mpg ~ s(wt), mtcars), "fitter = mgcv::gam", class = "modavg_error")
  expect_error(count(kep = "wt"), "Did you mean 'keep'")
})

test_that("a criterion can be a function of R's", {
  ratio <- function(x, y) (1 + x)^(-32 / 2) * exp(y)
  fit <- modavg(mpg ~ wt + hp, mtcars, criterion = ratio)
  expect_equal(confint(fit), confint(modavg(mpg ~ wt + hp, mtcars, criterion = "aic")), tolerance = 1e-6)
})

test_that("standardise changes the coefficients and not the predictions", {
  formula <- mpg ~ wt * manual + I(wt^2) + log(hp)
  fit <- quiet(modavg(formula, cars, standardise = "2sd"))
  z <- function(x) (x - mean(x)) / (2 * sd(x))
  by_hand <- lm(mpg ~ z(wt) + I(am - mean(am)) + I(z(wt)^2) + z(log(hp)) + z(wt):I(am - mean(am)), cars)
  expect_equal(generics::tidy(fit, method = "global")$estimate, unname(coef(by_hand)))
  expect_equal(predict(fit, cars[1:3, ])$estimate, predict(modavg(formula, cars), cars[1:3, ])$estimate)
  expect_equal(coef(quiet(modavg(lm(formula, cars), standardise = "2sd"))), coef(fit))
})

test_that("a fitter of R's fits any other model", {
  needs("MuMIn", "survival")
  library(survival)
  fit <- quiet(modavg(Surv(time, status) ~ age + sex + wt.loss, lung, fitter = coxph))
  rows <- na.omit(lung[c("time", "status", "age", "sex", "wt.loss")])
  table <- quiet(MuMIn::dredge(coxph(Surv(time, status) ~ age + sex + wt.loss, rows)))
  expect_like_mumin(fit, table, 1e-7)
  expect_error(modavg(Surv(time, status) ~ age, lung), "fitter = survival::coxph")
  expect_error(modavg(mpg ~ wt, mtcars, fitter = function(...) stop("no")), "failed on 'mpg ~ wt': no")
})
