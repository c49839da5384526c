# Tables, lists of fits and lists of formulas: on our engines where they can be, and guarded.

set.seed(3)
counts <- data.frame(a = rnorm(150), b = rnorm(150), g = gl(3, 1, 150), site = gl(15, 10))
counts$y <- rnbinom(150, mu = exp(2 + 0.4 * counts$a + rnorm(15, sd = 0.3)[counts$site]), size = 1.5)
counts$hours <- runif(150, 1, 2)
assign("counts", counts, globalenv())

width <- function(fit, name = "a", ...) diff(c(quiet(confint(fit, name, ...))))

is_guarded <- function(fit) width(fit) > 1.5 * width(fit, robust = FALSE)

test_that("a table of an overdispersed model is guarded as the model itself is", {
  needs("MuMIn")
  model <- glm(y ~ a * g + b, poisson, counts)
  native <- quiet(modavg(model))
  table <- quiet(MuMIn::dredge(model))
  fit <- quiet(modavg(table))
  expect_equal(quiet(confint(fit)), quiet(confint(native)), tolerance = 1e-6)
  expect_equal(quiet(ma_means(fit, "g")), quiet(ma_means(native, "g")), tolerance = 1e-6)
  given <- quiet(modavg(table, refit = FALSE))
  expect_true(is_guarded(given))
  expect_equal(width(given), width(native), tolerance = 0.01)
  saveRDS(given, file <- tempfile())
  expect_equal(width(readRDS(file)), width(given))
})

test_that("lists of fits are lists of formulas, with or without a global model", {
  formulas <- list(one = y ~ a + poly(b, 2), two = y ~ g * a, three = y ~ 1)
  models <- lapply(formulas, glm, poisson, counts)
  fit <- quiet(modavg(models))
  named <- quiet(modavg(formulas, counts, family = poisson))
  expect_equal(quiet(confint(fit)), quiet(confint(named)))
  expect_equal(ma_models(fit)$loglik, unname(sapply(models, logLik)[ma_models(fit)$model]))
  expect_equal(quiet(predict(fit, counts[1:3, ])), quiet(predict(named, counts[1:3, ])))
  expect_true(is_guarded(fit))
  expect_true(is_guarded(quiet(modavg(models, refit = FALSE))))
  by_glm <- quiet(modavg(formulas, counts, fitter = function(...) glm(..., family = poisson)))
  expect_true(is_guarded(by_glm))
  expect_equal(ma_models(by_glm)[c("model", "weight")], ma_models(fit)[c("model", "weight")], tolerance = 1e-6)

  refused <- function(words, ...) expect_error(modavg(list(...), counts), words, class = "modavg_error")
  refused("their response", y ~ a, b ~ a)
  refused("their offset", y ~ a, y ~ b + offset(hours))
  refused("listed twice", y ~ a * b, y ~ b * a)
  refused("depend on which other terms", y ~ a, y ~ a:g)
  expect_equal(ma_models(modavg(list(y ~ a), counts))$model, "y ~ a")
})

test_that("candidates may differ in their random terms", {
  needs("lme4")
  formulas <- list(log1p(y) ~ a, log1p(y) ~ (1 | site), log1p(y) ~ b + (1 | site) + (1 | g))
  models <- c(list(lm(formulas[[1]], counts)), quiet(lapply(formulas[-1], lme4::lmer, counts, REML = FALSE)))
  for (fit in quiet(list(modavg(formulas, counts), modavg(models)))) {
    expect_equal(sort(ma_models(fit)$loglik), sort(sapply(models, logLik)), tolerance = 1e-5)
    expect_setequal(ma_terms(fit)$term, c("a", "b", "(1 | site)", "(1 | g)"))
  }
})

test_that("a bar inside I() is no random term", {
  model <- lm(mpg ~ I(vs | am) + wt, mtcars)
  expect_equal(names(coef(quiet(modavg(model)))), names(coef(model)))
})

test_that("models that our engines do not reproduce keep R's numbers, and the guard", {
  needs("MuMIn", "lme4", "glmmTMB", "survival")
  model <- lme4::glmer(y ~ a + offset(log(hours)) + (1 | site), counts, poisson)
  table <- quiet(MuMIn::dredge(model))
  expect_message(fit <- modavg(table), "R's own fits are averaged") |> quiet()
  expect_like_mumin(fit, table, 1e-6)
  expect_true(is_guarded(fit))
  library(survival)
  for (model in list(
    survreg(Surv(y^2 + 1) ~ a + b, counts, dist = "exponential"),
    glmmTMB::glmmTMB(y ~ a + b + homdiag(1 | site), counts, poisson)
  )) {
    expect_true(is_guarded(quiet(modavg(MuMIn::dredge(model)))))
  }
  fit <- quiet(modavg(MuMIn::dredge(nlme::gls(y ~ a + b, counts, method = "ML"))))
  expect_match(ma_interval(fit, "a")$coverage, "covariances that were given")
})

test_that("means within groups, with a random slope", {
  needs("lme4")
  model <- quiet(lme4::glmer(y ~ a + g + (a | site), counts, poisson))
  means <- quiet(ma_means(quiet(modavg(model)), "g", group = TRUE, method = "global"))
  theirs <- predict(model, transform(means, a = mean(counts$a)), type = "response")
  expect_equal(means$estimate, unname(theirs), tolerance = 1e-2)
})

test_that("a list of fits to different data is refused, though their likelihoods would agree", {
  first <- lm(y ~ a + g, counts)
  with_second <- function(data) quiet(modavg(list(first, lm(y ~ a + b + g, data))))
  expect_error(with_second(transform(counts, a = 100 * a)), "different values of 'a'")
  expect_error(with_second(transform(counts, y = y + 10)), "different values of 'y'")
  expect_equal(ma_models(with_second(counts[150:1, ]))$weight, ma_models(with_second(counts))$weight)
})

test_that("a caution is told once", {
  told <- capture_messages(fit <- modavg(y ~ a, counts, family = poisson))
  expect_equal(sum(grepl("overdispersed", told)), 1)
})

test_that("a robust covariance does not vouch for where a separated fit stopped", {
  needs("survival")
  model <- quiet(survival::coxph(survival::Surv(hours, g != 3) ~ a + g, counts, cluster = site))
  fit <- quiet(modavg(list(model, update(model, . ~ a))))
  expect_gt(quiet(confint(fit, "g3"))[2], 0)
})

test_that("a fit to a table of frequencies has the limits of its formula", {
  table <- as.data.frame(Titanic)
  model <- glm(Survived ~ Class * Sex + Age, binomial, table, weights = Freq)
  ours <- quiet(modavg(formula(model), table, family = binomial, weights = Freq))
  expect_equal(quiet(confint(quiet(modavg(model)))), quiet(confint(ours)))
})
