"""A process that goes under the model for a block, and comes back unharmed."""

import ctypes
import os
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from support import PROGRAMS, build, python
from translated_support import needs_translator

import hwcount

pytestmark = needs_translator
TURNS = 1_000_000  # of a loop that has 3 DP_OPS, of which Python itself has hardly any


def flops(**options):
    return hwcount.count("DP_OPS", source="model", **options)


def loops(count):
    return pytest.approx(3 * TURNS * count, abs=300)


def is_modelled():
    """The model takes %gs, which nothing else here uses."""
    base = ctypes.c_uint64()
    ctypes.CDLL(None).syscall(158, 0x1004, ctypes.byref(base))  # arch_prctl(ARCH_GET_GS)
    return bool(base.value)


@pytest.fixture
def loop(known):
    return lambda: known("arithmetic", TURNS)


@pytest.fixture
def bystander(bystanders_path):
    library = ctypes.CDLL(bystanders_path)
    library.handler_of.restype = ctypes.c_uint64
    return library


def test_the_process_is_native_again_afterwards(bystander):
    handler = bystander.handler_of(signal.SIGINT)
    with flops():
        assert is_modelled()
        assert bystander.handler_of(signal.SIGINT) == handler
    assert not is_modelled()
    assert bystander.handler_of(signal.SIGINT) == handler


def test_an_empty_block_counts_little_and_leaves_nothing():
    instructions, growth, children = python("""
        import psutil
        def state():
            process = psutil.Process()
            memory = process.memory_info()
            return [memory.rss, memory.vms, process.num_fds(), len(process.memory_maps(False))]
        instructions = []
        for number in range(1100):
            if number == 100:
                before = state()
            with hwcount.count("TOT_INS", "HITM", source="model") as counts:
                pass
            instructions.append(counts["TOT_INS"])
        growth = [now - then for now, then in zip(state(), before)]
        print(json.dumps([instructions, growth, len(psutil.Process().children())]))
    """)
    assert min(instructions) > 0 and max(instructions) < 2000
    resident, mapped, descriptors, mappings = growth
    assert resident < 2 << 20 and mapped < 4 << 20 and mappings < 5
    assert (descriptors, children) == (0, 0)


def test_nested_blocks_leave_out_each_other_s_own_work(known, loop):
    reads = 10 * TURNS  # the interpreter's own misses in the block, some thousands, count too
    with hwcount.count("DP_OPS", "TOT_INS", source="model", scope="thread") as outer:
        loop()
        with hwcount.count("DP_OPS", "L1_DCM", source="model") as inner:
            loop()
            known("read_within_l2", reads)
            assert inner["DP_OPS"] == loops(1)
        with hwcount.count("PAGE_FAULTS"):
            loop()
    assert (outer["DP_OPS"], inner["DP_OPS"]) == (loops(3), loops(1))
    assert inner["L1_DCM"] == pytest.approx(reads, rel=0.01)

    with hwcount.count("TOT_INS", source="model", scope="thread") as outer:
        with hwcount.count("TOT_INS", source="model") as inner:
            pass
        inner["TOT_INS"]
    assert outer["TOT_INS"] < 30_000  # their own work is over a million


def test_blocks_that_overlap_in_two_threads(loop):
    results = []

    def work():
        for _ in range(20):
            with flops(scope="thread") as counts:
                loop()
            results.append(counts["DP_OPS"])

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [loops(1)] * 60
    assert not is_modelled()


def test_a_block_with_another_cache_cannot_be_nested(loop):
    with hwcount.count("DP_OPS", "L1_DCM", source="model") as outer:
        inner = hwcount.count("L1_DCM", source="model", cache="64K,4")
        with pytest.raises(hwcount.UsageError, match="another cache"), inner:
            pass
        loop()
    assert outer["DP_OPS"] == loops(1)
    assert not is_modelled()


def test_an_exception(loop):
    with pytest.raises(ZeroDivisionError), ExitStack() as stack:
        counts = stack.enter_context(flops())
        loop()
        raise ZeroDivisionError
    assert counts["DP_OPS"] == loops(1)
    assert not is_modelled()


@pytest.mark.parametrize("make", ['count("DP_OPS", source="model")', "regions('a')"])
def test_ctrl_c_during_the_last_operation_of_a_block(make):
    """No bytecode after the operation looks for signals, so Python would skip a plain __exit__."""
    ended = python(f"""
        import ctypes, functools, signal
        from hwcount import count
        class Interrupting:
            __neg__ = staticmethod(functools.partial(getattr(ctypes.CDLL(None), "raise"), 2))
        regions = hwcount.Regions("DP_OPS", source="model")
        operand = Interrupting()
        try:
            with {make} as counts:
                -operand
        except KeyboardInterrupt:
            counts = regions["a"] if counts is None else counts
            base = ctypes.c_uint64()
            ctypes.CDLL(None).syscall(158, 0x1004, ctypes.byref(base))
            print(json.dumps([counts["DP_OPS"], base.value]))
    """)
    assert ended == [0, 0]


def test_ctrl_c_at_any_moment():
    interrupts, still_modelled, last = python("""
        import ctypes, random, signal
        def is_modelled():
            base = ctypes.c_uint64()
            ctypes.CDLL(None).syscall(158, 0x1004, ctypes.byref(base))
            return bool(base.value)
        def block():
            with hwcount.count("TOT_INS", source="model") as counts:
                sum(range(1000))
            return counts["TOT_INS"]
        block()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        interrupts = still_modelled = 0
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(0.0001, 0.004))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    block()
                signal.sigtimedwait([], 0.001)
            except KeyboardInterrupt:
                interrupts += 1
            still_modelled += is_modelled()
        print(json.dumps([interrupts, still_modelled, block()]))
    """)
    assert interrupts > 250 and still_modelled == 0 and last > 10_000


def test_a_forked_child_runs_natively_and_can_count_for_itself(known_path):
    code = """
        import ctypes, os, subprocess, sys
        loop = lambda: ctypes.CDLL(sys.argv[1]).arithmetic(ctypes.c_long(1_000_000))
        read, write = os.pipe()
        with hwcount.count("DP_OPS", source="model") as counts:
            loop()
            pid = os.fork()
            base = ctypes.c_uint64()
            ctypes.CDLL(None).syscall(158, 0x1004, ctypes.byref(base))
            loop()
            printed = subprocess.check_output(["echo", "spawned"], text=True)
        with hwcount.count("DP_OPS", source="model") as later:
            loop()
        found = [bool(base.value), counts["DP_OPS"], later["DP_OPS"], printed]
        if not pid:
            os.write(write, json.dumps(found).encode())
            os._exit(0)
        os.wait()
        print(json.dumps([found, json.loads(os.read(read, 999))]))
    """
    parent, child = python(code, known_path)
    assert parent == [True, loops(2), loops(1), "spawned\n"]
    assert child == [False, None, loops(1), "spawned\n"]


def test_threads_that_start_or_end_inside_a_block(loop):
    go, outlasting_has_run, block_is_over = (threading.Event() for _ in range(3))
    modelled_later = []

    def outlast():
        loop()
        outlasting_has_run.set()
        block_is_over.wait()
        modelled_later.append(is_modelled())
        loop()

    old = threading.Thread(target=lambda: (go.wait(), loop()))
    old.start()
    new, outlasting = threading.Thread(target=loop), threading.Thread(target=outlast)
    with flops() as counts:
        go.set()
        new.start()
        outlasting.start()
        old.join()
        new.join()
        outlasting_has_run.wait()
    block_is_over.set()
    outlasting.join()
    rows = {row["tid"]: row["values"]["DP_OPS"] for row in counts.to_dict()["threads"]}
    assert counts["DP_OPS"] == loops(3)
    assert (rows[old.native_id], rows[threading.get_native_id()]) == (loops(1), loops(2))
    assert modelled_later == [False]


@pytest.mark.parametrize("wait", ["in_nanosleep", "in_poll", "in_select", "in_semaphore"])
def test_a_timed_wait_is_neither_cut_short_nor_begun_again(bystander, wait):
    bystander.start(wait.encode())
    deadline = time.monotonic() + 10
    while bystander.waits() < 2 and time.monotonic() < deadline:
        with flops():
            pass
    waits = bystander.waits()
    assert (bystander.finish(), waits) == (0, 2)


@pytest.mark.parametrize(
    "work",
    [
        "in_read",
        "in_epoll",
        "with_signals_blocked",
        "with_live_state",
        "raising_signals",
        "starting_threads",
    ],
)
def test_another_thread_notices_nothing(bystander, work):
    bystander.start(work.encode())
    notes = []
    for number in range(60):
        with hwcount.count("L1_DCM" if number % 2 else "TOT_INS", source="model") as counts:
            time.sleep(0.0005)
        notes += counts.notes
    assert bystander.finish() == 0
    assert not any("could not reach" in note for note in notes)


@pytest.mark.parametrize("name", ["signals.c", "faults.c"])
def test_a_thread_s_signals_amid_another_s_blocks(compiled, name):
    library = compiled(PROGRAMS / "translated" / name, "-O1", "-shared", "-fPIC", "-DAMID_BLOCKS")
    code = """
        import ctypes, signal, sys, threading, time
        has_begun, is_over, missing = threading.Event(), threading.Event(), []
        def count_blocks():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            while not is_over.is_set():
                event = "L1_DCM" if len(missing) % 3 else "TOT_INS"
                with hwcount.count(event, source="model") as counts:
                    time.sleep(0.0005 * (len(missing) % 7))
                missing.append(counts.missing)
                has_begun.set()
        thread = threading.Thread(target=count_blocks, daemon=True)
        thread.start()
        assert has_begun.wait(60)
        while len(missing) < 20 and thread.is_alive():
            ctypes.CDLL(sys.argv[1]).main(1, (ctypes.c_char_p * 1)(b"cases"))
        is_over.set()
        thread.join()
        print(json.dumps(missing))
    """
    missing = python(code, library)
    assert len(missing) >= 20 and not any(missing)


def test_a_thread_out_of_reach_is_reported(bystander, loop):
    bystander.start(b"out_of_reach")
    with flops() as counts:
        loop()
        assert bystander.finish() == 0
    assert counts["DP_OPS"] == loops(1)
    assert counts.caveats["DP_OPS"].endswith("a part of the run is left out")
    assert "could not reach 1 of the threads" in " ".join(counts.notes)
    assert [row["values"]["DP_OPS"] for row in counts.to_dict()["threads"]].count(None) == 1


@pytest.mark.parametrize("scope", ["process", "thread"])
def test_counts_are_missing_if_the_model_has_to_leave(bystander, loop, scope):
    with flops(scope=scope) as counts:
        bystander.use_gs()
        loop()
    assert counts["DP_OPS"] is None
    assert "the gs register" in counts.missing["DP_OPS"]
    with flops(scope=scope) as counts:
        loop()
    assert counts["DP_OPS"] == loops(1)


def test_a_translator_that_was_killed_is_replaced(loop):
    def own_translators():
        pipes = {Path(entry).readlink() for entry in os.scandir("/proc/self/fd")}
        for process in psutil.process_iter(["cmdline"]):
            is_translator = "hwcount.translation.server" in (process.info["cmdline"] or [])
            if is_translator and Path(f"/proc/{process.pid}/fd/0").readlink() in pipes:
                yield process

    with flops() as counts:
        (translator,) = own_translators()
        translator.kill()
        while is_modelled():
            time.sleep(0.01)
    assert "the translator had ended" in counts.missing["DP_OPS"]
    with flops() as counts:
        loop()
    assert counts["DP_OPS"] == loops(1)


def test_code_that_changes_between_blocks(tmp_path):
    """Each library is loaded where the one before was."""
    source = PROGRAMS / "translated/plugin.c"
    libraries = [
        build(source, tmp_path / f"{answer}.so", "-shared", "-fPIC", f"-DANSWER={answer}")
        for answer in (1, 2)
    ]
    code = """
        import _ctypes, ctypes, sys
        with hwcount.count("TOT_INS", source="model"):
            pass
        found = []
        for path in sys.argv[1:]:
            library = ctypes.CDLL(path)
            with hwcount.count("TOT_INS", source="model"):
                answer = library.answer()
            found.append([answer, ctypes.cast(library.answer, ctypes.c_void_p).value])
            _ctypes.dlclose(library._handle)
        print(json.dumps(found))
    """
    found = python(code, *libraries * 3)
    assert [answer for answer, _ in found] == [1, 2] * 3
    assert len({address for _, address in found}) < 4


def test_an_event_set(loop):
    with hwcount.EventSet("DP_OPS", source="model") as events:
        events.start()
        loop()
        assert events.read()["DP_OPS"] == loops(1)
        events.reset()
        loop()
        loop()
        assert events.stop()["DP_OPS"] == loops(2)
        assert not is_modelled()
        events.start()
        loop()
        assert events.read().modelled == ["DP_OPS"]
    assert not is_modelled()


def test_regions_keep_their_caches_warm_in_a_loop(known, loop):
    regions = hwcount.Regions("DP_OPS", "L2_DCM", source="model")
    for _ in range(50):
        with regions("sweep"):
            known("read_within_l2", 2048)
    with regions("outer"):
        loop()
        with regions("inner"):
            loop()
    assert (regions["outer"]["DP_OPS"], regions["inner"]["DP_OPS"]) == (loops(2), loops(1))
    assert 2048 <= regions["sweep"]["L2_DCM"] < 5 * 2048


def test_the_model_ends_by_itself_some_time_after_a_region(known):
    regions = hwcount.Regions("DP_OPS", source="model")
    with regions("only"):
        pass
    known("integers", 10_000_000)
    assert not is_modelled()


def test_regions_in_several_threads(loop):
    regions = hwcount.Regions("DP_OPS", source="model")

    def work():
        for _ in range(10):
            with regions("counted"):
                loop()
            loop()
            loop()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert regions["counted"]["DP_OPS"] == loops(30)


def test_a_note_says_when_several_threads_were_busy(loop):
    with flops() as alone:
        loop()
    with flops() as together:
        helper = threading.Thread(target=loop)
        helper.start()
        loop()
        helper.join()
    assert "Several threads" not in " ".join(alone.notes)
    assert "Several threads" in " ".join(together.notes)


def test_long_string_instructions_end_the_lingering():
    buffer = ctypes.create_string_buffer(1 << 20)
    with hwcount.Regions("L1_DCM", source="model") as regions:
        with regions("empty"):
            pass
        for _ in range(100):
            ctypes.memset(buffer, 1, len(buffer))
        assert not is_modelled()


def test_a_block_in_a_process_with_no_standard_input_and_an_odd_path():
    code = """
        import os, pathlib, sys
        sys.path.append(pathlib.Path("/nowhere"))
        os.close(0)
        with hwcount.count("TOT_INS", source="model") as counts:
            sum(range(1000))
        print(json.dumps([counts["TOT_INS"], os.open("/dev/null", os.O_RDONLY)]))
    """
    instructions, next_descriptor = python(code)
    assert instructions > 1000 and next_descriptor == 0
