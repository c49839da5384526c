# R's habits.

print.modavg <- function(x, ...) {
  print(summary(x, ...))
  invisible(x)
}

summary.modavg <- function(object, targets = NULL, ...) {
  structure(ask(object, "summary", as_targets(targets), list(...)), class = "summary.modavg")
}

print.summary.modavg <- function(x, ...) {
  writeLines(x)
  invisible(x)
}

coefficient_table <- function(object, ...) {
  as_data_frame(ask(object, "coefficients", options = list(...)))
}

coef.modavg <- function(object, full = TRUE, ...) {
  # Every method that averages has these estimates, and this one's limits cost least.
  average <- if (full) "full" else "conditional"
  table <- coefficient_table(object, method = "revised", average = average, ...)
  stats::setNames(table$estimate, table$coefficient)
}

vcov.modavg <- function(object, ...) {
  columns <- ask(object, "covariance")$columns
  names <- unlist(columns[[1]])
  matrix(unlist(columns[-1]), length(names), dimnames = list(names, names))
}

confint.modavg <- function(object, parm, level = 0.95, ...) {
  table <- if (missing(parm) || is.numeric(parm)) {
    coefficient_table(object, level = level, ...)[parm, ]
  } else {
    ma_interval(object, parm, level = level, ...)
  }
  tails <- paste(format(50 * (1 + c(-level, level)), trim = TRUE, digits = 3), "%")
  matrix(c(table$lower, table$upper), ncol = 2, dimnames = list(table[[1]], tails))
}

nobs.modavg <- function(object, ...) object$about$n_obs

predict.modavg <- function(object, newdata = NULL, type = c("response", "link"), ...) {
  rows <- NULL
  if (!is.null(newdata)) {
    newdata <- as.data.frame(newdata, optional = TRUE)
    rows <- list(columns = as_columns(newdata), n = nrow(newdata))
  }
  reply <- ask(object, "predict", options = list(new_rows = rows, scale = match.arg(type), ...))
  names <- if (is.null(rows)) c(unlist(object$arguments$model$row_names))[reply$rows + 1]
  structure(as_data_frame(reply), row.names = if (is.null(rows)) names else attr(newdata, "row.names"))
}

subset.modavg <- function(x, delta, ...) {
  fit <- cut_at(handle(x), delta)
  x$delta <- min(delta, x$delta)
  x$state <- list2env(list(fit = fit), parent = emptyenv())
  described(x)
}

plot.modavg <- function(x, which = "coefficients", of = NULL, ...) {
  file <- tempfile(fileext = ".png")
  on.exit(unlink(file))
  margins <- graphics::par(mar = c(0, 0, 0, 0))
  on.exit(graphics::par(margins), add = TRUE)
  python(
    "draw",
    fit = handle(x), plot = which, arguments = as_targets(of), options = python_options(list(...)),
    path = file, inches = graphics::par("pin"), told = unlist(x$about$notes)
  )
  graphics::plot.new()
  graphics::plot.window(0:1, 0:1, xaxs = "i", yaxs = "i")
  graphics::rasterImage(png::readPNG(file, native = TRUE), 0, 0, 1, 1)
  invisible(x)
}

tidy.modavg <- function(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...) {
  table <- coefficient_table(x, level = conf.level, ...)
  scale <- if (exponentiate) exp else identity
  tidied <- data.frame(
    term = table$coefficient, estimate = scale(table$estimate), std.error = table$std_error,
    conf.low = scale(table$lower), conf.high = scale(table$upper)
  )
  if (conf.int) tidied else tidied[1:3]
}

glance.modavg <- function(x, ...) {
  about <- x$about
  data.frame(
    n.models = about$n_models, criterion = about$criterion, best.criterion = about$best_criterion,
    best.weight = about$best_weight, nobs = about$n_obs
  )
}
