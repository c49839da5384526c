# Each class of model that our engines fit, and a formula with its data, as a `source`.

the_door <- "Average R's own fits instead, with modavg(MuMIn::dredge(model))."

reader_of <- function(model) {
  switch(class(model)[1],
    lm = ,
    aov = ,
    glm = ,
    negbin = from_lm,
    lmerMod = ,
    lmerModLmerTest = ,
    glmerMod = from_lme4,
    glmmTMB = from_glmmtmb,
    lme = from_lme
  )
}

source_of <- function(model) {
  if (is.character(model) || is.data.frame(model)) {
    fail("The first argument is not a model.", "Give a fitted one, or a formula.")
  }
  if (is.null(reader <- reader_of(model))) {
    fail(sprintf("Our engines do not fit models of class '%s'.", class(model)[1]), the_door)
  }
  if (is_reml(model)) {
    message("REML cannot compare fixed effects, so the model is refitted by ML.")
    model <- by_ml(model)
  }
  source <- reader(model)
  loglik <- stats::logLik(model)
  estimates <- estimates_of(model)
  source$fitted <- list(
    loglik = as.double(loglik), n_params = attr(loglik, "df"),
    coefficients = as.list(estimates[!is.na(estimates)]),
    nAGQ = if (inherits(model, "glmerMod")) lme4::getME(model, "devcomp")$dims[["nAGQ"]]
  )
  with_data(source, model)
}

with_data <- function(source, model) {
  call <- stats::getCall(model)
  data <- if (is.list(model) && is.data.frame(model[["data"]])) model[["data"]]
  if (is.null(data)) {
    data <- tryCatch(eval(call$data, environment(stats::formula(model))), error = function(e) NULL)
  }
  with_variables(source, data)
}

by_ml <- function(model) {
  if (isS4(model)) {
    return(lme4::refitML(model))
  }
  call <- stats::getCall(model)
  changes <- if (inherits(model, "lme")) {
    list(method = "ML", fixed = stats::formula(model), data = model$data)
  } else {
    list(REML = FALSE, formula = model$modelInfo$allForm$formula, offset = NULL)
  }
  call[[1]] <- if (inherits(model, "lme")) quote(nlme::lme) else quote(glmmTMB::glmmTMB)
  call <- as.call(c(as.list(call)[!names(call) %in% names(changes)], Filter(length, changes)))
  tryCatch(eval(call, environment(stats::formula(model))), error = function(error) {
    fail(paste("The model could not be refitted:", conditionMessage(error)), "Fit it by ML.")
  })
}

family_of <- function(family) list(family = family$family, link = family$link)

from_lm <- function(model) {
  c(family_of(stats::family(model)), list(
    frame = stats::model.frame(model), formula = stats::formula(stats::terms(model)),
    contrasts = model$contrasts, offset = model$call$offset
  ))
}

from_lme4 <- function(model) {
  c(family_of(stats::family(model)), list(
    frame = stats::model.frame(model), formula = stats::formula(model),
    contrasts = attr(lme4::getME(model, "X"), "contrasts"), offset = stats::getCall(model)$offset
  ))
}

# glmmTMB has moved its `offset` argument into the formula.
from_glmmtmb <- function(model) {
  forms <- model$modelInfo$allForm
  other <- list(zero = forms$ziformula, dispersion = forms$dispformula)
  if (identical(other$zero[[2]], quote(.))) other$zero <- fixed_part(forms$formula)[-2]
  other <- other[c(!identical(other$zero[[2]], 0), length(all.vars(other$dispersion)) > 0)]
  matrices <- lapply(c("X", "Xzi", "Xdisp"), glmmTMB::getME, object = model)
  c(family_of(stats::family(model)), list(
    frame = model$frame, formula = forms$formula, other = plain_parts(other, the_door),
    contrasts = do.call(c, lapply(matrices, attr, "contrasts"))
  ))
}

plain_parts <- function(formulas, remedy) {
  Map(function(formula, part) {
    formula <- stats::as.formula(formula)
    if (any(c("|", "||", "offset") %in% all.names(formula))) {
      fail(sprintf("Our engines have no random terms or offsets in the %s part.", part), remedy)
    }
    formula
  }, formulas, names(formulas))
}

from_lme <- function(model) {
  blocks <- rev(model$modelStruct$reStruct)
  kinds <- vapply(blocks, function(block) class(block)[1], "")
  if (length(model$modelStruct) > 1 || !all(kinds %in% c("pdLogChol", "pdSymm", "pdDiag"))) {
    fail("Our engines lack this model's correlation or variance structure.", the_door)
  }
  formula <- stats::formula(stats::terms(model))
  groups <- nlme::getGroupsFormula(model, asList = TRUE)
  group <- NULL
  for (name in names(groups)) {
    inner <- groups[[name]][[2]]
    group <- if (is.null(group)) inner else call(":", inner, group)
    bar <- call("|", stats::formula(blocks[[name]])[[2]], group)
    term <- call(if (kinds[[name]] == "pdDiag") "diag" else "(", bar)
    formula[[3]] <- call("+", formula[[3]], term)
  }
  if (is.null(model$data)) fail("The model does not hold its data.", "Fit it with data =.")
  rows <- as.data.frame(model$data)[rownames(model$fitted), , drop = FALSE]
  frame <- stats::model.frame(frame_formula(formula), rows, drop.unused.levels = TRUE)
  attr(frame, "na.action") <- model$na.action
  list(family = "gaussian", frame = frame, formula = formula, contrasts = model$contrasts)
}

# One formula with every variable of the mean, the random terms and the other parts.
frame_formula <- function(formula, other = NULL) {
  whole <- fixed_part(formula)
  bars <- lapply(random_calls(formula), `[[`, 2)
  for (part in c(lapply(bars, reformulas::subbars), lapply(other, `[[`, 2))) {
    whole[[3]] <- call("+", whole[[3]], part)
  }
  environment(whole) <- environment(formula)
  whole
}

# With `.` written out: it stands for every column that is not `taken`, a response or a group.
without_dot <- function(formula, data, taken) {
  if (length(formula) != 3) fail("The formula has no response.", "Write it like y ~ a + b.")
  if ("." %in% all.vars(formula)) {
    bars <- if (has_bars(formula)) reformulas::findbars(formula)
    taken <- c(taken, unlist(lapply(bars, function(bar) all.vars(bar[[3]]))))
    fixed <- stats::terms(fixed_part(formula), data = data[setdiff(names(data), taken)])
    formula[[3]] <- Reduce(
      function(sum, bar) call("+", sum, call("(", bar)), bars, stats::formula(fixed)[[3]]
    )
  }
  formula
}

# na.omit() copies even a frame that is complete.
omit_missing <- function(frame) if (anyNA(frame, recursive = TRUE)) stats::na.omit(frame) else frame

# `formulas` are the candidates, or else the global model alone.
from_formulas <- function(formulas, data, family, link, weights, other) {
  if (!is.data.frame(data)) fail("data is not a data frame.", "Convert it with as.data.frame().")
  values <- eval(weights, data, environment(formulas[[1]]))
  if (is.character(values) && length(values) == 1) values <- eval(weights <- as.name(values), data)
  formulas <- lapply(formulas, without_dot, data, all.vars(weights))
  formula <- if (length(formulas) == 1) formulas[[1]] else union_formula(formulas)
  other <- plain_parts(other, "Leave them out.")
  parts_of <- function(own) lapply(other, function(part) stats::update(fixed_part(own)[-2], part))
  held <- lapply(formulas, function(own) held_terms(own, parts_of(own)))
  other <- parts_of(formula)
  frame <- tryCatch(
    do.call(stats::model.frame, list(
      frame_formula(formula, other), quote(data),
      weights = values, na.action = omit_missing, drop.unused.levels = TRUE
    )),
    error = function(error) {
      fail(
        paste0("The formula cannot be applied to the data: ", conditionMessage(error), "."),
        "Check its names. For terms such as s(x), name a function to fit them: fitter = mgcv::gam."
      )
    }
  )
  if (is.character(family) && identical(family, "Gamma")) family <- stats::Gamma
  if (is.function(family)) family <- family()
  named <- if (is.character(family)) list(family = family) else family_of(family)
  if (!is.null(link)) named$link <- link
  with_variables(c(named, list(frame = frame, formula = formula, other = other, held = held)), data)
}

# Row names stay numbers where they can: a million strings take longer than the fits.
rows_in <- function(frame, labels) {
  own <- attr(frame, "row.names")
  if (identical(own, labels)) seq_along(own) else match(own, labels)
}

# Add the variables that the frame was made of. Those that cannot be found are left out, and new
# rows are then refused.
with_variables <- function(source, data) {
  frame <- source$frame
  terms <- attr(frame, "terms")
  names <- unique(c(all.vars(attr(terms, "variables")), all.vars(source$offset)))
  find <- function(name) {
    tryCatch(eval(as.name(name), data, environment(terms)), error = function(error) NULL)
  }
  n <- if (is.data.frame(data)) nrow(data) else nrow(frame) + length(attr(frame, "na.action"))
  whole <- lapply(stats::setNames(nm = names), find)
  whole <- Filter(function(x) is.atomic(x) && length(x) == n, whole)
  raw <- Filter(function(x) NCOL(x) == 1, as.list(frame)[intersect(names, names(frame))])
  raw <- lapply(raw, function(x) if (is.null(dim(x))) x else x[, 1])
  if (length(others <- setdiff(names(whole), names(raw)))) {
    rows <- rows_in(frame, if (is.data.frame(data)) attr(data, "row.names") else seq_len(n))
    if (!anyNA(rows)) raw[others] <- lapply(whole[others], `[`, rows)
  }
  gaps <- vapply(whole, function(x) if (anyNA(x)) sum(is.na(x)) else 0, 0)
  right <- c(unlist(lapply(calls_in(terms)[-1], all.vars)), all.vars(source$offset))
  c(source, list(
    raw = raw[intersect(right, names(raw))],
    inside = raw[intersect(all.vars(source$formula[[2]]), names(raw))],
    missing = gaps[gaps > 0]
  ))
}
