# Results that R has no generic for. The prefix keeps clear of stats::contrasts() and of emmeans.

target <- function(maker, ..., options = list()) {
  made <- list(maker = maker, arguments = list(...), options = python_options(options))
  structure(made, class = "modavg_target")
}

mean_at <- function(...) target("mean_at", as_values(list(...)))

contrast_at <- function(values, baseline) {
  target("contrast", as_values(as.list(values)), as_values(as.list(baseline)))
}

combination <- function(expression) target("linear", expression)

means_table <- function(factors = NULL, ...) target("means_table", factors, options = list(...))

contrasts_table <- function(factors, ...) target("contrasts_table", factors, options = list(...))

slopes_table <- function(variable, ...) target("slopes_table", variable, options = list(...))

as_targets <- function(targets) {
  unname(lapply(if (inherits(targets, "modavg_target")) list(targets) else targets, unclass))
}

table_of <- function(fit, name, arguments, ...) as_data_frame(ask(fit, name, arguments, list(...)))

audit <- function(fit, target, ...) table_of(fit, "compare", as_targets(target), audit = TRUE, ...)

report <- function(fit, file, targets = NULL, ...) {
  call <- match.call()
  call[c("fit", "file")] <- list(quote(fit), basename(file))
  python(
    "write_page",
    fit = handle(fit), path = path.expand(file), targets = as_targets(targets),
    options = python_options(list(...)), told = unlist(fit$about$notes),
    recipe = list(
      "library(modavg)", paste("fit <-", deparse1(fit$call)),
      if (!is.null(fit$delta)) sprintf("fit <- subset(fit, delta = %g)", fit$delta),
      deparse1(call)
    )
  )
  invisible(file)
}

ma_interval <- function(fit, targets, ...) {
  columns <- c("target", "estimate", "std_error", "lower", "upper", "method", "scale", "coverage")
  rows <- lapply(as_targets(targets), function(target) {
    list2DF(ask(fit, "interval", list(target), list(...))[columns])
  })
  do.call(rbind, rows)
}

ma_compare <- function(fit, target, ...) table_of(fit, "compare", as_targets(target), ...)

ma_models <- function(fit, top = 10) table_of(fit, "models", list(), top = top)

ma_terms <- function(fit) table_of(fit, "terms", list())

ma_variances <- function(fit) table_of(fit, "variances", list())

ma_means <- function(fit, factors = NULL, ...) table_of(fit, "means", list(factors), ...)

ma_contrasts <- function(fit, factors, ...) table_of(fit, "contrasts", list(factors), ...)

ma_slopes <- function(fit, variable, ...) table_of(fit, "slopes", list(variable), ...)
