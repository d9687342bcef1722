"""The names of procedures, which no candidate may take."""

SELECTOR = "selector"
PROCEDURES = (SELECTOR, "ensemble")
