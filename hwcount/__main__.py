import sys

try:
    import hwcount.kernel  # noqa: F401
except ImportError as error:  # the C core is not built
    sys.exit(str(error))

from hwcount.cli import main

sys.exit(main())
