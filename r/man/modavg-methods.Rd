\name{modavg-methods}
\alias{modavg-methods}
\alias{print.modavg}
\alias{summary.modavg}
\alias{coef.modavg}
\alias{confint.modavg}
\alias{vcov.modavg}
\alias{nobs.modavg}
\alias{predict.modavg}
\alias{plot.modavg}
\alias{subset.modavg}
\alias{tidy.modavg}
\alias{glance.modavg}
\title{Methods for a model average}
\description{The usual generics, and broom's \code{tidy} and \code{glance}.}
\usage{
\method{print}{modavg}(x, ...)
\method{summary}{modavg}(object, targets = NULL, ...)
\method{coef}{modavg}(object, full = TRUE, ...)
\method{confint}{modavg}(object, parm, level = 0.95, ...)
\method{vcov}{modavg}(object, ...)
\method{nobs}{modavg}(object, ...)
\method{predict}{modavg}(object, newdata = NULL, type = c("response", "link"), ...)
\method{plot}{modavg}(x, which = "coefficients", of = NULL, ...)
\method{subset}{modavg}(x, delta, ...)
\method{tidy}{modavg}(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...)
\method{glance}{modavg}(x, ...)
}
\arguments{
\item{x, object}{The result of \code{\link{modavg}}.}
\item{targets, parm}{Coefficients' names, or \link{targets}. \code{parm} may also be positions.}
\item{full}{Whether a model without a coefficient counts it as 0, or is left out.}
\item{level, conf.level}{The confidence level.}
\item{newdata}{A data frame. By default, the rows that were fitted.}
\item{type}{The scale. A transformed response, such as \code{log(y)}, is transformed back unless
  this is \code{"link"}.}
\item{which}{\code{"coefficients"}, \code{"models"} or \code{"residuals"}; \code{"prediction"},
  \code{"means"}, \code{"contrasts"} or \code{"slopes"} of a predictor; or \code{"estimates"},
  \code{"coverage"} or \code{"confidence_distribution"} of a target.}
\item{of}{That predictor or target.}
\item{delta}{Average only the models whose criterion is less than this above the best. The default
  intervals still use all the models, and so keep their level.}
\item{conf.int}{Whether to give the limits.}
\item{exponentiate}{Whether to give \code{exp} of the estimates and limits.}
\item{\dots}{Further options, by name:
  \describe{
  \item{\code{method}}{By default, one that holds its level: \code{"mirror"} or \code{"envelope"}.
    MuMIn's is \code{"revised"}. The others are \code{"global"}, \code{"mata"}, \code{"profile"},
    \code{"buckland"} and \code{"selected"}.}
  \item{\code{average}}{\code{"full"} or \code{"conditional"}.}
  \item{\code{robust}}{\code{FALSE} leaves out the guard, which widens a limit where the residuals
    contradict the model's variance.}
  \item{\code{tables}}{For \code{summary}, a list of such as \code{\link{means_table}} makes.}
  \item{\code{observation}}{For \code{predict}, \code{TRUE} gives limits for a new observation.}
  \item{\code{group}, \code{population}, \code{part}}{For \code{predict}: \code{group = TRUE} adds
    each row's random effects, \code{population = TRUE} averages over them, and \code{part} is
    \code{"zero"} or \code{"dispersion"}. By default the random effects are 0.}
  }}
}
\value{
\code{predict} gives a data frame of \code{estimate}, \code{std_error}, \code{lower} and
\code{upper}. \code{plot} draws an image at 300 dots per inch. The others give what they usually do.
}
\examples{
fit <- modavg(lm(mpg ~ wt + hp + qsec, mtcars))
coef(fit)
confint(fit)
confint(fit, method = "revised")
predict(fit, data.frame(wt = c(2, 4), hp = 150, qsec = 18))
summary(subset(fit, delta = 4), "hp")
plot(fit, "prediction", "wt")
}
