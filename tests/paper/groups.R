# Writes groups.json: population means by numerical integration over glmmTMB's fit, and each
# group's contrast from lme4's. From the root:
#   Rscript tests/paper/groups.R
suppressMessages({ library(glmmTMB); library(lme4); library(jsonlite) })
d <- read.csv("tests/mixed/data/Owls.csv", stringsAsFactors = TRUE)
d$Nest <- factor(d$Nest, sort(levels(d$Nest), method = "radix"))
d$late <- d$ArrivalTime - 24

fixed <- ~ FoodTreatment * SexParent + late
m <- glmmTMB(SiblingNegotiation > 0 ~ FoodTreatment * SexParent + late + (FoodTreatment | Nest),
             d, binomial)
covariance <- function(theta) {
  r <- theta[3] / sqrt(1 + theta[3]^2)
  outer(exp(theta[1:2]), exp(theta[1:2])) * matrix(c(1, r, r, 1), 2)
}
integrated <- function(p, x, z) {
  sd <- sqrt(drop(z %*% covariance(p[6:8]) %*% z))
  integrate(function(u) plogis(sum(x * p[1:5]) + sd * u) * dnorm(u), -Inf, Inf, rel.tol = 1e-11)$value
}
rows <- function(food = NULL, sex = NULL, step = 0) {
  g <- expand.grid(FoodTreatment = levels(d$FoodTreatment), SexParent = levels(d$SexParent),
                   late = mean(d$late) + step)
  kept <- (is.null(food) | as.integer(g$FoodTreatment) %in% food) &
    (is.null(sex) | as.integer(g$SexParent) %in% sex)
  g[kept, ]
}
on_grid <- function(p, g) {
  integrated(p, colMeans(model.matrix(fixed, g)), colMeans(model.matrix(~FoodTreatment, g)))
}
over_rows <- function(p, food) {
  d$FoodTreatment[] <- levels(d$FoodTreatment)[food]
  x <- model.matrix(fixed, d)
  mean(apply(x, 1, function(row) integrated(p, row, c(1, food - 1))))
}
by_food <- function(p) c(on_grid(p, rows(1)), on_grid(p, rows(2)))
asks <- list(
  means = by_food,
  means_of_sex = function(p) c(on_grid(p, rows(sex = 1)), on_grid(p, rows(sex = 2))),
  difference = function(p) diff(by_food(p)),
  link_difference = function(p) diff(qlogis(by_food(p))),
  ratio = function(p) exp(diff(log(by_food(p)))),
  slopes = function(p) sapply(1:2, function(food) {
    (on_grid(p, rows(food, step = 1e-3)) - on_grid(p, rows(food, step = -1e-3))) / 2e-3
  }),
  observed_means = function(p) c(over_rows(p, 1), over_rows(p, 2)),
  observed_difference = function(p) over_rows(p, 2) - over_rows(p, 1)
)
delta <- function(f) {
  p <- m$fit$par
  slopes <- matrix(sapply(seq_along(p), function(j) {
    step <- 1e-4 * (seq_along(p) == j)
    (f(p + step) - f(p - step)) / 2e-4
  }), ncol = length(p))
  error <- function(v) I(sqrt(diag(slopes %*% v %*% t(slopes))))
  whole <- vcov(m, full = TRUE)
  apart <- whole * outer(names(p), names(p), "==")  # as if coefficients and variances were independent
  list(estimate = I(f(p)), std_error = error(whole), apart = error(apart))
}

# Henderson's equations give the variance of the error in predicting each nest's own effect.
n <- lmer(SiblingNegotiation ~ FoodTreatment + late + (FoodTreatment | Nest), d, REML = FALSE,
          control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)))
root <- as.matrix(getME(n, "Lambda"))
both <- cbind(getME(n, "X"), as.matrix(getME(n, "Z")) %*% root)
errors <- sigma(n)^2 * solve(crossprod(both) + diag(rep(0:1, c(3, ncol(root)))))
own <- cbind(0, 1, 0, root[seq(2, nrow(root), 2), ])
nests <- list(
  names = levels(d$Nest), estimate = coef(n)$Nest$FoodTreatmentSatiated,
  std_error = sqrt(diag(own %*% errors %*% t(own)))
)
write_json(list(population = lapply(asks, delta), nests = nests), "tests/paper/groups.json", digits = 10)
