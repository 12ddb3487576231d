"""Run as a process: compiles the kernel source on standard input into the cache."""

import os
import sys

if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # the parent may be serving requests
    from policylang.compiler.cache import load_kernel

    load_kernel(sys.stdin.buffer.read().decode())
