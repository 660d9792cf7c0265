# Time glmnet on the problem in a folder that compare_peers.py wrote, and write its answer there.
suppressMessages({library(glmnet); library(Matrix)})
setwd(commandArgs(TRUE)[1])
task <- as.list(read.dcf("task.dcf")[1, ])
read <- function(name, what = "double") readBin(name, what, file.size(name) / 4)
n <- as.integer(task$n)
p <- as.integer(task$p)
x <- if (file.exists("indptr")) {
  sparseMatrix(read("indices", "integer"), p = read("indptr", "integer"), x = read("X"),
               dims = c(n, p), index1 = FALSE)
} else {
  matrix(read("X"), n, p)
}
y <- drop(matrix(read("y"), n))
family <- switch(task$family, multigaussian = "mgaussian", gamma = Gamma("log"), task$family)
if (task$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
glmnet.control(fdev = 0, devmax = 1)
arguments <- list(x = quote(x), y = quote(y), family = family, alpha = as.numeric(task$l1_ratio),
                  lambda = read("lambdas"), standardize = task$call == "cv", cox.ties = "efron",
                  control = list(thresh = as.numeric(task$thresh)))
if (as.numeric(task$thresh) < 1e-7) arguments$control$maxit <- 1e7
if (task$call == "cv") arguments$foldid <- 1 + (seq_len(n) - 1) %% 10
if (task$call == "refit") arguments$relax <- TRUE

times <- c()
while (length(times) < 30 && sum(times) < 2) {
  start <- Sys.time()
  fit <- do.call(if (task$call == "cv") cv.glmnet else glmnet, arguments)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
if (task$call == "cv") fit <- fit$glmnet.fit
beta <- if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
intercept <- if (is.null(fit$a0)) numeric(ncol(beta)) else as.vector(fit$a0)
writeBin(c(min(times), length(intercept), intercept, as.vector(as.matrix(beta))), "answer")
