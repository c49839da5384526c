# Models of any class, as their estimates, covariance, log likelihood and counts.

try_or_null <- function(expression) tryCatch(suppressWarnings(expression), error = function(e) NULL)

is_reml <- function(model) {
  if (inherits(model, "merMod")) {
    return(lme4::isREML(model))
  }
  is.list(model) && !inherits(model, "gam") &&
    (identical(model[["method"]], "REML") || isTRUE(model[["modelInfo"]]$REML))
}

with_prefix <- function(x, prefix) stats::setNames(x, paste0(prefix, names(x), recycle0 = TRUE))

estimates_of <- function(model) {
  if (inherits(model, "glmmTMB")) {
    parts <- glmmTMB::fixef(model)
    varies <- length(all.vars(model$modelInfo$allForm$dispformula)) > 0
    return(c(
      parts$cond, with_prefix(parts$zi, "zero:"), if (varies) with_prefix(parts$disp, "dispersion:")
    ))
  }
  if (inherits(model, "unmarkedFit")) {
    return(unmarked::coef(model))
  }
  if (inherits(model, c("merMod", "lme"))) {
    return(nlme::fixef(model))
  }
  if (inherits(model, "polr")) {
    return(c(model$coefficients, model$zeta))
  }
  found <- stats::coef(model)
  if (!is.matrix(found)) {
    return(found)
  }
  stats::setNames(c(t(found)), t(outer(rownames(found), colnames(found), paste, sep = ":")))
}

covariance_of <- function(model) {
  if (inherits(model, "unmarkedFit")) {
    return(unmarked::vcov(model))
  }
  if (!inherits(model, "glmmTMB")) {
    return(with_separation(as.matrix(suppressMessages(stats::vcov(model))), model))
  }
  labels <- names(estimates_of(model))
  first <- seq_along(labels)
  matrix(stats::vcov(model, full = TRUE)[first, first], max(first), dimnames = list(labels, labels))
}

# Separated rows leave no residuals, so a sandwich is sure of where the fitter stopped. The model's
# own covariance, which survival keeps, is not.
with_separation <- function(covariance, model) {
  naive <- try_or_null(model[["naive.var"]])
  if (identical(dim(naive), dim(covariance))) {
    free <- which(diag(naive) > 1e4 * diag(covariance))
    covariance[free, free] <- covariance[free, free] + naive[free, free]
  }
  covariance
}

likelihood_of <- function(model) {
  if (inherits(model, "unmarkedFit")) {
    k <- length(model@opt$par)
    return(list(loglik = -model@negLogLike, n_params = k, n_obs = unmarked::sampleSize(model)))
  }
  if (inherits(model, "phylolm")) {
    return(list(loglik = model$logLik, n_params = model$p, n_obs = model$n))
  }
  loglik <- stats::logLik(model)
  n <- if (inherits(model, "coxph")) model$nevent else attr(loglik, "nobs")
  list(
    loglik = as.double(loglik), n_params = attr(loglik, "df"),
    n_obs = if (is.null(n)) stats::nobs(model) else n
  )
}

# Terms, offsets and random terms, as far as the model's formula shows them.
term_labels <- function(model) {
  of <- function(formula, pattern = "%s") {
    terms <- stats::terms(fixed_part(formula))
    bars <- sprintf("(%s)", as.character(if (has_bars(formula)) reformulas::findbars(formula)))
    sprintf(pattern, c(attr(terms, "term.labels"), labels_in(terms)[attr(terms, "offset")], bars))
  }
  if (inherits(model, "unmarkedFit")) {
    parts <- model@estimates@estimates
    patterns <- lapply(parts, function(part) paste0(part@short.name, "(%s)"))
    return(unlist(Map(of, model@formlist[names(parts)], patterns), use.names = FALSE))
  }
  forms <- if (inherits(model, "glmmTMB")) model$modelInfo$allForm
  c(
    of(stats::formula(model)),
    if (!is.null(forms)) c(of(forms$ziformula, "zero:%s"), of(forms$dispformula, "dispersion:%s"))
  )
}

as_fit <- function(model, name) {
  force(model)
  fit <- tryCatch(
    {
      estimates <- estimates_of(model)
      estimates <- estimates[!is.na(estimates)]
      covariance <- if (length(estimates)) covariance_of(model)
      labels <- if (is.null(rownames(covariance))) names(estimates) else rownames(covariance)
      c(likelihood_of(model), list(
        names = as.list(names(estimates)), estimate = numbers(c(estimates, numeric())),
        covariance = numbers(c(covariance, numeric())), covariance_names = as.list(labels)
      ))
    },
    error = function(error) {
      fail(
        sprintf("The model '%s' cannot be read: %s", name, conditionMessage(error)),
        "Give fitted models that have coef(), vcov() and logLik() methods."
      )
    }
  )
  family <- try_or_null(stats::family(model))
  formula <- try_or_null(stats::formula(model))
  kind <- if (is.list(family)) sub("[(].*", "", family$family)
  scaled <- inherits(model, c("lm", "gls", "phylolm")) &&
    !any(kind %in% c("binomial", "poisson", "Negative Binomial"))
  c(fit, list(
    rows = row_reader(model),
    name = name, terms = as.list(try_or_null(term_labels(model))), reml = is_reml(model),
    family = kind, link = if (is.list(family)) family$link, quasi = any(grepl("^quasi", kind)),
    df = if (scaled) fit$n_obs - min(length(fit$names), fit$n_params),
    response = if (length(formula) == 3 && !is_call_to(formula[[2]], "~")) deparse1(formula[[2]])
  ))
}
