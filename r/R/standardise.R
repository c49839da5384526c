# Put the centres and units that Python chooses into the calls that make the frame's columns.

standardised <- function(source, how) {
  terms <- attr(source$frame, "terms")
  formulas <- c(fixed_part(source$formula), source$other)
  slopes <- lapply(random_calls(source$formula), function(term) call("~", term[[2]][[2]]))
  used <- unlist(lapply(c(formulas, slopes), function(formula) {
    labels_in(stats::delete.response(stats::terms(stats::as.formula(formula))))
  }))
  evaluate <- function(call) eval(call, source$raw, environment(terms))
  measure <- function(values, label) {
    found <- python("standardised", values = numbers(values), how = how)
    source$standardised[[label]] <<- found
    found
  }
  scaled <- function(call) {
    if (is_call_to(call, "*") && all(lengths(lapply(call[-1], all.vars)))) {
      call[-1] <- lapply(call[-1], scaled)
    } else if (reaches_inside(call)) {
      call[[2]] <- scaled(call[[2]])
    } else if (NCOL(x <- evaluate(call)) == 1 && !is.null(by <- measure(x, deparse1(call)))) {
      call <- bquote((as.double(.(call)) - .(by$centre)) / .(by$unit))
    }
    call
  }
  for (i in setdiff(which(labels_in(terms) %in% used), attr(terms, "offset"))) {
    x <- source$frame[[i]]
    name <- names(source$frame)[i]
    if (!is_discrete(x)) {
      attr(terms, "predvars")[[i + 1]] <- scaled(attr(terms, "predvars")[[i + 1]])
      source$frame[[i]] <- evaluate(attr(terms, "predvars")[[i + 1]])
    } else if (nlevels(x <- factor(x)) == 2) {
      contrast <- 0:1 - measure(as.integer(x) - 1, name)$centre
      source$contrasts[[name]] <- matrix(contrast, dimnames = list(levels(x), levels(x)[2]))
    }
  }
  attr(source$frame, "terms") <- terms
  source
}

# Powers and products are formed from standardised variables.
reaches_inside <- function(call) {
  is_call_to(call, c("I", "(")) ||
    is_call_to(call, "^") && is.numeric(call[[3]]) && call[[3]] >= 2 && call[[3]] %% 1 == 0 ||
    is_call_to(call, "poly") && isTRUE(eval(call$raw))
}
