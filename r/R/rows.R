# What the guard needs of a model that R has fitted. interop/r/rows.py reads it.

# A function for Python, which asks for the rows of the global model or of a few of the best.
row_reader <- function(model) {
  force(model)
  found <- list()
  function(kind) {
    read <- switch(kind, working = working_rows, described = described_rows, influence_rows)
    if (!kind %in% names(found)) found[kind] <<- list(try_or_null(read(model)))
    found[[kind]]
  }
}

# What was read stays, for after saveRDS().
forget_model <- function(reader) assign("model", NULL, environment(reader))

working_rows <- function(model) {
  if (inherits(model, "lm")) {
    list(
      matrix = stats::model.matrix(model)[, !is.na(stats::coef(model)), drop = FALSE],
      residuals = numbers(model$residuals), weights = numbers(model$weights),
      is_normal = stats::family(model)$family == "gaussian",
      counts = if (all(model[["y"]] %% 1 == 0)) numbers(model$prior.weights)
    )
  }
}

described_rows <- function(model) {
  if (!is.null(reader <- reader_of(model))) describe(with_data(reader(model), model))
}

influence_rows <- function(model) {
  # The first has a robust covariance already, and the second's scores lack their scale.
  if (!is.null(try_or_null(model[["naive.var"]])) || inherits(model, "nls")) {
    return(NULL)
  }
  labels <- names(which(!is.na(estimates_of(model))))
  if (inherits(model, "glmmTMB")) {
    found <- sandwich::estfun(model, full = TRUE) %*% stats::vcov(model, full = TRUE)
    return(list(matrix = found[, seq_along(labels), drop = FALSE]))
  }
  list(
    matrix = (sandwich::estfun(model) %*% covariance_of(model))[, labels, drop = FALSE],
    counts = numbers(try_or_null(stats::model.weights(stats::model.frame(model))))
  )
}
