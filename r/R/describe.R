# A model as Python needs it: R's own matrices, terms and groups, and functions for new rows.
#
# A `source` has the model `frame`; the `raw` variables in its rows, and how many values of each
# were `missing`; the `formula` of the mean, with its random terms, and those of `other` parts; the
# `contrasts`; the `offset` argument, unevaluated; the `family` and `link`; and what was `fitted`.

describe <- function(source, standardise = NULL) {
  source$standardised <- list()
  if (!is.null(standardise)) source <- standardised(source, standardise)
  fixed <- fixed_part(source$formula)
  random <- random_calls(source$formula)
  source$coded <- coded_variables(source, lapply(random, function(term) term[[2]][[3]]))
  list(
    formula = deparse1(source$formula),
    family = source$family,
    link = source$link,
    hurdle = source$hurdle,
    response = describe_response(source),
    weights = numbers(stats::model.weights(source$frame)),
    parts = lapply(c(list(mean = fixed), source$other), describe_columns, source),
    offset = describe_offset(fixed, source),
    random = lapply(random, describe_random, source),
    data = lapply(source$coded, as_column),
    row_names = row_names(source$frame),
    n_dropped = length(attr(source$frame, "na.action")),
    missing = as.list(source$missing),
    standardise = standardise,
    standardised = source$standardised,
    fitted = source$fitted
  )
}

row_names <- function(frame) {
  labels <- attr(frame, "row.names")
  if (is.integer(labels)) as.array(labels) else as.list(labels)
}

calls_in <- function(terms, which = "variables") as.list(attr(terms, which))[-1]

labels_in <- function(terms) as.character(calls_in(terms))

is_call_to <- function(call, names) {
  is.call(call) && is.name(call[[1]]) && as.character(call[[1]]) %in% names
}

# The raw variables, with those that the model reads as labels made factors.
coded_variables <- function(source, groups) {
  makers <- c("factor", "as.factor", "ordered", "as.ordered", "as.character", "relevel", "C")
  labelled <- Filter(function(call) is_call_to(call, makers), calls_in(attr(source$frame, "terms")))
  labelled <- unlist(lapply(c(lapply(labelled, `[[`, 2), groups), all.vars))
  Map(function(x, name) {
    if (is_discrete(x) || name %in% labelled) as_factor(x) else x
  }, source$raw, names(source$raw))
}

# From Python's numbers and level codes back to variables of the kinds that were fitted.
decoder <- function(source, names) {
  examples <- lapply(stats::setNames(nm = intersect(names, names(source$raw))), function(name) {
    coded <- source$coded[[name]]
    x <- source$raw[[name]][if (is.factor(coded)) match(levels(coded), coded) else 0]
    attr(x, "contrasts") <- NULL
    list(x = unname(x), discrete = is.factor(coded))
  })
  function(columns, n) {
    list2DF(nrow = n, Map(function(values, example) {
      values <- as.vector(values)
      if (example$discrete) example$x[values] else `attributes<-`(values, attributes(example$x))
    }, columns, examples[names(columns)]))
  }
}

# The terms of one part, which remember the fit as the whole frame's do.
terms_of <- function(formula, frame) {
  whole <- attr(frame, "terms")
  terms <- stats::delete.response(stats::terms(formula))
  places <- match(labels_in(terms), labels_in(whole))
  attr(terms, "predvars") <- as.call(c(quote(list), calls_in(whole, "predvars")[places]))
  environment(terms) <- environment(whole)
  terms
}

columns_of <- function(terms, frame) {
  own <- frame[match(labels_in(terms), labels_in(attr(frame, "terms")))]
  structure(own, terms = terms)
}

describe_columns <- function(formula, source) {
  terms <- terms_of(formula, source$frame)
  frame <- columns_of(terms, source$frame)
  given <- source$contrasts[intersect(names(source$contrasts), names(frame))]
  if (length(flat <- Filter(function(x) is_discrete(x) && length(unique(x)) < 2, frame))) {
    fail(sprintf("'%s' has only one level in the rows used.", names(flat)[1]), "Leave it out.")
  }
  matrix <- stats::model.matrix(terms, frame, if (length(given)) given)
  labels <- attr(terms, "term.labels")
  described <- lapply(seq_along(labels), describe_term, terms, frame)
  variables <- unique(unlist(lapply(described, `[[`, "variables")))
  list(
    matrix = matrix,
    names = as.list(colnames(matrix)),
    assign = numbers(attr(matrix, "assign")),
    intercept = attr(terms, "intercept") == 1,
    terms = described,
    variables = as.list(variables),
    encode = matrix_encoder(
      terms, stats::.getXlevels(terms, frame), attr(matrix, "contrasts"), decoder(source, variables)
    )
  )
}

describe_term <- function(i, terms, frame) {
  codes <- attr(terms, "factors")
  discrete <- vapply(frame, is_discrete, NA)
  # Without an intercept, model.matrix() gives the first factor a column for every level.
  if (!attr(terms, "intercept")) codes[which(codes > 0 & discrete)[1]] <- 2
  held <- codes[, i] > 0
  list(
    label = colnames(codes)[i],
    operands = as.list(rownames(codes)[held]),
    contrasted = as.list(rownames(codes)[codes[, i] == 1 & discrete]),
    variables = as.list(unique(unlist(lapply(calls_in(terms)[held], all.vars))))
  )
}

matrix_encoder <- function(terms, levels, contrasts, decode) {
  force(list(terms, levels, contrasts, decode))
  # An offset's variables are not sent with these, and its column is not used.
  for (i in attr(terms, "offset")) attr(terms, "predvars")[[i + 1]] <- quote(numeric(.n))
  for_python(function(columns, n) {
    rows <- decode(columns, n)
    environment(terms) <- list2env(list(.n = n), parent = environment(terms))
    frame <- suppressWarnings(stats::model.frame(terms, rows, na.action = NULL, xlev = levels))
    stats::model.matrix(terms, frame, contrasts)
  })
}

describe_offset <- function(formula, source) {
  terms <- terms_of(formula, source$frame)
  places <- attr(terms, "offset")
  calls <- c(calls_in(terms, "predvars")[places], source$offset)
  if (length(calls)) {
    argument <- if (!is.null(source$offset)) source$frame["(offset)"]
    fitted <- c(columns_of(terms, source$frame)[places], argument)
    variables <- unique(unlist(lapply(calls, all.vars)))
    list(
      matrix = cbind(as.double(Reduce(`+`, fitted))),
      names = list("the offset"),
      variables = as.list(variables),
      encode = offset_encoder(calls, environment(terms), decoder(source, variables))
    )
  }
}

offset_encoder <- function(calls, env, decode) {
  force(list(calls, env, decode))
  for_python(function(columns, n) {
    cbind(suppressWarnings(Reduce(`+`, lapply(calls, eval, decode(columns, n), env))))
  })
}

describe_random <- function(term, source) {
  structure <- deparse1(term[[1]])
  bar <- term[[2]]
  if (!structure %in% c("us", "diag")) {
    fail(sprintf("Our engines have no random terms of the kind %s().", structure), the_door)
  }
  c(describe_columns(stats::as.formula(call("~", bar[[2]])), source), list(
    label = deparse1(term),
    group = deparse1(bar[[3]]), by = as.list(all.vars(bar[[3]])), correlated = structure == "us"
  ))
}

describe_response <- function(source) {
  y <- source$frame[[1]]
  left <- source$formula[[2]]
  response <- list(name = deparse1(left))
  if (inherits(y, "Surv") || NCOL(y) > 2) {
    fail(
      sprintf("Our engines cannot fit the response %s.", response$name),
      "Name a function that can, as in fitter = survival::coxph."
    )
  }
  if (NCOL(y) == 2) {
    return(c(response, list(values = numbers(y[, 1] / rowSums(y)), trials = numbers(rowSums(y)))))
  }
  if (is.factor(y) || is.character(y)) {
    y <- factor(y)
    return(c(response, list(values = numbers(y != levels(y)[1]), labels = as.list(levels(y)))))
  }
  inside <- if (is.call(left) && !is.logical(y)) as_columns(source$inside)
  c(response, list(values = numbers(y), inside = inside))
}
