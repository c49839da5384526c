# For from_r.py. Each line is: job, our seconds, the peer, its seconds, accuracy.

suppressMessages(suppressWarnings({
  for (name in c("modavg", "MuMIn", "emmeans", "lme4", "survival", "generics")) {
    library(name, character.only = TRUE)
  }
}))
options(na.action = "na.fail")
pdf(NULL)
shrink <- as.numeric(c(commandArgs(TRUE), 1)[1])

# A quick call is repeated, and a slow one is timed once. `warm` first runs it untimed.
timed <- function(call, env, warm) {
  once <- function() {
    start <- Sys.time()
    value <- suppressMessages(suppressWarnings(eval(call, env)))
    list(seconds = as.numeric(Sys.time() - start, "secs"), value = value)
  }
  if (warm) once()
  runs <- list(once())
  while (length(runs) < 9 && runs[[1]]$seconds * length(runs) < 0.1) runs <- c(runs, list(once()))
  list(seconds = median(sapply(runs, `[[`, "seconds")), value = runs[[1]]$value)
}

# `accuracy` is a function of the two values, which are returned.
race <- function(job, ours, peer, theirs, accuracy = function(...) "", warm = TRUE) {
  ours <- timed(substitute(ours), parent.frame(), warm)
  theirs <- timed(substitute(theirs), parent.frame(), FALSE)
  said <- suppressMessages(suppressWarnings(accuracy(ours$value, theirs$value)))
  cat(job, ours$seconds, peer, theirs$seconds, paste0(said, "\n"), sep = "\t")
  invisible(list(ours = ours$value, theirs = theirs$value))
}

within <- function(what, ours, theirs) {
  gap <- max(abs(sort(unlist(ours)) - sort(unlist(theirs)))) / max(abs(unlist(theirs)))
  sprintf("%s within %.0e of the largest", what, gap)
}

same <- function(what, ours = identity, theirs = identity) {
  function(a, b) within(what, ours(a), theirs(b))
}

estimates <- function(table) table$estimate
same_average <- same("estimates", coef, function(average) coef(average, full = TRUE))
rows <- function(n) sprintf("n = %s", format(n, big.mark = ",", scientific = FALSE))

simulated <- function(n, k) {
  set.seed(n + k)
  x <- matrix(0.8 * rnorm(n * k) + 0.6 * rnorm(n), n, dimnames = list(NULL, paste0("x", 1:k)))
  data <- data.frame(x, g = gl(4, 1, n), site = gl(n / 10, 10))
  eta <- c(x %*% rnorm(k, sd = 2 / sqrt(n))) + 0.2 * x[, 1] + 0.1 * as.integer(data$g)
  transform(
    data,
    y = eta + rnorm(n), count = rpois(n, exp(eta)), time = rexp(n, exp(eta)),
    grouped = eta + rnorm(n / 10)[site] + rnorm(n),
    visits = rpois(n, exp(eta + rnorm(n / 10, sd = 0.5)[site]))
  )
}

formula_of <- function(response, k, more = NULL) {
  reformulate(c("g", sprintf("x%d", seq_len(k - 1)), more), response, env = globalenv())
}

# MuMIn fits calls again, and finds their data by name.
fitted_by <- function(fitter, formula, ...) {
  eval(as.call(list(substitute(fitter), formula, data = quote(d), ...)), globalenv())
}

ways_in <- function(n, k) {
  d <<- simulated(n, k)
  size <- function(k) sprintf("%s, 2^%d", rows(n), k)
  from_global <- function(job, k, model, ours = modavg(model)) {
    eval.parent(substitute(race(
      paste0("modavg(", job, "), ", size(k)), ours, "dredge, model.avg", model.avg(dredge(model)),
      same_average
    )))
  }
  model <- fitted_by(glm, formula_of("count", k - 1), family = quote(poisson))
  from_global("glm", k - 1, model)
  model <- fitted_by(lmer, formula_of("grouped", k - 2, "(1 | site)"), REML = FALSE)
  from_global("lmer", k - 2, model)
  fit <- suppressMessages(modavg(model))
  race(
    paste("ma_variances,", size(k - 2)), ma_variances(fit), "VarCorr of one model",
    as.data.frame(VarCorr(model)), same("the average's variances", \(x) x$variance, \(x) x$vcov)
  )
  formula <- formula_of(quote(Surv(time)), k - 2)
  model <- fitted_by(coxph, formula)
  from_global("formula, fitter = coxph", k - 2, model, modavg(formula, d, fitter = coxph))
  formulas <- lapply(1:k, formula_of, response = "y")
  race(
    sprintf("modavg(%d formulas), %s", k, rows(n)), modavg(formulas, d), "lm, model.avg",
    model.avg(lapply(formulas, fitted_by, fitter = lm)), same_average
  )
  model <- fitted_by(lm, formulas[[k]])
  from_global("formula", k, model, modavg(formulas[[k]], d))
  race(
    paste("modavg(lm),", size(k)), modavg(model), "dredge, model.avg(fit = TRUE)",
    model.avg(dredge(model), fit = TRUE), same_average
  )
}

results <- function(fit, average, n, k) {
  job <- function(name) sprintf("%s, %s, 2^%d", name, rows(n), k)
  table <- suppressMessages(model.sel(attr(average, "modelList")))
  point <- c(list(g = "2"), as.list(colMeans(d[sprintf("x%d", seq_len(k - 1))])))
  grid <- function(make, ...) summary(make(average, ..., data = d), infer = c(TRUE, FALSE))
  race(job("print"), capture.output(fit), "print", capture.output(average))
  race(job("summary"), capture.output(summary(fit)), "summary", capture.output(summary(average)))
  race(job("coef"), coef(fit), "coef", coef(average, full = TRUE), same("estimates"))
  race(job("vcov"), vcov(fit), "vcov", vcov(average, full = TRUE), same("covariances"))
  race(job("confint"), confint(fit), "confint", confint(average, full = TRUE), \(a, b) {
    within("with method = \"revised\", limits", confint(fit, method = "revised"), b)
  })
  race(job("nobs"), nobs(fit), "nobs of one model", nobs(attr(average, "modelList")[[1]]), same("n"))
  race(
    job("tidy"), tidy(fit), "coefTable", coefTable(average, full = TRUE),
    same("estimates", estimates, \(x) x[, 1])
  )
  race(job("glance"), glance(fit), "the best row", table[1, ], same("AICc", \(x) x[3], \(x) x$AICc))
  race(
    job("ma_models"), ma_models(fit, Inf), "model.sel", model.sel(attr(average, "modelList")),
    same("weights", \(x) x$weight, \(x) c(x$weight))
  )
  race(job("ma_terms"), ma_terms(fit), "sw", sw(table), same("sums", \(x) x$weight, c))
  race(job("subset"), subset(fit, 10), "model.avg(subset)", model.avg(table, delta < 10), same_average)
  race(
    job("predict, as many new rows"), predict(fit, d), "predict(se.fit = TRUE)",
    predict(average, d, se.fit = TRUE), same("estimates", estimates, \(x) x$fit)
  )
  race(
    job("ma_interval of mean_at, contrast_at and combination"),
    ma_interval(fit, list(
      do.call(mean_at, point), contrast_at(list(g = "2"), list(g = "1")), combination("x1 - x2")
    )),
    "predict at one row", predict(average, list2DF(point), se.fit = TRUE),
    same("mean", \(x) x$estimate[1], \(x) x$fit)
  )
  race(job("ma_means"), ma_means(fit, "g"), "emmeans", grid(emmeans, "g"), same("means", estimates, \(x) x$emmean))
  race(
    job("ma_contrasts"), ma_contrasts(fit, "g"), "emmeans, pairs",
    confint(pairs(emmeans(average, "g", data = d), reverse = TRUE)), same("contrasts", estimates, estimates)
  )
  race(job("ma_slopes"), ma_slopes(fit, "x1"), "emtrends", grid(emtrends, ~1, "x1"), same("slope", estimates, \(x) x[[2]]))
  tables <- list(means_table("g"), contrasts_table("g"), slopes_table("x1"))
  papers <- function() list(summary(average), grid(emmeans, pairwise ~ g), grid(emtrends, ~1, "x1"))
  race(job("summary with the three kinds of table"), summary(fit, tables = tables), "summary, emmeans, emtrends", papers())
  race(job("plot"), plot(fit), "plot", plot(average))
  race(job("report"), report(fit, tempfile(fileext = ".html")), "those and plot, with no page", c(papers(), plot(average)))
  race(job("ma_compare"), ma_compare(fit, "x1"), "confint, one method", confint(average, "x1", full = TRUE))
  race(job("audit"), audit(fit, "x1"), "model.avg of one data set's fits", model.avg(attr(average, "modelList")), warm = FALSE)
}

finished <- function(n, k, listed) {
  d <<- simulated(n, k)
  table <- suppressMessages(dredge(fitted_by(lm, formula_of("y", k))))
  size <- sprintf("%s, 2^%d", rows(n), k)
  race(paste("modavg(dredge table),", size), modavg(table), "model.avg", model.avg(table), same_average)
  average <- model.avg(table, delta < 6)
  race(paste("modavg(model.avg, delta < 6),", size), modavg(average), "model.avg", model.avg(table, delta < 6), same_average)
  models <- unname(lapply(get.models(table, seq_len(min(listed, nrow(table)))), identity))
  for (refit in c(TRUE, FALSE)) {
    job <- sprintf("modavg(%d fits, refit = %s), %s", length(models), refit, rows(n))
    race(job, modavg(models, refit = refit), "model.avg", model.avg(models), same_average)
  }
}

mixed <- function(n, k) {
  d <<- simulated(n, k)
  model <- fitted_by(glmer, formula_of("visits", k, "(1 | site)"), family = quote(poisson))
  job <- sprintf("modavg(glmer), %s, 2^%d", rows(n), k)
  race(job, modavg(model), "dredge, model.avg", model.avg(dredge(model)), same_average)
}

for (n in c(200, 1e5 / shrink)) {
  made <- ways_in(n, 5)
  results(made$ours, made$theirs, n, 5)
}
mixed(200, 3)
mixed(max(5000 / shrink, 200), 3)
finished(200, 4, 8)
finished(200, if (shrink > 1) 6 else 11, 300)
