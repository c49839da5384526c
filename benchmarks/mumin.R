# Times MuMIn on one job, and prints the times and the averaged coefficients as JSON.
# Usage: Rscript mumin.R data.csv formula family prediction_rows
suppressMessages({library(MuMIn); library(MASS); library(nlme); library(jsonlite)})
options(na.action = "na.fail")
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
model <- as.formula(arguments[2])
family <- arguments[3]
rows <- data[rep_len(seq_len(nrow(data)), as.integer(arguments[4])), ]
now <- function() as.numeric(Sys.time())

job <- function() {
  start <- now()
  global <- switch(family,
    gaussian = lm(model, data),
    binomial = , quasibinomial = glm(model, binomial, data),
    poisson = , quasipoisson = glm(model, poisson, data),
    gamma = glm(model, Gamma("log"), data),
    negative_binomial = glm.nb(model, data),
    mixed = do.call(lme, list(model, quote(data), random = ~ 1 | group, method = "ML")))
  table <- if (startsWith(family, "quasi")) {
    c_hat <- max(1, sum(residuals(global, "pearson")^2) / df.residual(global))
    dredge(global, rank = "QAICc", chat = c_hat)
  } else dredge(global)
  dredged <- now() - start
  average <- model.avg(table, fit = nrow(rows) > 0)
  confint(average, full = TRUE)
  if (nrow(rows) > 0) predict(average, rows, se.fit = TRUE)
  list(dredge = dredged, total = now() - start, estimates = unname(coef(average, full = TRUE)))
}

# A short job is repeated, so that R is as warm as its rival.
runs <- list(suppressMessages(job()))
if (runs[[1]]$total < 1) runs <- replicate(5, suppressMessages(job()), simplify = FALSE)
totals <- vapply(runs, function(run) run$total, 0)
cat(toJSON(runs[[order(totals)[(length(runs) + 1) %/% 2]]], digits = NA, auto_unbox = TRUE))
