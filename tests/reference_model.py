"""The exact source's rules, written plainly with sets of bytes, to check the C model against."""

import math
from collections import Counter, OrderedDict, defaultdict
from typing import NamedTuple

# These are the numbers that programs/replay_trace.c reads.
FREE, READ, WRITE, UPDATE, END = range(5)
ACCESSES = (READ, WRITE, UPDATE)


class Step(NamedTuple):
    thread: int
    ip: int
    address: int
    size: int
    op: int


class LruSet:
    def __init__(self, capacity):
        self._capacity = capacity
        self._lines = OrderedDict()

    def __contains__(self, line):
        return line in self._lines

    def use(self, line):
        """Returns the line that this pushes out, if any."""
        self._lines[line] = None
        self._lines.move_to_end(line)
        if len(self._lines) > self._capacity:
            return self._lines.popitem(last=False)[0]
        return None


class ReferenceModel:
    def __init__(self, line_size, cache_size, ways):
        self.counts = Counter()  # by instruction and kind of count
        self._line_size = line_size
        self._ways = ways
        self._capacity = cache_size // line_size
        # By line and thread: the bytes that it has used, and those written since it lost the line.
        self._held = defaultdict(dict)
        self._lost = defaultdict(dict)
        # By thread and line: the instruction that last missed, and the bytes that were stale then.
        self._last_miss = {}
        self._evicted = set()  # of thread and line
        self._caches = defaultdict(dict)  # by thread, then by set number or "full"

    def run(self, step):
        bytes_by_line = defaultdict(set)
        for byte in range(step.address, step.address + step.size):
            bytes_by_line[byte // self._line_size].add(byte)
        if step.op == END:
            self._end_thread(step.thread)
        elif step.op == FREE:
            self._free(bytes_by_line.keys())
        else:
            self.counts[step.ip, "accesses"] += math.ceil(step.size / self._line_size)
            for line, used in bytes_by_line.items():
                self._access(step, line, used)

    def _end_thread(self, thread):
        for threads in (*self._held.values(), *self._lost.values()):
            threads.pop(thread, None)
        self._evicted = {(owner, line) for owner, line in self._evicted if owner != thread}
        self._caches.pop(thread, None)

    def _free(self, lines):
        for line in lines:
            self._held[line].clear()
            self._lost[line].clear()
        self._evicted = {(owner, line) for owner, line in self._evicted if line not in lines}

    def _access(self, step, line, used):
        in_full_cache = self._use_caches(step.thread, line) if self._capacity else False
        if step.thread not in self._held[line]:
            self._miss(step, line, in_full_cache)
        missed_at, stale = self._last_miss[step.thread, line]
        if stale & used:
            self.counts[missed_at, "false"] -= 1
            self.counts[missed_at, "true"] += 1
            stale.clear()
        self._held[line][step.thread] |= used
        if step.op in (WRITE, UPDATE):
            self._invalidate_others(step, line, used)

    def _use_caches(self, thread, line):
        """Returns whether a fully associative cache had the line."""
        caches = self._caches[thread]
        full_cache = caches.setdefault("full", LruSet(self._capacity))
        in_full_cache = line in full_cache
        full_cache.use(line)
        set_number = line % (self._capacity // self._ways)
        victim = caches.setdefault(set_number, LruSet(self._ways)).use(line)
        if thread in self._held[victim]:
            del self._held[victim][thread]
            self._evicted.add((thread, victim))
        return in_full_cache

    def _miss(self, step, line, in_full_cache):
        stale = self._lost[line].pop(step.thread, set())
        if stale:
            kind = "false"
        elif (step.thread, line) not in self._evicted:
            kind = "cold"
        elif in_full_cache:
            kind = "conflict"
        else:
            kind = "capacity"
        self.counts[step.ip, kind] += 1
        self._last_miss[step.thread, line] = (step.ip, stale)
        self._evicted.discard((step.thread, line))
        self._held[line][step.thread] = set()

    def _invalidate_others(self, step, line, written):
        held = self._held[line]
        others = [thread for thread in held if thread != step.thread]
        if others:
            overlaps = any(written & held[other] for other in others)
            self.counts[step.ip, "true_invalidations" if overlaps else "false_invalidations"] += 1
        for other in others:
            del held[other]
            self._lost[line][other] = set()
        for stale in self._lost[line].values():
            stale |= written
