"""The live hardware path, on a made-up PMU whose events are really page faults."""

import errno
import fcntl
import mmap
import os
import struct
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from source_support import causes
from support import PROGRAMS, slow_unless

import hwcount
from hwcount.checking import sources as checked_sources
from hwcount.checking.placement import bound_to
from hwcount.kernel._native import ffi
from hwcount.kernel.host import cpusets, topology
from hwcount.kernel.perf import attr as perf_attr
from hwcount.kernel.perf import rings
from hwcount.kernel.perf.attr import DISABLE, DUMMY, TYPE_SOFTWARE, Attr, Flag
from hwcount.kernel.perf.counters import reference_ticks
from hwcount.kernel.perf.drain import RingDrainer
from hwcount.sources import choose
from hwcount.sources.base import SourceRequest
from hwcount.sources.live import hardware, perf_session
from hwcount.sources.live.hardware_events import hardware_sampler
from hwcount.sources.live.self_test import self_test
from hwcount.sources.live.spool import Spool
from hwcount.sources.live.timer import timer_sampler

pytestmark = pytest.mark.perf_events
PAGE_FAULTS, LOADS, STORES = 2, 0x1CD, 0x2CD
E_CORE_LOADS = 0x5D0
SPIN_SCRIPT = "import time\nwhile time.process_time() < 0.3: sum(range(10_000))"
AUX_HEAD_OFFSET = 1056  # in struct perf_event_mmap_page
PAGES = 1000  # their samples fit in a ring, however late the drainer is


class FakePmu:
    """It stands between hwcount and perf_event_open. Tests replace `silent` and `errno_of`."""

    def __init__(self, real):
        self._real, self.opened = real, []
        self.silent = lambda attr, tid: False
        self.errno_of = lambda attr, tid: 0

    def __getattr__(self, name):
        return getattr(self._real, name)

    def hwc_event_open(self, packed, tid, cpu, group):
        attr = given = Attr.unpack(packed)
        if attr.type != TYPE_SOFTWARE:
            if number := self.errno_of(attr, tid):
                return -number
            config = DUMMY.config if self.silent(attr, tid) else PAGE_FAULTS
            flags = attr.flags & ~int(3 * Flag.PRECISE | Flag.FREQUENCY)
            period = min(attr.period, 1)
            attr = replace(attr, type=TYPE_SOFTWARE, config=config, flags=flags, period=period)
            attr = replace(attr, stack_bytes=min(attr.stack_bytes, 128))  # faults come in bursts
        descriptor = self._real.hwc_event_open(attr.pack(), tid, cpu, group)
        self.opened.append((given, tid, cpu, descriptor))
        return descriptor


@pytest.fixture
def pmu(fake_machine, monkeypatch):
    online = topology.cpu_list(os.sched_getaffinity(0))
    fake_machine("granite-rapids")
    (topology.cpu_folder() / "online").write_text(online)
    # The probe would try to count the event.
    monkeypatch.setattr("hwcount.sampling.setup.probe_event", lambda event: event)
    fake = FakePmu(perf_attr.lib)
    monkeypatch.setattr(perf_attr, "lib", fake)
    return fake


@pytest.fixture
def toucher(compiled):
    return [compiled(PROGRAMS / "toucher.c", "-O1"), str(PAGES), "1"]


@pytest.fixture
def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("this needs two CPUs")
    return cpus


def touch_pages():
    """Returns the addresses at which it faulted. The interpreter faults at others too."""
    with mmap.mmap(-1, PAGES * mmap.PAGESIZE) as memory, ffi.from_buffer(memory) as pointer:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(PAGES)
        start = int(ffi.cast("uintptr_t", pointer))
        return range(start, start + len(memory), mmap.PAGESIZE)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10_000))


def test_a_pmu_that_passes_is_used_and_its_stores_are_known_by_their_event(pmu, toucher):
    affinity = os.sched_getaffinity(0)
    profile = hwcount.sharing(toucher, symbols_only=True)
    assert profile.source == "pebs" and os.sched_getaffinity(0) == affinity
    assert profile.to_dict()["memory"]["stores"] == profile.total
    # How often the program's start faults depends on what is in the page cache.
    touched = profile.samples.query("function == 'touch' and op == 'write'")
    assert touched.address.nunique() == pytest.approx(PAGES, abs=1)  # and perhaps a page of stack
    assert not any("had a counter" in note or "not sampled" in note for note in profile.notes)


def test_periods_and_times_are_scaled(pmu, toucher, monkeypatch):
    # The factor is the stores', since a page fault does not pass for a load.
    monkeypatch.setattr(hardware, "self_test", lambda sampler, cpus: {(4, STORES): 7})
    program, pages, _ = toucher
    recording = hwcount.sharing([program, pages, "600000000"], symbols_only=True)._view.recording
    assert set(recording.hardware.period) == {7}
    user_seconds = recording.catalogue.run.user_seconds
    assert recording.hardware.cpu_time.sum() / 1e9 == pytest.approx(user_seconds, rel=0.01)


def test_the_self_test_measures_how_few_loads_are_counted(pmu):
    ((code, undercount),) = self_test(hardware_sampler(None, None)).items()
    assert code == (4, LOADS) and undercount > 100  # only a page's first load faults


def make_hybrid(fake_machine, p_core, e_core):
    fake_machine("lunar-lake")
    (topology.cpu_folder() / "online").write_text(f"{p_core},{e_core}")
    for name, cpu in (("cpu_core", p_core), ("cpu_atom", e_core)):
        (topology.ROOT / f"sys/bus/event_source/devices/{name}/cpus").write_text(str(cpu))


def test_the_self_test_goes_beyond_its_own_affinity(pmu, fake_machine, two_cpus):
    make_hybrid(fake_machine, *two_cpus)
    with bound_to(two_cpus[0]):
        source = choose.choose_source(SourceRequest())
    assert source.sampler.undercounts.keys() == {(4, LOADS), (10, E_CORE_LOADS)}
    assert not source.capabilities.undercounts_loads


def test_a_kind_of_core_that_cannot_be_tested_stays_undercounted(
    pmu, fake_machine, two_cpus, monkeypatch
):
    p_core, e_core = two_cpus
    set_affinity = os.sched_setaffinity

    def refuse_the_e_core(tid, cpus):
        if cpus == {e_core}:
            raise OSError(errno.EINVAL, "outside the cpuset")
        set_affinity(tid, cpus)

    make_hybrid(fake_machine, p_core, e_core)
    monkeypatch.setattr(os, "sched_setaffinity", refuse_the_e_core)
    with bound_to(p_core):
        source = choose.choose_source(SourceRequest())
    assert source.sampler.undercounts.keys() == {(4, LOADS)}
    assert source.capabilities.undercounts_loads


def test_the_self_test_runs_after_the_main_thread_has_returned(pmu, monkeypatch):
    monkeypatch.setattr("concurrent.futures.thread._shutdown", True)  # as that return sets it
    assert self_test(hardware_sampler(None, None))


@pytest.mark.parametrize(
    ("silent", "missed"), [({LOADS, STORES}, "addresses"), ({LOADS}, "loads"), ({STORES}, "stores")]
)
def test_auto_passes_over_events_that_yield_nothing(pmu, silent, missed):
    pmu.silent = lambda attr, tid: attr.config in silent
    profile = hwcount.sharing(["true"])
    assert profile.source == "timer"
    assert f"did not sample the {missed} of a known loop" in " ".join(profile.notes)


def test_a_chosen_source_that_fails_its_test_names_the_timer(pmu):
    pmu.silent = lambda attr, tid: True
    profile = hwcount.sharing(["true"], source="hardware")
    assert (profile.source, profile.verdict) == ("pebs", "inconclusive")
    assert "--source timer" in profile.notes[0]


def test_events_that_fall_silent_on_the_program_name_the_timer(pmu):
    pmu.silent = lambda attr, tid: tid != 0
    with hwcount.sharing() as profile:
        spin(0.15)
    assert profile.source == "pebs" and "--source timer" in profile.notes[0]


def test_time_outside_the_cpuset_is_a_doubt(pmu, two_cpus, monkeypatch):
    first, second = two_cpus
    monkeypatch.setattr(perf_session, "cpuset_of", lambda pid: {first})
    work = f"import os; os.sched_setaffinity(0, [{second}])\n{SPIN_SCRIPT}"
    with bound_to(first):
        profile = hwcount.sharing([sys.executable, "-I", "-S", "-c", work], symbols_only=True)
    assert (profile.source, causes(profile)) == ("pebs", ["low_coverage"])
    assert profile.total and "was not sampled" in profile.doubts[0].message
    assert profile.coverage < 0.5


def test_watched_time_includes_that_of_children_that_have_ended(pmu):
    script = ["sh", "-c", '"$0" -I -S -c "$1"; true', sys.executable, SPIN_SCRIPT]
    profile = hwcount.sharing(script, symbols_only=True)
    assert profile.source == "pebs" and "was not sampled" not in " ".join(profile.notes)


@pytest.mark.parametrize(
    "number", [errno.EBUSY, slow_unless(False, errno.EINVAL), slow_unless(False, errno.EACCES)]
)
def test_auto_falls_back_when_the_programs_events_do_not_open(pmu, toucher, number):
    pmu.errno_of = lambda attr, tid: number if tid else 0
    profile = hwcount.sharing(toucher, symbols_only=True)
    assert (profile.source, profile.status) == ("timer", 0)
    assert "the hardware source failed" in " ".join(profile.notes)
    with hwcount.sharing() as block:
        spin(0.05)
    assert block.source == "timer" and block.total > 10
    with pytest.raises(hwcount.SourceUnavailable):
        hwcount.sharing(toucher, source="hardware")


def test_auto_falls_back_on_a_fault_in_opening_the_programs_events(pmu, monkeypatch):
    monkeypatch.delenv("HWCOUNT_STRICT")
    pmu.errno_of = lambda attr, tid: 1 / 0 if tid else 0
    profile = hwcount.sharing(["true"])
    assert profile.source == "timer" and "ZeroDivisionError" in " ".join(profile.notes)


def test_the_check_reports_the_events_and_the_undercount(pmu, monkeypatch):
    monkeypatch.setattr(checked_sources, "pair_of_cpus", lambda: (0, 1))
    monkeypatch.setattr(checked_sources, "sharing_command", lambda *_: ["true"])
    check = next(checked_sources.check_source("hardware"))
    (undercount,) = check.undercounts
    assert undercount["config"] == hex(LOADS) and undercount["factor"] > 100
    assert [attr["config"] for attr in check.attrs] == list(map(hex, (DUMMY.config, LOADS, STORES)))
    assert (check.attrs[1]["config1"], check.share_of) == (hex(30), "cpu_time")


def test_auto_falls_back_when_the_rings_do_not_map(pmu, toucher, monkeypatch):
    source = choose.choose_source(SourceRequest())  # its self-test needs the rings
    real_map = rings.Rings._map

    def map_only_the_timer(self, events, cleanup):
        if len(events) > 1:
            raise rings.RingMemoryError(errno.EPERM, "refused")
        real_map(self, events, cleanup)

    monkeypatch.setattr(rings.Rings, "_map", map_only_the_timer)
    monkeypatch.setitem(choose.SOURCE_TABLE, "auto", lambda request: source)
    assert (source.name, hwcount.sharing(toucher).source) == ("pebs", "timer")


def test_auto_passes_over_a_pmu_that_serves_only_some_cpus(pmu):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("this needs two CPUs")
    (topology.ROOT / "sys/bus/event_source/devices/cpu/cpus").write_text(str(first))
    profile = hwcount.sharing(["true"])
    assert profile.source == "timer"
    assert f"cannot sample on CPUs {topology.cpu_list(others)}" in " ".join(profile.notes)


def test_sample_leaves_counter_0_free_for_the_stores(pmu):
    assert hwcount.sample("HITM", period=1).precision == 2
    assert hwcount.sample("BR_INS", period=1).precision == 3


def test_sample_makes_up_for_an_event_that_lost_its_counter(pmu):
    sampling = hwcount.sample("HITM_LOCAL", period=1)
    pmu.opened.clear()
    with sampling:
        addresses = set(touch_pages())
        spin(0.1)
        for attr, _, _, descriptor in pmu.opened:
            if attr.type != TYPE_SOFTWARE:
                fcntl.ioctl(descriptor, DISABLE)
        addresses.update(touch_pages())
        spin(0.15)
    assert "had a counter for only" in sampling.notes[0]
    totals = sampling.by("thread")
    assert sampling.samples.address.isin(addresses).sum() == PAGES  # and none of the stores
    assert totals.events.sum() >= 2 * totals.samples.sum()


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/job/step/task", "job/cpuset.cpus.effective"),
        ("4:cpuset:/job\n0::/", "cpuset/job/cpuset.effective_cpus"),
    ],
)
def test_rings_are_only_for_the_cpuset(pmu, monkeypatch, membership, file):
    cpu = max(os.sched_getaffinity(0))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {cpu})
    (topology.cpu_folder() / "online").write_text("0-127")
    assert len(cpusets.cpuset_of(os.getpid())) == 128  # an affinity can be widened
    for path, text in ((f"proc/{os.getpid()}/cgroup", membership), (f"sys/fs/cgroup/{file}", cpu)):
        (topology.ROOT / path).parent.mkdir(parents=True)
        (topology.ROOT / path).write_text(f"{text}\n")
    with hwcount.sharing(source="timer"):
        assert {opened_cpu for _, _, opened_cpu, _ in pmu.opened} == {cpu}


def test_rings_take_only_their_part_of_the_locked_memory(monkeypatch):
    monkeypatch.setattr(rings, "first_ring_bytes", lambda ring_count: 128 << 10)
    with rings.Rings(lambda cpu: [[DUMMY]], [0], [min(os.sched_getaffinity(0))]) as opened:
        assert [ring.data_size for ring in opened.handles] == [128 << 10]


class FakeAuxAreas:
    """It gives each ring plain memory for its AUX area, which a software event cannot have."""

    def __init__(self, real):
        self._real, self._rings, self._areas = real, {}, []
        self.restartable = set()  # the events that the drainer would enable after a truncation

    def hwc_ring_map(self, ring):
        size, ring.aux_size = ring.aux_size, 0
        result = self._real.hwc_ring_map(ring)
        self._areas.append(ffi.new("char[]", size))
        ring.aux, ring.aux_size = self._areas[-1], size
        self._rings[ring.cpu] = ring
        self.restartable.update(ring.aux_events[index] for index in range(ring.aux_event_count))
        return result

    def hwc_ring_unmap(self, ring):
        ring.aux = ffi.NULL
        self._real.hwc_ring_unmap(ring)

    def write(self, cpu, trace):
        ring = self._rings[cpu]
        ffi.memmove(ring.aux, trace, len(trace))
        ffi.cast("uint64_t *", ring.mapping)[AUX_HEAD_OFFSET // 8] = len(trace)


@pytest.fixture
def spe(pmu, fake_machine, monkeypatch):
    online = topology.cpu_list(os.sched_getaffinity(0))
    fake_machine("neoverse-n1")
    (topology.cpu_folder() / "online").write_text(online)
    (topology.ROOT / "sys/bus/event_source/devices/arm_spe_0/cpumask").write_text(online)
    pmu.silent = lambda attr, tid: True
    monkeypatch.setattr(hardware, "self_test", lambda sampler, cpus: {})
    areas = FakeAuxAreas(rings.lib)
    monkeypatch.setattr(rings, "lib", areas)
    return areas


def test_a_live_trace_takes_its_threads_from_the_switches(pmu, spe):
    """In a container, the id in a record may happen to be that of another of the threads."""
    cpu = min(os.sched_getaffinity(0))
    with bound_to(cpu), hwcount.sharing() as profile:
        other = threading.Thread(target=time.sleep, args=[0.001])
        other.start()
        other.join()
        spin(0.002)
        context = struct.pack("=BI", 0x64, other.native_id)
        store = struct.pack("=BQBQBB", 0xB0, 0x401000, 0xB2, 0x7000, 0x49, 1)
        spe.write(cpu, context + store + struct.pack("=BQ", 0x71, reference_ticks()))
        spin(0.002)
    assert (profile.source, list(profile.samples.tid)) == ("spe", [threading.get_native_id()])


def test_the_drainer_is_given_every_event_that_writes_a_trace(pmu, spe):
    sampler = hardware_sampler(None, None)
    pmu.opened.clear()
    with rings.Rings(sampler.groups, [0], os.sched_getaffinity(0), aux=True):
        tracing = {descriptor for attr, *_, descriptor in pmu.opened if attr.type != TYPE_SOFTWARE}
        assert tracing and spe.restartable == tracing


@pytest.mark.parametrize("truncated", [True, False])
def test_the_drainer_restarts_an_event_whose_trace_was_truncated(truncated):
    """The ring is plain memory, and a disabled clock stands for the event."""
    memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    aux_record = struct.pack("=IHHQQQ", 11, 0, 32, 0, 0, truncated)
    memory[mmap.PAGESIZE : mmap.PAGESIZE + 32] = aux_record
    struct.pack_into("=Q", memory, 1024, len(aux_record))  # data_head
    with ExitStack() as cleanup:
        (clock,) = perf_attr.open_group([replace(DUMMY, config=0)], 0, -1, cleanup)
        start, writers = ffi.from_buffer(memory), ffi.new("int[]", [clock])
        ring = ffi.new("struct hwc_ring *", {"event": -1, "mapping": start})
        ring.aux, ring.aux_events, ring.aux_event_count = start + 2 * mmap.PAGESIZE, writers, 1
        ring.data_size = ring.aux_size = mmap.PAGESIZE
        spool = cleanup.enter_context(closing(Spool(timer_sampler(None))))
        with closing(RingDrainer(spool.layout, spool.file, reads_maps=False)) as drainer:
            drainer.start([ring], follows_threads=False)
        spin(0.001)
        assert (os.read(clock, 8) != bytes(8)) == truncated


def test_the_hardware_s_samples_have_their_callers(pmu, toucher):
    callers = hwcount.sharing(toucher, symbols_only=True).by("caller")
    assert callers.query("function == 'touch' and caller == 'work'").samples.sum() >= PAGES
