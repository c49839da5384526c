\name{ma_means}
\alias{ma_means}
\alias{ma_contrasts}
\alias{ma_slopes}
\alias{means_table}
\alias{contrasts_table}
\alias{slopes_table}
\title{Marginal means, contrasts and slopes}
\description{
Model-averaged versions of the estimated marginal means, pairwise contrasts and trends of emmeans.
The prefix keeps them apart from its functions, and from \code{stats::contrasts}.

The last three ask \code{summary} or \code{\link{report}} for these tables, through \code{tables}. The
method and the level are then those of the summary.
}
\usage{
ma_means(fit, factors = NULL, ...)
ma_contrasts(fit, factors, ...)
ma_slopes(fit, variable, ...)

means_table(factors = NULL, ...)
contrasts_table(factors, ...)
slopes_table(variable, ...)
}
\arguments{
\item{fit}{The result of \code{\link{modavg}}, on our engines.}
\item{factors}{The names of the predictors whose levels are compared.}
\item{variable}{The name of a numeric predictor.}
\item{\dots}{Further options, by name:
  \describe{
  \item{\code{by}}{Predictors at each level of which the results are given.}
  \item{\code{at}}{A named list of predictors' values. Other numbers sit at their mean, and other
    factors are averaged over with equal weights.}
  \item{\code{over}}{\code{"observed"} averages over the rows of the data instead.}
  \item{\code{scale}}{\code{"response"} or \code{"link"}; for contrasts also \code{"ratio"} or
    \code{"odds_ratio"}.}
  \item{\code{baseline}}{For contrasts, the level to compare with. By default, all pairs.}
  \item{\code{simultaneous}}{For contrasts, \code{FALSE} gives each its own level.}
  \item{\code{group}, \code{population}}{In a mixed model, \code{group = TRUE} repeats the table
    in each group, and \code{population = TRUE} averages over the random effects.}
  \item{\code{method}, \code{level}, \code{robust}, \code{part}}{As in \link{modavg-methods}.}
  }}
}
\value{
A data frame with the predictors' values, \code{estimate}, \code{std_error}, \code{lower} and
\code{upper}. Its attributes give the \code{method}, \code{scale} and \code{notes}.
}
\examples{
fit <- modavg(lm(breaks ~ wool * tension, warpbreaks))
ma_means(fit, "tension", by = "wool")
ma_contrasts(fit, "tension")
summary(fit, tables = list(means_table("wool"), contrasts_table("tension", by = "wool")))
ma_slopes(modavg(mpg ~ wt * factor(am), mtcars), "wt", by = "am")
}
