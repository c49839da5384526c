# Lists of fits, and MuMIn's tables and averages.
#
# `about` says what MuMIn made of the models: how many are candidates; their `criteria`, `loglik`
# and `n_params`, where known; which were `kept`; `c_hat`; whether they were `picked` by their fit;
# and whether nothing but a limit on size kept the global model out (`only_capped`).

from_list <- function(models, criterion, refit, call, env) {
  if (!length(models)) fail("The list has no models.", "Give fitted models, as in list(m1, m2).")
  require_same_data(models)
  rank <- attr(models, "rank")
  ranked <- ranking(rank, criterion, env)
  about <- list(picked = !is.null(rank) && has_gaps(names(models)), c_hat = ranked$c_hat)
  from_models(models, about, ranked$criterion, refit, call)
}

# A rescaled predictor or a recoded response may leave the likelihood as it was, and so pass the
# check of our refits. The rows may be in any order. Other counts of rows are refused later.
require_same_data <- function(models) {
  seen <- list()
  for (model in Filter(function(model) inherits(model, c("lm", "merMod", "glmmTMB")), models)) {
    frame <- as.list(try_or_null(stats::model.frame(model)))
    for (name in intersect(names(frame), names(seen))) {
      if (other_values(frame[[name]], seen[[name]])) {
        fail(
          sprintf("The models were fitted to different values of '%s'.", name),
          "Fit every model to the same data."
        )
      }
    }
    seen[names(frame)] <- frame
  }
}

other_values <- function(x, y) {
  sorted <- function(values) sort(if (is.numeric(x) && is.numeric(y)) c(values) else paste(values))
  length(x) == length(y) && !identical(x, y) &&
    !isTRUE(all.equal(sorted(x), sorted(y), check.attributes = FALSE))
}

# dredge() names its models by number.
has_gaps <- function(names) all(grepl("^[0-9]+$", names)) && !setequal(names, seq_along(names))

names_of <- function(models, otherwise = seq_along(models)) {
  names <- if (is.null(names(models))) character(length(models)) else names(models)
  ifelse(nzchar(names), names, otherwise)
}

from_models <- function(models, about, criterion, refit, call) {
  made <- if (refit && can_refit(models, about)) {
    or_else_null({
      sources <- lapply(models, function(model) reader_of(model)(model))
      model <- describe(with_data(union_source(sources), models[[1]]))
      counts <- lapply(models, likelihood_of)
      about$loglik <- numbers(vapply(counts, `[[`, 0, "loglik"))
      about$n_params <- numbers(vapply(counts, `[[`, 0, "n_params"))
      held <- lapply(sources, function(source) held_terms(source$formula, source$other))
      as_candidates(model, held, names_of(models), about, list(criterion = criterion), call)
    })
  }
  if (is.null(made)) through_the_door(models, about, criterion, call) else made
}

can_refit <- function(models, about) {
  is.null(about$c_hat) &&
    all(vapply(models, function(model) !is.null(reader_of(model)) && !is_reml(model), NA))
}

or_else_null <- function(expression) {
  tryCatch(expression, modavg_error = function(error) {
    message(error$cause, " So R's own fits are averaged, and there are no predictions or means.")
  })
}

through_the_door <- function(models, about, criterion, call) {
  fits <- unname(Map(as_fit, models, names_of(models)))
  on.exit(for (fit in fits) forget_model(fit$rows))
  new_modavg("as_given", list(models = fits, table = about, criterion = criterion), call)
}

# The criterion that MuMIn ranked by, unless the user names another.
ranking <- function(rank, criterion, env) {
  call <- attr(rank, "call")
  name <- if (is.null(call)) "AICc" else sub(".*::", "", deparse1(call[[1]]))
  c_hat <- if (name %in% c("QAIC", "QAICc")) unname(eval(call$chat, env))
  if (is.null(criterion)) {
    criterion <- if (is.null(call$k)) sub("^q", "", tolower(name)) else eval(call$k, env)
  }
  list(criterion = criterion, c_hat = c_hat)
}

dredge_again <- function(table, evaluate, env) {
  settings <- options(na.action = "na.fail")
  on.exit(options(settings))
  call <- attr(table, "call")
  call <- call[!names(call) %in% c("cluster", "trace", "extra")]
  call[[1]] <- quote(MuMIn::dredge)
  call[c("global.model", "evaluate")] <- list(attr(table, "global"), evaluate)
  suppressMessages(eval(call, env))
}

# The calls of all the models that dredge() tried, with those that were cut from its table.
calls_tried <- function(table, env) {
  terms <- attr(table, "terms")
  if (nrow(table) == 2^length(setdiff(terms, attr(terms, "interceptLabel")))) {
    return(attr(table, "model.calls"))
  }
  try_or_null(dredge_again(table, FALSE, env))
}

# The intervals need all the models that were tried. `kept` has the names of those to average.
from_table <- function(table, criterion, refit, call, env, kept = rownames(table)) {
  global <- attr(table, "global")
  tried <- if (!is.null(global)) calls_tried(table, env)
  ranked <- ranking(attr(table, "rank"), criterion, env)
  about <- function(table, names) {
    column <- function(name) numbers(table[[name]][match(names, rownames(table))])
    list(
      n_candidates = length(names), c_hat = ranked$c_hat, kept = numbers(names %in% kept),
      picked = is.null(tried) && has_gaps(names),
      only_capped = !is.null(global) && is.null(attr(table, "call")$subset),
      criteria = if (is.null(criterion)) column(which(names(table) == "delta") - 1),
      loglik = column("logLik"), n_params = column("df")
    )
  }
  made <- if (refit && !is.null(tried) && can_refit(list(global), ranked)) {
    or_else_null({
      model <- describe(with_data(reader_of(global)(global), global))
      held <- lapply(tried, terms_of_call, names(model$parts))
      if (anyDuplicated(held)) {
        fail("The models differ in more than terms, as when an offset is not in `fixed`.", the_door)
      }
      options <- list(criterion = ranked$criterion)
      as_candidates(model, held, names(tried), about(table, names(tried)), options, call)
    })
  }
  if (!is.null(made)) {
    return(made)
  }
  whole <- if (length(tried) > nrow(table)) dredge_again(table, TRUE, env) else table
  models <- MuMIn::get.models(whole, TRUE)
  size <- function(model) sum(!is.na(estimates_of(model)))
  if (!is.null(global) && all(vapply(models, size, 0) < size(global))) models$global <- global
  from_models(models, about(whole, rownames(whole)), ranked$criterion, refit && is.null(tried), call)
}

# dredge() keeps the random terms in every model, so they need not be named.
terms_of_call <- function(call, parts) {
  mean <- if (is.null(call[["fixed"]])) "formula" else "fixed"
  arguments <- c(mean = mean, zero = "ziformula", dispersion = "dispformula")
  unlist(lapply(parts, function(part) {
    formula <- call[[arguments[[part]]]]
    if (is_call_to(formula, "~")) part_labels(formula, part)
  }))
}

from_average <- function(average, criterion, refit, call, env) {
  models <- attr(average, "modelList")
  kept <- if (is.null(models)) attr(average, "model.calls") else models
  for (name in all.vars(average$call$object)) {
    table <- get0(name, env)
    if (inherits(table, "model.selection") && is_source(table, kept, average)) {
      return(from_table(table, criterion, refit, call, env, names(kept)))
    }
  }
  if (is.null(models)) models <- lapply(kept, eval, env)
  from_list(structure(models, rank = attr(average, "rank")), criterion, refit, call, env)
}

is_source <- function(table, kept, average) {
  rows <- match(names(kept), rownames(table))
  !anyNA(rows) && isTRUE(all.equal(sort(table$logLik[rows]), sort(average$msTable$logLik)))
}
