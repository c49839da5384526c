# The way to Python and back. The Python package lies in this one's folder `python`.

session <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  file <- system.file("python", "pyproject.toml", package = pkgname, mustWork = TRUE)
  project <- RcppTOML::parseTOML(file, escape = FALSE)$project
  reticulate::py_require(project$dependencies, python_version = project$`requires-python`)
}

fail <- function(cause, remedy) {
  stop(errorCondition(
    paste(cause, remedy, sep = "\n"),
    cause = cause, remedy = remedy, class = "modavg_error"
  ))
}

bridge <- function() {
  if (is.null(session$bridge)) {
    carried <- system.file("python", package = "modavg")
    session$bridge <- tryCatch(
      reticulate::import_from_path("modavg.model_set.from_r", Sys.getenv("MODAVG_SOURCE", carried)),
      error = function(error) {
        fail(
          paste("Python could not load modavg:", sub("\n.*", "", conditionMessage(error))),
          paste(
            "Restart R, and run Sys.setenv(RETICULATE_PYTHON = \"managed\") before anything uses",
            "Python: reticulate then downloads what is needed."
          )
        )
      }
    )
  }
  session$bridge
}

# Call a function of from_r.py. Its cautions become messages, but for those in `told`.
python <- function(.name, ..., told = NULL) {
  run <- bridge()$run
  reply <- tryCatch(run(.name, list(...)), python.builtin.Exception = function(error) {
    fail(sub("\n.*", "", conditionMessage(error)), "Check the arguments against the help page.")
  })
  for (text in setdiff(unlist(reply$messages), told)) message(text)
  if (!is.null(reply$error)) fail(reply$error[[1]], reply$error[[2]])
  reply$value
}

# A function for Python to call. It hands back its error, which Python then explains.
for_python <- function(f) {
  force(f)
  function(...) {
    tryCatch(list(value = f(...)), error = function(error) list(error = conditionMessage(error)))
  }
}

numbers <- function(x) if (!is.null(x)) as.array(as.double(unname(x)))

is_discrete <- function(x) is.factor(x) || is.character(x) || is.logical(x)

# factor() would turn a factor into strings, and match them again.
as_factor <- function(x) {
  if (is.factor(x) && !anyNA(levels(x)) && all(tabulate(x, nlevels(x)) > 0)) x else factor(x)
}

as_column <- function(x) {
  if (!is_discrete(x)) {
    return(list(values = numbers(x)))
  }
  x <- as_factor(x)
  list(values = numbers(x), levels = as.list(levels(x)))
}

as_columns <- function(data) {
  lapply(Filter(function(x) is.atomic(x) && NCOL(x) == 1, as.list(data)), as_column)
}

# Values of predictors, such as list(soil = "clay", day = as.Date("2020-05-01")).
as_values <- function(values) {
  if (!is.null(values)) {
    values <- lapply(values, function(x) if (is_discrete(x)) as.character(x) else as.double(x))
    if (length(values)) values else stats::setNames(list(), character())
  }
}

as_data_frame <- function(table) {
  frame <- list2DF(lapply(table$columns, function(x) as.vector(unlist(x))))
  for (name in names(table$attrs)) attr(frame, name) <- unlist(table$attrs[[name]])
  frame
}

# The object keeps what Python was given, so that it can be made again after saveRDS().
new_modavg <- function(how, arguments, call) {
  arguments$call <- deparse1(call)
  object <- structure(
    list(call = call, how = how, arguments = arguments, state = new.env(parent = emptyenv())),
    class = "modavg"
  )
  described(object)
}

described <- function(object) {
  told <- unlist(object$about$notes)
  object$about <- python("about", fit = handle(object, first = TRUE))
  for (text in setdiff(unlist(object$about$notes), told)) message(text)
  object
}

handle <- function(object, first = FALSE) {
  state <- object$state
  if (is.null(state$fit) || reticulate::py_is_null_xptr(state$fit)) {
    if (!first) {
      message("This object comes from another R session, so its models are fitted again.")
      object$arguments$options$executor <- NULL
    }
    fit <- do.call(python, c(list(object$how), object$arguments), quote = TRUE)
    state$fit <- if (is.null(object$delta)) fit else cut_at(fit, object$delta)
  }
  state$fit
}

cut_at <- function(fit, delta) {
  python("ask", fit = fit, method = "subset", arguments = list(), options = list(delta = delta))
}

# Call a method of the Python ModelSet.
ask <- function(object, name, arguments = list(), options = list()) {
  if (!inherits(object, "modavg")) {
    fail("The first argument is not the result of modavg().", "Call modavg() on the model first.")
  }
  python(
    "ask",
    fit = handle(object), method = name, arguments = unname(arguments),
    options = python_options(options), told = unlist(object$about$notes)
  )
}

python_options <- function(options) {
  if (sum(nzchar(names(options))) < length(options)) {
    fail("An option has no name.", "Name each one, as in level = 0.9.")
  }
  options$at <- as_values(options[["at"]])
  if (!is.null(options[["tables"]])) options$tables <- as_targets(options$tables)
  Filter(Negate(is.null), options)
}
