# Writes r_matrices.json: R's model matrices, at the training rows and at new rows.
# Run from this folder: Rscript r_matrices.R
library(splines)
set.seed(1)
draw <- function(n, spread) data.frame(
  y = round(rnorm(n), 3), x = round(runif(n, 2 - spread, 2 + spread), 3), z = round(rnorm(n), 3),
  k = rep_len(c(2, 10, 3, 3, 2), n), f = rep_len(c("b", "a"), n), g = rep_len(c("w", "u", "v"), n)
)
train <- draw(18, 1)
new <- draw(6, 1.9)
formulas <- c(
  "y ~ .", "y ~ f * g", "y ~ x * g + z", "y ~ 0 + g + x", "y ~ g / x", "y ~ f / g", "y ~ x:g",
  "y ~ x:z + f", "y ~ (x + z + f)^2 - x:z", "y ~ x * f * g", "y ~ f + x %in% f", "y ~ x + -1",
  "y ~ I(k^2) + log(x) + sqrt(x)", "y ~ factor(k) * x", "y ~ poly(x, 3) * f", "y ~ scale(x) + z",
  "y ~ bs(x, df = 5)", "y ~ bs(x, knots = c(1.8, 2.2), degree = 2)", "y ~ z + offset(log(x))",
  "y ~ relevel(factor(g), ref = 'v')", "y ~ ifelse(z > 0 & x < 2.5, x, -x^2) + log(x, 2)",
  "y ~ pmax(x, 2) + I(k %% 2) + I(1 * (g %in% c('u', 'w')))", "y ~ poly(x, 2, raw = TRUE)"
)
cases <- lapply(formulas, function(text) {
  frame <- model.frame(as.formula(text), train)
  terms <- terms(frame)
  new_frame <- suppressWarnings(model.frame(terms, new, xlev = .getXlevels(terms, frame)))
  matrix <- model.matrix(terms, frame)
  list(
    formula = text, matrix = unname(matrix[, , drop = FALSE]), assign = I(attr(matrix, "assign")),
    new_matrix = unname(model.matrix(terms, new_frame)[, , drop = FALSE]),
    new_offset = if (is.null(model.offset(new_frame))) rep(0, 6) else model.offset(new_frame)
  )
})
jsonlite::write_json(list(train = train, new = new, cases = cases), "r_matrices.json",
                     digits = 13, auto_unbox = TRUE, dataframe = "columns")
