"""What kind of Python this is."""

import sysconfig

# Some dependencies are not built for such a Python. pyproject.toml lists what stands in for them.
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
