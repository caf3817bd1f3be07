"""Planning a randomised trial: its power, and which covariates are worth measuring."""
