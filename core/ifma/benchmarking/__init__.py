"""Several matchers over a data set."""
