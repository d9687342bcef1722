"""The names of procedures, which no candidate may take."""

SELECTOR = "selector"
ENSEMBLE = "ensemble"
PROCEDURES = (SELECTOR, ENSEMBLE)
