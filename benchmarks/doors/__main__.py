import os
import sys

from benchmarks.doors import run

os.environ["MINRISK_COMPILE"] = "wait"
run(*sys.argv[1:])
