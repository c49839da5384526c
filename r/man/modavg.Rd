\name{modavg}
\alias{modavg}
\alias{modavg.default}
\alias{modavg.formula}
\alias{modavg.list}
\alias{modavg.model.selection}
\alias{modavg.averaging}
\title{Average a set of models}
\description{
Fits every submodel of a global model, or takes models that are fitted already, and averages them.
The default intervals hold their level, which the usual model-averaged intervals do not.
}
\usage{
modavg(x, ...)

\method{modavg}{default}(x, ..., standardise = NULL)

\method{modavg}{formula}(x, data, family = "gaussian", link = NULL, weights = NULL,
       weights_are = NULL, zero_inflation = NULL, hurdle = NULL,
       dispersion = NULL, standardise = NULL, fitter = NULL, ...)

\method{modavg}{list}(x, criterion = NULL, refit = TRUE, ...)

\method{modavg}{model.selection}(x, criterion = NULL, refit = TRUE, ...)

\method{modavg}{averaging}(x, criterion = NULL, refit = TRUE, ...)
}
\arguments{
\item{x}{The global model, fitted by \code{lm}, \code{glm}, \code{glm.nb}, \code{lmer},
  \code{glmer}, \code{glmmTMB} or \code{lme}, or given as a formula. Or the candidates
  themselves: a list of formulas, which takes the arguments of a formula; or, of any class, a list of
  fits, a table from MuMIn's \code{dredge} or \code{model.sel}, or the result of \code{model.avg}.}
\item{data}{A data frame. Rows with a missing value are left out of every model.}
\item{family}{A family, as for \code{glm} or \code{glmmTMB}, or a name such as
  \code{"negative_binomial"}, \code{"beta"} or \code{"tweedie"}.}
\item{link}{The link's name. By default, the family's own.}
\item{weights}{Prior weights: a column of \code{data}, or a vector.}
\item{weights_are}{\code{"counts"} or \code{"sampling"}: whether whole weights count identical rows
  or are a survey's. It is needed where the data leave that open.}
\item{zero_inflation, hurdle, dispersion}{One-sided formulas for these parts of the model.}
\item{standardise}{\code{"2sd"} or \code{"1sd"}, to centre the predictors and divide them by so many
  standard deviations. New rows stay in the original units.}
\item{fitter}{For any other kind of model, a function such as \code{survival::coxph}, which is
  called with each candidate's formula and with \code{data}.}
\item{criterion}{\code{"aicc"}, \code{"aic"}, \code{"bic"} or a penalty per parameter. By default,
  that of the table, or else AICc.}
\item{refit}{\code{FALSE} averages R's own estimates, even where our engines could fit the models
  again. There are then no predictions, means or contrasts.}
\item{\dots}{For a global model or a formula, \code{criterion} and the options below.}
}
\section{Which models are candidates}{
A term is in a model only with its lower-order terms. The intercept, offsets and random terms are in
every model.
\describe{
\item{\code{keep}}{Terms that every model holds.}
\item{\code{min_terms}, \code{max_terms}}{Limits on the number of terms, kept ones included.}
\item{\code{requires}}{\code{list(a = "b")} allows a only with b.}
\item{\code{exclude}}{A list of groups of terms. No two terms of a group share a model.}
\item{\code{together}}{A list of groups of terms that come and go as one.}
\item{\code{max_correlation}}{No model holds two terms that are correlated beyond this.}
\item{\code{predicate}}{A function of a model's term labels, which says whether it is a candidate.}
\item{\code{vary}}{\code{"zero"} or \code{"dispersion"}, to let that part's terms come and go too.}
\item{\code{executor}}{A Python executor for the fits. By default, a thread for each core.}
}
}
\details{
A fitted global model keeps its rows, contrasts, weights, offsets and transforms. Our fit of it must
have its log likelihood and its number of parameters, or the call is an error. A fit by REML is
first refitted by ML.

Fitted candidates of those classes are fitted again by our engines, and each must have R's log
likelihood and number of parameters. Otherwise, and for any other class, R's own estimates are
averaged. If a table or an average was cut, as by \code{delta < 4}, the models that were cut are
fitted too: the average is the one that was published, and the intervals and \code{\link{audit}}
allow for the cut.

The intervals allow for overdispersion and unequal variances wherever the class has rows or a
\code{sandwich::estfun} method. If it has neither, they say that they rest on its covariances.

The first call in a session starts Python. The first after installing downloads its dependencies,
and the first for each kind of model compiles code, which can take a minute.
}
\value{
An object of class \code{"modavg"}: see \link{modavg-methods}, \code{\link{audit}} and
\code{\link{ma_means}}. After \code{saveRDS} and \code{readRDS}, its first use fits the models
again from what it holds.

Errors have the class \code{"modavg_error"}, with the fields \code{cause} and \code{remedy}.
}
\examples{
fit <- modavg(lm(mpg ~ wt + hp + factor(cyl), mtcars))
fit

modavg(mpg ~ wt + hp + qsec, mtcars, keep = "wt", criterion = "bic")

modavg(list(size = mpg ~ wt, power = mpg ~ hp, both = mpg ~ wt + hp), mtcars)

if (requireNamespace("MuMIn", quietly = TRUE)) {
  global <- nlme::gls(mpg ~ wt + hp + qsec, mtcars, method = "ML")
  table <- MuMIn::dredge(global)
  confint(modavg(MuMIn::model.avg(table, subset = delta < 4)))
}
}
