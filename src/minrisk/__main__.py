"""`python -m minrisk` runs the command line."""

import sys

from minrisk.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
