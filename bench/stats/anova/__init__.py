"""The classic analysis of variance of a factorial table. `analysis.analyse` is the way in."""
