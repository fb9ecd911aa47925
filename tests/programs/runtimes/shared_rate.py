"""Two threads read one float. With "block", the program profiles itself."""

import json
import sys
import threading
import time


class Settings:
    def __init__(self):
        self.rate = float("0.25")


def accrue(settings):
    end = time.monotonic() + 1
    while time.monotonic() < end:
        for _ in range(10_000):
            latest = settings.rate  # reads
            del latest


def main():
    common = Settings()
    threads = [threading.Thread(target=accrue, args=(common,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if sys.argv[1:] == ["block"]:
    import hwcount

    with hwcount.sharing() as profile:
        main()
    print(json.dumps(profile.to_dict()))
else:
    main()
