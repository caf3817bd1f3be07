# Times one R tool on one workload, inside R. It follows contenders.py.
# Usage: Rscript contenders.R TOOL KIND FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[3])
options(warn = -1)
option <- as.list(read.dcf("options.dcf")[1, ])
doubles <- function(name) readBin(name, "double", file.size(name) / 8)
if (file.exists("y.bin")) y <- doubles("y.bin")
if (file.exists("lambdas.bin")) lambdas <- doubles("lambdas.bin")
if (file.exists("X.bin")) X <- matrix(doubles("X.bin"), length(y))
if (file.exists("X.mtx")) X <- as(Matrix::readMM("X.mtx"), "CsparseMatrix")

calls <- list(
  path = function() {
    # No early stop: everyone solves every lambda.
    glmnet::glmnet.control(fdev = 0, devmax = 1)
    function() {
      glmnet::glmnet(X, y, option$family, alpha = as.numeric(option$l1_ratio), lambda = lambdas,
                     standardize = FALSE)
    }
  },
  fit = function() {
    function() glmnet::glmnet(X, y, option$family, lambda = lambdas[length(lambdas)])
  },
  validation = function() function() glmnet::cv.glmnet(X, y, lambda = lambdas, nfolds = 10),
  subsets = function() function() leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE),
  stability = function() {
    function() {
      stabs::stabsel(X, y, fitfun = stabs::glmnet.lasso, q = 20, cutoff = 0.75, B = 100,
                     sampling.type = "MB", papply = lapply)
    }
  },
  regression = function() {
    frame <- read.csv("frame.csv")
    frame[c("q2", "q3", "q4")] <- lapply(2:4, function(q) as.numeric(frame$qob == q))
    text <- sub("C(qob):C(yob)", "i(yob, q2) + i(yob, q3) + i(yob, q4)", option$peer_formula, fixed = TRUE)
    formula <- as.formula(sub("C(qob)", "q2 + q3 + q4", text, fixed = TRUE))
    function() fixest::feols(formula, frame, vcov = "hetero", nthreads = 2, notes = FALSE)
  }
)

call <- calls[[arguments[2]]]()
patience <- 1.5
times <- c()
repeat {
  start <- Sys.time()
  result <- call()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  enough <- length(times) >= 3 - (times[length(times)] > patience) && sum(times[-1]) >= patience
  if (enough || times[1] >= 20 * patience) break
}
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
cat(min(times), peak / 1024, file = "result")
if (arguments[2] == "path") writeBin(as.vector(as.matrix(coef(result))), "coef")
