# Times R's match for each of modavg's calls, in one process, and prints JSON.
# Usage: Rscript calls.R jobs.json
# A job has a CSV file, the call that fits its global model, and named `calls`, as code.
suppressMessages({ library(MuMIn); library(MASS); library(glmmTMB); library(emmeans); library(jsonlite) })
options(na.action = "na.fail")
data <- new <- NULL
now <- function() as.numeric(Sys.time())
run <- function(code) suppressWarnings(suppressMessages(eval(str2expression(code), globalenv())))

# A short call is repeated, so that R is as warm as its rival.
measure <- function(code) {
  once <- function() { start <- now(); run(code); now() - start }
  seconds <- once()
  if (seconds < 0.5) median(replicate(3, once())) else seconds
}

drawn <- function(figure) {
  png(tempfile(), 1200, 800)
  on.exit(dev.off())
  if (inherits(figure, "ggplot")) print(figure)
  NULL
}

results <- lapply(read_json(commandArgs(TRUE)[1]), function(job) {
  data <<- read.csv(job$data, stringsAsFactors = TRUE)
  new <<- data[seq_len(job$new), ]
  distinct <- unique(job$calls)
  setNames(lapply(distinct, measure)[match(job$calls, distinct)], names(job$calls))
})
cat(toJSON(results, digits = NA, auto_unbox = TRUE))
