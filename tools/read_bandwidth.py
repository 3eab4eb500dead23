"""Print how many bytes a second some threads read from a buffer, which bounds decoding."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np

PASSES = 9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bytes", type=int)
    parser.add_argument("threads", type=int)
    arguments = parser.parse_args()
    buffer = np.ones(arguments.bytes // 4, np.int32)
    parts = np.array_split(buffer, arguments.threads)
    seconds = []
    with ThreadPoolExecutor(arguments.threads) as pool:
        for _ in range(PASSES):
            start = time.perf_counter()
            # numpy's maximum is vectorised, and runs without Python's lock.
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - start)
    print(buffer.nbytes / median(seconds))


if __name__ == "__main__":
    main()
