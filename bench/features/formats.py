"""The files that `{features: FOLDER}` reads. Reading commands import this, so it stays light."""

SUFFIXES = (".npy", ".pt")
