# Times one R tool on one workload, inside R. It follows timing.py and peers.py.
# Usage: Rscript peers.R TOOL KIND FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[3])
options(warn = -1)
option <- as.list(read.dcf("options.dcf")[1, ])
doubles <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)
y <- doubles("y.bin")
lambdas <- doubles("lambdas.bin")
weights <- doubles("weights.bin")
if (file.exists("X.bin")) {
  X <- matrix(doubles("X.bin"), length(y))
  colnames(X) <- paste0("x", seq_len(ncol(X)))
}
if (file.exists("X.mtx")) X <- as(Matrix::readMM("X.mtx"), "CsparseMatrix")

penalised <- function(fitter, lambdas, ...) {
  function() {
    fitter(X, y, family = option$family, weights = weights, alpha = as.numeric(option$l1_ratio),
           lambda = lambdas, standardize = FALSE, ...)
  }
}

# The coefficients of the size with the least BIC, which is what our call returns.
by_bic <- function(search) coef(search, which.min(summary(search)$bic))

calls <- list(
  path = function() {
    # No early stop: everyone solves every lambda.
    glmnet::glmnet.control(fdev = 0, devmax = 1)
    penalised(glmnet::glmnet, lambdas)
  },
  fit = function() penalised(glmnet::glmnet, lambdas[length(lambdas)]),
  predict = function() {
    fit <- calls$fit()()
    function() predict(fit, X)
  },
  validation = function() penalised(glmnet::cv.glmnet, lambdas, nfolds = 10),
  subsets = function() {
    function() by_bic(leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE))
  },
  stepwise = function() {
    function() by_bic(leaps::regsubsets(X, y, nvmax = as.numeric(option$size), method = "forward"))
  },
  stability = function() {
    function() {
      stabs::stabsel(X, y, fitfun = stabs::glmnet.lasso, q = as.numeric(option$q), cutoff = 0.75,
                     B = 100, sampling.type = "MB", papply = lapply)
    }
  },
  regression = function() {
    frame <- read.csv("frame.csv")
    if (!is.null(frame$qob)) {
      frame[c("q2", "q3", "q4")] <- lapply(2:4, function(q) as.numeric(frame$qob == q))
    }
    text <- sub("C(qob):C(yob)", "i(yob, q2) + i(yob, q3) + i(yob, q4)", option$peer_formula, fixed = TRUE)
    formula <- as.formula(gsub("C(", "factor(", sub("C(qob)", "q2 + q3 + q4", text, fixed = TRUE), fixed = TRUE))
    errors <- if (is.null(option$cluster)) "hetero" else reformulate(option$cluster)
    function() {
      fit <- fixest::feols(formula, frame, vcov = errors, nthreads = 2, notes = FALSE)
      if (!is.null(option$summary)) capture.output(print(fit))
    }
  }
)

call <- calls[[arguments[2]]]()
patience <- as.numeric(option$patience)
times <- c()
repeat {
  start <- Sys.time()
  result <- call()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  enough <- length(times) >= 3 - (times[length(times)] > patience) && sum(times[-1]) >= patience
  if (enough || times[1] >= 20) break
}
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
cat(min(times), peak / 1024, file = "result")
if (arguments[2] == "path") writeBin(as.vector(as.matrix(coef(result))), "coef")
