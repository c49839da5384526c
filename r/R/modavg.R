modavg <- function(x, ...) UseMethod("modavg", if (is_formula_list(x)) x[[1]] else x)

is_formula_list <- function(x) {
  is.list(x) && !is.object(x) && length(x) > 0 && all(vapply(x, inherits, NA, "formula"))
}

modavg.default <- function(x, ..., standardise = NULL) {
  as_global(describe(source_of(x), standardise), list(...), generic_call(match.call()))
}

modavg.formula <- function(x, data, family = "gaussian", link = NULL, weights = NULL,
                           weights_are = NULL, zero_inflation = NULL, hurdle = NULL,
                           dispersion = NULL, standardise = NULL, fitter = NULL, ...) {
  call <- generic_call(match.call())
  if (missing(data)) fail("There are no data.", "Give them, as in modavg(y ~ x, data).")
  if (!is.null(fitter)) {
    if (length(ours <- intersect(names(call), names(formals(modavg.formula))[3:10]))) {
      fail(
        sprintf("%s cannot be given with fitter, as the function says what the model is.", ours[1]),
        "Leave it out, and have the function see to it."
      )
    }
    return(by_fitter(x, data, match.fun(fitter), list(...), call))
  }
  if (!is.null(zero_inflation) && !is.null(hurdle)) {
    fail("A model cannot have both zero inflation and a hurdle.", "Give one of them.")
  }
  other <- c(zero = zero_inflation, zero = hurdle, dispersion = dispersion)
  formulas <- if (is.list(x)) x else list(x)
  source <- from_formulas(formulas, data, family, link, substitute(weights), as.list(other))
  source$hurdle <- !is.null(hurdle)
  model <- describe(source, standardise)
  rows <- if (!is.null(model$weights)) rows_in(source$frame, attr(data, "row.names"))
  table <- if (!is.null(rows)) as.data.frame(data)[rows, , drop = FALSE]
  model$weighing <- list(weights_are = weights_are, table = as_columns(table))
  if (!is.list(x)) {
    return(as_global(model, list(...), call))
  }
  as_candidates(model, source$held, formula_names(x), list(), list(...), call)
}

formula_names <- function(formulas) names_of(formulas, vapply(formulas, deparse1, ""))

modavg.list <- function(x, criterion = NULL, refit = TRUE, ...) {
  no_options(...)
  from_list(x, criterion, refit, generic_call(match.call()), parent.frame())
}

modavg.model.selection <- function(x, criterion = NULL, refit = TRUE, ...) {
  no_options(...)
  from_table(x, criterion, refit, generic_call(match.call()), parent.frame())
}

modavg.averaging <- function(x, criterion = NULL, refit = TRUE, ...) {
  no_options(...)
  from_average(x, criterion, refit, generic_call(match.call()), parent.frame())
}

generic_call <- function(call) {
  call[[1]] <- quote(modavg)
  names(call)[names(call) == "x"] <- ""
  call
}

no_options <- function(...) {
  if (...length()) {
    fail(
      "These models are fitted already, so their only options are criterion and refit.",
      "Give rules on terms to dredge(), or give modavg() the global model."
    )
  }
}

rules <- function(options) {
  predicate <- options[["predicate"]]
  if (is.function(predicate)) {
    options$predicate <- for_python(function(terms) {
      if (predicate(as.character(unlist(terms)))) TRUE else FALSE
    })
  }
  if (is.function(options[["criterion"]])) options$criterion <- for_python(options$criterion)
  if (!is.null(names(options[["requires"]]))) options$requires <- as.list(options$requires)
  python_options(options)
}

as_global <- function(model, options, call) {
  new_modavg("as_global", list(model = model, options = rules(options)), call)
}

by_fitter <- function(formula, data, fitter, options, call) {
  home <- environment(if (is.list(formula)) formula[[1]] else formula)
  complete <- NULL
  fit <- for_python(function(text, rows) {
    if (is.null(complete)) complete <<- data[rows, , drop = FALSE] # every model has the same
    # The fit's call names these two, and vcov() or logLik() may look for them later.
    named <- list(fitter = fitter, rows = complete)
    env <- list2env(named, parent = home)
    as_fit(eval(bquote(fitter(.(stats::as.formula(text, env)), data = rows)), env), text)
  })
  texts <- if (is.list(formula)) {
    stats::setNames(lapply(formula, deparse1), make.unique(formula_names(formula)))
  } else {
    deparse1(formula)
  }
  arguments <- list(formula = texts, data = as_columns(data), n = nrow(data), fit = fit)
  new_modavg("by_fitter", c(arguments, list(options = rules(options))), call)
}
