import sys

from hwcount.cli import main

sys.exit(main())
