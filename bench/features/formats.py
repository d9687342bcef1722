"""The files that `{features: FOLDER}` reads. Reading commands import this, so it stays light."""

BAG_SUFFIXES = (".npy", ".pt", ".h5", ".hdf5", ".safetensors")  # one file a sample
TABLE_SUFFIX = ".parquet"  # one file of all samples
# TRIDENT keeps `a.h5.lock` beside `a.h5` until that is written.
LOCK = ".lock"
SUFFIXES = (*BAG_SUFFIXES, TABLE_SUFFIX, *(suffix + LOCK for suffix in BAG_SUFFIXES))
# In place of a hash, for a lock and for a file that could not be opened.
UNREAD = "unread"
