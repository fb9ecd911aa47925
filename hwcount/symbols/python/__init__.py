"""Names from what `hwcount.watcher` saw inside a Python program."""
