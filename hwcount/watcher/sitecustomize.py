"""Python imports this as it starts. It hides itself, and gives way to the user's own file.

It must parse in any version of Python, so it has no functions to annotate.
"""

import os
import sys

PACKAGE = "_hwcount_watcher"
folder = os.path.dirname(__file__)
entries = os.environ.get("PYTHONPATH", "").split(":")

if folder in entries:  # it is not in a subinterpreter, which comes here again
    entries.remove(folder)
    if entries or os.path.exists(os.path.join(folder, "empty_pythonpath")):
        os.environ["PYTHONPATH"] = ":".join(entries)
    else:
        # A new variable makes libc copy the list. Some runtimes need the first list unchanged.
        os.environ["HWCOUNT_WATCHER"] = ""
        del os.environ["HWCOUNT_WATCHER"], os.environ["PYTHONPATH"]

    if sys.version_info >= (3, 8):  # noqa: UP036
        earlier_modules = set(sys.modules)
        writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        startup = __import__(PACKAGE + ".startup").startup
        sys.dont_write_bytecode = writes_no_bytecode
        for name in set(sys.modules) - earlier_modules - set(sys.builtin_module_names):
            del sys.modules[name]
        startup.watch_until_exit(folder)

sys.path[:] = [entry for entry in sys.path if entry != folder]
sys.path_importer_cache.pop(folder, None)
sys.path_importer_cache.pop(os.path.join(folder, PACKAGE), None)

# If the user has no such module, `site` takes the error as it would have without this one.
this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
