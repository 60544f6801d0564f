import sys

from formulations.cli import main

sys.exit(main())
