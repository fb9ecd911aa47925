"""Spreads samples over much of the interpreter. Prints 0 and the monotonic clock at the end."""

import ast
import json
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def work(path):
    tree = ast.parse(path.read_bytes())
    words = sorted(ast.dump(tree).split())
    return len(pickle.dumps(json.loads(json.dumps(words)))) + len(ast.unparse(tree))


with ThreadPoolExecutor(2) as pool:
    sum(pool.map(work, Path(ast.__file__).parent.glob("*.py")))
print(0, time.monotonic())
