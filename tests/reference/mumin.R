# Writes mumin.json, the values that R gives for the cases below. From the repository's root:
#   Rscript tests/reference/mumin.R
suppressMessages({ library(MuMIn); library(MASS); library(nlme); library(jsonlite) })
options(na.action = "na.fail", warn = 1)

case <- function(kind, id, data, formula, criterion = "aicc", family = "gaussian",
                 link = "identity", weights = NULL, keep = character(), max_terms = NULL,
                 delta = NULL, vcov = FALSE) {
  list(id = id, kind = kind, data = data, formula = formula, family = family, link = link,
       criterion = criterion, weights = weights, keep = I(keep), max_terms = max_terms,
       delta = delta, vcov = vcov)
}
linear <- function(...) case("linear", ...)
mixed <- function(...) case("mixed", ...)
generalised <- function(id, data, formula, family, link, ...) {
  case("glm", id, data, formula, family = family, link = link, ...)
}

cases <- list(
  linear("cement", "cement", "y ~ .", vcov = TRUE),
  linear("cement_aic", "cement", "y ~ x1 + x2 + x3 + x4", "aic"),
  linear("cement_offset", "cement", "y ~ x2 + x3 + x4 + offset(x1)", "bic"),
  linear("uscrime", "uscrime", "y ~ ."),
  linear("uscrime_max_terms", "uscrime", "log(y) ~ M + Ed + log(Po1) + NW + U2 + Ineq + Prob",
         "bic", max_terms = 3),
  linear("swiss", "swiss", "Fertility ~ .", "bic", vcov = TRUE),
  linear("swiss_delta", "swiss", "Fertility ~ .", delta = 4),
  linear("swiss_keep", "swiss", "Fertility ~ .", "aic", keep = "Examination"),
  linear("longley", "longley", "Employed ~ ."),
  linear("penguins_missing", "penguins",
         "body_mass_g ~ species + island + sex + bill_length_mm + flipper_length_mm + year"),
  linear("penguins_two_way", "penguins",
         "bill_depth_mm ~ species * sex + species * bill_length_mm + island", "aic", vcov = TRUE),
  linear("penguins_three_way", "penguins", "log(body_mass_g) ~ species * sex * bill_depth_mm"),
  linear("mtcars_square", "mtcars", "mpg ~ wt + I(wt^2) + log(hp) + sqrt(disp) + factor(cyl)"),
  linear("mtcars_poly", "mtcars", "mpg ~ poly(hp, 2) + wt + qsec + factor(gear)", "bic"),
  linear("mtcars_three_way", "mtcars", "mpg ~ wt * qsec * am", "aic"),
  linear("mtcars_weights", "mtcars", "mpg ~ wt * factor(am) + hp + qsec", weights = "carb",
         vcov = TRUE),
  linear("mtcars_keep_max_terms", "mtcars", "mpg ~ wt + hp + qsec + drat + am + factor(cyl)",
         keep = c("drat", "wt"), max_terms = 4),
  linear("airquality", "airquality",
         "log(Ozone) ~ Solar.R + Wind * Temp + I(Wind^2) + factor(Month)"),
  linear("trees_offset", "trees", "log(Volume) ~ log(Girth) + Height + offset(log(Height))", "aic"),

  generalised("birthwt_logit", "birthwt", "low ~ age + lwt + factor(race) + smoke + ht + ui",
              "binomial", "logit", vcov = TRUE),
  generalised("birthwt_probit", "birthwt", "low ~ age * smoke + lwt + ht", "binomial", "probit",
              "aic"),
  generalised("birthwt_cloglog", "birthwt", "low ~ age + lwt + smoke + ui", "binomial", "cloglog",
              "bic"),
  generalised("mtcars_logit", "mtcars", "vs ~ wt + drat + am", "binomial", "logit"),
  generalised("pima_labels", "pima", "type ~ npreg + glu + bp + bmi + ped + age", "binomial",
              "logit", "bic"),
  generalised("penguins_labels", "penguins", "sex ~ species + bill_length_mm + bill_depth_mm + year",
              "binomial", "probit"),
  generalised("esoph_cbind", "esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp",
              "binomial", "logit", "aic"),
  generalised("snails_cbind", "snails",
              "cbind(Deaths, N - Deaths) ~ Species * Exposure + Rel.Hum + Temp", "binomial",
              "cloglog"),
  generalised("ships_poisson", "ships_in_service",
              "incidents ~ type + factor(year) + factor(period) + offset(log(service))", "poisson",
              "log", vcov = TRUE),
  generalised("insurance_poisson", "insurance",
              "Claims ~ factor(District) + Group * Age + offset(log(Holders))", "poisson", "log",
              "aic"),
  generalised("warpbreaks_sqrt", "warpbreaks", "breaks ~ wool * tension", "poisson", "sqrt", "bic"),
  generalised("warpbreaks_identity", "warpbreaks", "breaks ~ wool * tension", "poisson",
              "identity"),
  generalised("mtcars_poisson_weights", "mtcars", "carb ~ hp + wt + am + qsec", "poisson", "log",
              "aic", weights = "gear"),
  generalised("quine_negative_binomial", "quine", "Days ~ Eth + Sex * Age + Lrn",
              "negative_binomial", "log"),
  generalised("warpbreaks_negative_binomial", "warpbreaks", "breaks ~ wool * tension",
              "negative_binomial", "log", "aic"),
  generalised("trees_gamma_log", "trees", "Volume ~ log(Girth) * log(Height)", "gamma", "log"),
  generalised("airquality_gamma_log", "airquality", "Ozone ~ Solar.R + Wind + Temp + Month + Day",
              "gamma", "log", "bic"),
  generalised("mtcars_gamma_inverse", "mtcars", "mpg ~ wt + hp + qsec + factor(cyl)", "gamma",
              "inverse", "aic"),
  generalised("warpbreaks_gamma_inverse", "warpbreaks", "breaks ~ wool * tension", "gamma",
              "inverse"),
  generalised("ships_quasipoisson", "ships_in_service",
              "incidents ~ type + factor(year) + factor(period) + offset(log(service))",
              "quasipoisson", "log"),
  generalised("quine_quasipoisson", "quine", "Days ~ Eth * Sex + Age + Lrn", "quasipoisson", "log",
              "aic"),
  generalised("esoph_quasibinomial", "esoph", "cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp",
              "quasibinomial", "logit", "aic"),
  generalised("orobanche_quasibinomial", "orobanche", "cbind(y, n - y) ~ seed * root",
              "quasibinomial", "logit"),

  mixed("orthodont_intercept", "orthodont", "distance ~ age * Sex + I(age^2) + (1 | Subject)"),
  mixed("oats_intercept", "oats", "Y ~ V * N + (1 | B)", "aic"),
  mixed("orthodont_slope", "orthodont", "distance ~ age * Sex + (age | Subject)", "aic",
        keep = "age"),
  mixed("sleepstudy_slope", "sleepstudy", "Reaction ~ Days + I(Days^2) + (Days | Subject)", "bic",
        keep = "Days")
)

read_data <- function(name) {
  paths <- file.path(c("src/modavg/datasets", "tests/reference/data"), paste0(name, ".csv"))
  data <- read.csv(paths[file.exists(paths)], na.strings = "")
  # The radix method sorts by code point, as Python does, whatever the locale.
  as_factor <- function(x) factor(x, sort(unique(x), method = "radix"))
  data[] <- lapply(data, function(x) if (is.character(x)) as_factor(x) else x)
  data
}

# dredge refits by evaluating the model's call, which finds its rows in the global `complete`.
fit_global <- function(spec, fixed) {
  if (spec$kind == "mixed") {
    random <- as.formula(sub(".*\\(([^()]*\\|[^()]*)\\)$", "~ \\1", spec$formula))
    control <- list(msTol = 1e-14, tolerance = 1e-12, niterEM = 200, msMaxIter = 500)
    return(eval(bquote(lme(.(fixed), complete, .(random), method = "ML", control = .(control)))))
  }
  # At this tolerance glm.nb may warn of its alternation limit: theta then moves only by rounding.
  control <- quote(glm.control(epsilon = 1e-14, maxit = 200))
  family <- call(sub("gamma", "Gamma", sub("quasi", "", spec$family)), spec$link)
  fit <- switch(spec$family,
    gaussian = bquote(lm(.(fixed), data = complete)),
    negative_binomial = bquote(glm.nb(.(fixed), data = complete, control = .(control))),
    bquote(glm(.(fixed), family = .(family), data = complete, control = .(control)))
  )
  if (!is.null(spec$weights)) fit$weights <- as.name(spec$weights)
  eval(fit, globalenv())
}

# Each model's predictions and their standard errors: link scale, then response scale.
predictor <- function(spec, rows, c_hat) function(model) {
  stopifnot(!isFALSE(model$converged))
  at <- function(type) switch(spec$kind,
    linear = predict(model, rows, se.fit = TRUE),
    mixed = predict(model, rows, level = 0, se.fit = TRUE),
    glm = predict(model, rows, type = type, se.fit = TRUE, dispersion = c_hat)
  )[c("fit", "se.fit")]
  link <- at("link")
  values <- unlist(c(link, if (spec$kind == "glm") at("response") else link))
  setNames(values, paste0("predicted", 1:12))
}

# Which terms each model of a selection table holds, without intercept and offsets.
held_terms <- function(table) {
  labels <- grep("^(\\(Intercept\\)|offset\\()", attr(table, "terms"), value = TRUE, invert = TRUE)
  !is.na(as.data.frame(table)[labels])
}

all_subsets <- function(spec, global, rows, c_hat) {
  offsets <- grep("^offset\\(", getAllTerms(global), value = TRUE)
  rank <- c(aic = "AIC", aicc = "AICc", bic = "BIC")[[spec$criterion]]
  options <- list(rank = rank, extra = list(at = predictor(spec, rows, c_hat)))
  if (length(c(spec$keep, offsets))) options$fixed <- c(as.character(spec$keep), offsets)
  if (spec$kind == "mixed") options$ct.args <- list(adjustSigma = FALSE)
  if (!is.null(c_hat)) {
    options[c("rank", "chat", "ct.args")] <- list(paste0("Q", rank), c_hat, list(dispersion = c_hat))
  }
  table <- suppressMessages(do.call(dredge, c(list(global), options), envir = globalenv()))
  held <- held_terms(table)
  wanted <- rowSums(held) <= min(spec$max_terms, Inf)
  for (square in grep("^I\\(.*\\^2\\)$", colnames(held), value = TRUE)) {
    wanted <- wanted & (held[, sub("^I\\((.*)\\^2\\)$", "\\1", square)] | !held[, square])
  }
  table <- table[wanted, , recalc.delta = TRUE]
  list(table = table[table$delta < min(spec$delta, Inf), ], rank = options$rank)
}

list_models <- function(table, rank) {
  held <- held_terms(table)
  frame <- as.data.frame(table)
  lapply(seq_len(if (nrow(table) > 128) 30 else nrow(table)), function(i) list(
    terms = I(colnames(held)[held[i, ]]), n_params = frame$df[i], loglik = frame$logLik[i],
    criterion = frame[[rank]][i], weight = as.numeric(frame$weight)[i]
  ))
}

list_coefficients <- function(average, full) {
  values <- coefTable(average, full = full, adjust.se = FALSE)
  limits <- confint(average, full = full)
  sapply(rownames(values), simplify = FALSE, function(name) list(
    estimate = values[name, 1], std_error = values[name, 2],
    lower = limits[name, 1], upper = limits[name, 2]
  ))
}

# As predict.averaging does, without holding every fitted model in memory.
average_predictions <- function(table, first) {
  column <- function(i) as.data.frame(table)[[paste0("at.predicted", i)]]
  weights <- as.numeric(Weights(table))
  values <- sapply(first + 0:2, function(i) par.avg(column(i), column(i + 3), weights)[1:2])
  list(estimate = values[1, ], std_error = values[2, ])
}

run <- function(spec) {
  message(spec$id)
  data <- read_data(spec$data)
  used <- c(all.vars(terms(as.formula(spec$formula), data = data)), spec$weights)
  positions <- which(complete.cases(data[used]))
  complete <<- droplevels(data[positions, ])
  fixed <- as.formula(sub(" \\+ \\([^()]*\\|[^()]*\\)$", "", spec$formula), globalenv())
  fixed <- formula(terms(fixed, data = complete))
  global <- fit_global(spec, fixed)
  c_hat <- if (startsWith(spec$family, "quasi")) {
    sum(residuals(global, "pearson")^2) / df.residual(global)
  }
  stopifnot(c_hat > 1)
  at <- c(1, nrow(complete) %/% 2, nrow(complete))
  found <- all_subsets(spec, global, complete[at, ], c_hat)
  table <- found$table
  average <- model.avg(table)
  spec["vcov"] <- list(if (spec$vcov) {
    covariance <- vcov(model.avg(get.models(table, TRUE), rank = found$rank), full = TRUE)
    list(names = rownames(covariance), matrix = unname(covariance))
  })
  c(spec, list(
    n_obs = nrow(complete), n_models = nrow(table), c_hat = c_hat, theta = global$theta,
    levels = lapply(Filter(is.factor, model.frame(fixed, complete)), levels),
    models = list_models(table, found$rank),
    term_weights = as.list(c(sw(table))[colnames(held_terms(table))]),
    full = list_coefficients(average, TRUE), conditional = list_coefficients(average, FALSE),
    predictions = list(rows = positions[at] - 1, link = average_predictions(table, 1),
                       response = average_predictions(table, 7))
  ))
}

versions <- sapply(c("base", "MuMIn", "MASS", "nlme"), packageDescription, fields = "Version")
as_json <- function(x) toJSON(x, auto_unbox = TRUE, digits = I(17), null = "null")
results <- vapply(cases, function(spec) as_json(run(spec)), "")
writeLines(c(paste0('{"versions":', as_json(as.list(versions)), ',"cases":['),
             paste(results, collapse = ",\n"), "]}"), "tests/reference/mumin.json")
