"""What lanekeep's own processes tell their libraries, which read it as they load."""

import os

MAX_IMAGE_SIDE = 4096


def settle_libraries() -> None:
    # A Python that we start would look in the current folder first, where a user's file can shadow a library.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Our matrices are 3 x 3, and OpenBLAS's idle threads would take the cores from the real work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # torch's threads spin for milliseconds between its operations, which is ten times slower beside any other work.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    # A small PNG can hold gigabytes, so its header has to be refused before it is decoded.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_IMAGE_SIDE**2))


def keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps smaller ones, rather than faulting their pages in each time."""
    bytes(30 * 2**20)
