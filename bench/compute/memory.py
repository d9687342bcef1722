"""How this process gets its memory."""

# Just under the most that glibc will learn from.
_LARGE_BLOCK = 31 << 20


def reuse_freed_memory() -> None:
    """glibc hands arrays of over 128 kB back to the system, and the next ones fault in anew.

    That is a third of the cost of an image's keypoints. Once it has seen a large block freed, it
    keeps blocks up to that size. The block is never touched, so elsewhere this costs nothing.
    """
    bytes(_LARGE_BLOCK)
