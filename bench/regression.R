# Time one method of quantreg on the data that regression_peers.py wrote. Prints seconds, then coefficients.
# Arguments: file, rows, columns, nonzeros (0 if dense), method, repeats, seconds after which to stop, quantiles.
suppressPackageStartupMessages(library(quantreg))
given <- commandArgs(trailingOnly = TRUE)
m <- as.integer(given[2])
n <- as.integer(given[3])
nonzeros <- as.integer(given[4])
method <- given[5]
tau <- as.numeric(given[-(1:7)])
source <- file(given[1], "rb")
take <- function(count) readBin(source, "double", count)
if (nonzeros > 0) {
  X <- new("matrix.csr", ra = take(nonzeros), ja = as.integer(take(nonzeros)), ia = as.integer(take(m + 1)),
           dimension = c(m, n))
} else {
  X <- matrix(take(m * n), m, n)
}
y <- take(m)
close(source)
fit <- switch(method,
  sfn = function() rq.fit.sfn(X, y, tau, control = sfn.control(tmpmax = 200 * n, nnzlmax = 200 * n + nonzeros)),
  pfnb = function() rq.fit.pfnb(X, y, tau),
  function() rq.fit(X, y, tau = tau, method = method)
)
set.seed(0)
times <- c()
while (length(times) < as.integer(given[6]) && sum(times) < as.numeric(given[7])) {
  start <- Sys.time()
  found <- suppressWarnings(fit())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(sprintf("%.17g", c(min(times), found$coefficients)), "\n")
