"""`python -m baikal` is the `baikal` command."""

import sys

from baikal.cli import main

sys.exit(main())
