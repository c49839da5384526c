# Candidates that are named one by one, as a global model and the terms that each holds.

# In I(a | b) the bar means "or".
has_bars <- function(call) {
  any(c("|", "||") %in% all.names(call)) && !is_call_to(call, "I") &&
    (is_call_to(call, c("|", "||")) || any(vapply(as.list(unclass(call))[-1], has_bars, NA)))
}

# nobars() is not given the response: it makes no formula of log(y) ~ (1 | g).
fixed_part <- function(formula) {
  last <- length(formula)
  if (has_bars(formula[[last]])) formula[[last]] <- reformulas::nobars(formula[c(1, last)])[[2]]
  formula
}

# Random terms with their structure, as in us(1 | site). Nested ones are written out.
random_calls <- function(formula) {
  if (has_bars(formula)) {
    bars <- reformulas::splitForm(formula)
    unname(Map(function(kind, bar) call(kind, bar), bars$reTrmClasses, bars$reTrmFormulas))
  }
}

part_labels <- function(formula, part) {
  labels <- attr(stats::terms.formula(formula), "term.labels")
  if (part == "mean") labels else paste0(part, ":", labels, recycle0 = TRUE)
}

held_terms <- function(formula, other = NULL) {
  parts <- c(list(mean = fixed_part(formula)), other)
  c(unlist(Map(part_labels, parts, names(parts))), vapply(random_calls(formula), deparse1, ""))
}

require_alike <- function(aspects) {
  for (what in names(aspects[[1]])) {
    if (length(unique(lapply(aspects, `[[`, what))) > 1) {
      fail(
        sprintf("The candidates differ in their %s.", what),
        sprintf("Give every candidate the same %s.", what)
      )
    }
  }
}

union_formula <- function(formulas) {
  fixed <- lapply(formulas, function(formula) stats::terms(fixed_part(formula)))
  shared <- lapply(fixed, function(terms) {
    list(
      response = if (attr(terms, "response")) terms[[2]], intercept = attr(terms, "intercept"),
      offset = sort(labels_in(terms)[attr(terms, "offset")])
    )
  })
  require_alike(shared)
  labels <- unique(c(unlist(lapply(fixed, attr, "term.labels")), shared[[1]]$offset))
  random <- lapply(unique(unlist(lapply(formulas, random_calls))), function(term) {
    if (is_call_to(term, "us")) call("(", term[[2]]) else term
  })
  terms <- c(if (!shared[[1]]$intercept) 0 else if (!length(labels)) 1, lapply(labels, str2lang))
  union <- formulas[[1]]
  union[[length(union)]] <- Reduce(function(sum, term) call("+", sum, term), c(terms, random))
  union
}

# Of fitted models. Its frame is made of their frames' columns, so nothing is evaluated again.
union_source <- function(sources) {
  require_alike(lapply(sources, function(source) {
    list(
      rows = attr(source$frame, "row.names"), weights = stats::model.weights(source$frame),
      offset = source$offset, family = sub("[(].*", "", source$family), link = source$link,
      parts = names(source$other)
    )
  }))
  union <- sources[[1]]
  union$formula <- union_formula(lapply(sources, `[[`, "formula"))
  for (part in names(union$other)) {
    union$other[[part]] <- union_formula(lapply(sources, function(source) source$other[[part]]))
  }
  union$frame <- union_frame(lapply(sources, `[[`, "frame"), union$formula, union$other)
  contrasts <- do.call(c, unname(lapply(sources, `[[`, "contrasts")))
  union$contrasts <- contrasts[!duplicated(names(contrasts))]
  union
}

union_frame <- function(frames, formula, other) {
  pooled <- function(of) do.call(c, Map(of, unname(frames), lapply(frames, attr, "terms")))
  terms <- stats::terms(frame_formula(formula, other))
  places <- match(labels_in(terms), pooled(function(frame, own) labels_in(own)))
  columns <- pooled(function(frame, own) as.list(frame)[seq_along(calls_in(own))])[places]
  calls <- pooled(function(frame, own) calls_in(own, "predvars"))[places]
  attr(terms, "predvars") <- as.call(c(quote(list), calls))
  first <- frames[[1]]
  structure(
    c(columns, as.list(first)[intersect(c("(weights)", "(offset)"), names(first))]),
    class = "data.frame", row.names = attr(first, "row.names"), terms = terms,
    na.action = attr(first, "na.action")
  )
}

as_candidates <- function(model, held, names, about, options, call) {
  labels <- unique(unlist(held))
  members <- matrix(FALSE, length(held), length(labels))
  members[cbind(rep(seq_along(held), lengths(held)), match(unlist(held), labels))] <- TRUE
  listed <- list(names = as.list(names), labels = as.list(labels), members = members)
  arguments <- list(model = model, listed = listed, table = about, options = rules(options))
  new_modavg("as_candidates", arguments, call)
}
