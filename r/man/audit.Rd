\name{audit}
\alias{audit}
\alias{ma_compare}
\alias{report}
\title{What each interval covers, and a report}
\description{
\code{ma_compare} sets every method's interval for one target side by side. \code{audit} adds how
often each covers the truth in simulated data sets. \code{report} writes one HTML page with the
tables, plots and a paragraph for a paper's methods.
}
\usage{
audit(fit, target, ...)
ma_compare(fit, target, ...)
report(fit, file, targets = NULL, ...)
}
\arguments{
\item{fit}{The result of \code{\link{modavg}}.}
\item{target, targets}{A coefficient's name, or one of the \link{targets}; for \code{report}, any
  number of them.}
\item{file}{The file to write.}
\item{\dots}{\code{level}, \code{average}, \code{seed} and \code{robust}. For \code{report}, also
  \code{method}, \code{top}, \code{audit = TRUE} and \code{tables}, a list of such as
  \code{\link{means_table}} makes.}
}
\value{
A data frame with a row for each method: its interval; \code{relative_length}, over that of the
global model; and \code{coverage}, which \code{coverage_kind} says is guaranteed or a ceiling on the
worst case. \code{audit} adds \code{coverage_at_fit}, if the global model's estimates are the truth,
and \code{worst_coverage}, the lowest that a search found. MuMIn's interval is \code{"revised"}.

\code{report} returns \code{file}, invisibly.
}
\examples{
fit <- modavg(lm(mpg ~ wt + hp, mtcars))
audit(fit, "hp")[c("method", "lower", "upper", "worst_coverage")]
report(fit, tempfile(fileext = ".html"), "hp")
}
