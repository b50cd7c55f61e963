"""Analysis of stored runs: HTML reports, regression tests and agreement with human ratings."""
