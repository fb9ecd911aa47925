"""Prints what a Python program can see of how it was started, and then fails."""

import os
import subprocess
import sys

print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.dont_write_bytecode, __name__, __spec__)
print(sorted(globals()), sys.meta_path[-1], sorted(sys.path_importer_cache))
print(sorted(set(sys.modules) - set(sys.builtin_module_names)))
print(getattr(sys.modules.get("sitecustomize"), "__file__", None), sys.gettrace(), sys.getprofile())
print({name: value for name, value in os.environ.items() if not name.startswith("HWCOUNT_")})
sys.stdout.flush()
subprocess.run(["printenv", "PYTHONPATH"])
if not (child := os.fork()):
    sys.exit(3)
print(os.waitpid(child, 0)[1], flush=True)
raise LookupError("the end")
