# Usage: models.R FOLDER MODEL. Time glmnet at its defaults, and solve again tightly for comparison.
suppressMessages({library(glmnet); library(survival)})
setwd(commandArgs(TRUE)[1])
read <- function(name) readBin(name, "double", file.size(name) / 8)
shape <- read("shape")
x <- matrix(read("X"), shape[1])
y <- drop(matrix(read("y"), shape[1]))
is_cox <- is.matrix(y)
if (is_cox) y <- Surv(y[, 1], y[, 2], y[, 3])
family <- if (is_cox) "cox" else MASS::negative.binomial(shape[3])
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-6)
solve <- function(lambda, thresh) {
  glmnet(x, y, family = family, lambda = lambda, standardize = FALSE, cox.ties = "efron",
         control = list(thresh = thresh))
}
times <- c()
while (length(times) < 30 && sum(times) < 1) {
  start <- Sys.time()
  solve(read("lambdas"), 1e-7)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
glmnet.control(epsnr = 1e-12, mxitnr = 200)
beta <- as.matrix(solve(read("lambdas")[1:30], 1e-14)$beta)
writeBin(c(min(times), beta[, 30]), "answer")
if (is_cox && shape[2] < shape[1]) writeBin(unname(coef(coxph(y ~ x))), "unpenalized")
