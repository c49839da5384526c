model <- lm(mpg ~ cyl * manual + log(hp), cars)
fit <- quiet(modavg(model))

test_that("R's generics", {
  expect_output(print(fit), "Model averaging: mpg ~ cyl \\* manual")
  expect_output(print(summary(fit, "log(hp)")), "Target: log\\(hp\\)")
  expect_equal(confint(fit, method = "global", robust = FALSE), confint(model))
  expect_equal(confint(fit, 2:3, 0.9), confint(fit, c("cyl.L", "cyl.Q"), 0.9))
  tidied <- generics::tidy(fit)
  expect_identical(class(tidied), "data.frame")
  expect_equal(sqrt(diag(vcov(fit))), setNames(tidied$std.error, tidied$term))
  expect_true(all(abs(coef(fit, full = FALSE)) >= abs(coef(fit)) - 1e-12))
  expect_equal(generics::glance(fit)[c("n.models", "nobs")], data.frame(n.models = 10, nobs = 32))
})

test_that("means and contrasts are those of emmeans", {
  needs("emmeans")
  options <- list(method = "global", robust = FALSE)
  grid <- quiet(emmeans::emmeans(model, ~ cyl | manual, at = list(hp = 120)))
  ours <- do.call(ma_means, c(list(fit, "cyl", by = "manual", at = list(hp = 120)), options))
  expect_equal(ours[c("estimate", "lower")], summary(grid)[c("emmean", "lower.CL")], ignore_attr = TRUE)
  ours <- do.call(ma_contrasts, c(list(fit, "manual"), options))
  theirs <- summary(quiet(emmeans::emmeans(model, revpairwise ~ manual)))$contrasts
  expect_equal(c(ours$estimate, ours$std_error), c(theirs$estimate, theirs$SE))
  expect_equal(ma_slopes(fit, "hp", at = list(hp = 100))$estimate, coef(fit)[["log(hp)"]] / 100)
  point <- list(cyl = 6, manual = TRUE, hp = 120)
  expect_equal(ma_interval(fit, do.call(mean_at, point))$estimate, predict(fit, point)$estimate)
  doubled <- ma_interval(fit, contrast_at(c(hp = 200), c(hp = 100)))
  expect_equal(doubled$estimate, log(2) * coef(fit)[["log(hp)"]])
})

test_that("plots and the report", {
  pdf(NULL)
  on.exit(dev.off())
  expect_identical(plot(fit), fit)
  expect_identical(plot(fit, "prediction", "hp"), fit)
  expect_error(plot(fit, "model"), "Did you mean 'models'")
  file <- report(fit, tempfile(fileext = ".html"), "log(hp)")
  expect_match(paste(readLines(file, warn = FALSE), collapse = ""), "fit &lt;- modavg(model)", fixed = TRUE)
})

test_that("errors have a cause and a remedy, and no traceback", {
  error <- expect_error(audit(fit, "log(hq)"), class = "modavg_error")
  expect_equal(conditionMessage(error), "There is no coefficient 'log(hq)'.\nDid you mean 'log(hp)'?")
  expect_error(predict(fit, data.frame(cyl = 5, manual = TRUE, hp = 1)), "'5'")
  expect_error(predict(fit, data.frame(cyl = 4, manual = TRUE, hp = -1)), "undefined")
  expect_error(confint(fit, levle = 0.9), "Did you mean 'level'")
  expect_error(ma_models(model), "not the result of modavg")
  for (formula in list(mpg ~ I(wt - mean(wt)), cars$mpg ~ cars$wt)) {
    expect_error(predict(modavg(lm(formula, cars)), cars), "cannot be applied to new rows")
  }
})

test_that("an object survives saveRDS and a new R process, where Ctrl-C stops a long job", {
  needs("callr")
  skip_on_os("windows")
  cut <- subset(fit, delta = 4)
  saveRDS(cut, file <- tempfile())
  other <- callr::r_session$new()
  on.exit(other$close())
  again <- other$run(function(file, rows) {
    library(modavg)
    predict(readRDS(file), rows)
  }, list(file, cars[1:2, ]))
  expect_equal(again, predict(cut, cars[1:2, ]))

  other$call(function(file) {
    data <- as.data.frame(matrix(rnorm(3100), 100))
    unlink(file)
    tryCatch(confint(modavg::modavg(V1 ~ ., data), method = "mata"), interrupt = function(e) "stopped")
  }, list(file))
  while (file.exists(file)) Sys.sleep(0.1)
  Sys.sleep(1)
  other$interrupt()
  expect_equal(other$poll_process(60000), "ready")
  expect_equal(other$read()$result, "stopped")
  expect_equal(other$run(function() nobs(modavg::modavg(mpg ~ wt, mtcars))), 32)
})

test_that("tables for a summary and a report", {
  tables <- list(means_table("cyl", at = list(hp = 120)), contrasts_table("manual"), slopes_table("hp"))
  expect_output(print(summary(fit, tables = tables)), "Means for cyl.*levels of manual.*Slope of hp")
  file <- report(fit, tempfile(fileext = ".html"), tables = slopes_table("hp", by = "manual"))
  expect_match(paste(readLines(file, warn = FALSE), collapse = ""), "Slopes of hp, by manual")
  expect_error(summary(fit, tables = "cyl"), 'tables = list(means_table("site"), ', fixed = TRUE)
})

test_that("remedies are written in R", {
  expect_error(confint(fit, robust = "no"), "TRUE or FALSE")
  expect_error(modavg(model, exclude = list("cyl")), 'exclude = list(c("a", "b"))', fixed = TRUE)
  expect_error(modavg(model, requires = "cyl"), 'list(rain = c("season"))', fixed = TRUE)
})
