"""What the hardware source opens on each kind of machine."""

import errno
import re
import shutil

import pytest
from support import shared_data

import hwcount
from hwcount.kernel.host import topology
from hwcount.kernel.perf.attr import TYPE_SOFTWARE, Flag, Sample
from hwcount.sources.live import hardware_events
from hwcount.sources.live.sampler import USER_MODE


def precision(attr):
    return attr.flags // Flag.PRECISE % 4


@pytest.fixture
def opened(fake_machine, monkeypatch):
    """Returns the groups for a CPU, less the sideband's. The kernel answers as `errno_of` says."""

    def groups(machine, cpu=0, errno_of=lambda attr: 0, **options):
        def open_error(group, cpu):
            for attr in group:
                if code := errno_of(attr):
                    return OSError(code, "refused")
            return None

        fake_machine(machine)
        monkeypatch.setattr(hardware_events, "open_error", open_error)
        sampler = hardware_events.hardware_sampler(
            options.get("frequency"), options.get("min_latency")
        )
        return [group for group in sampler.groups(cpu) if group[0].type != TYPE_SOFTWARE]

    return groups


def codes(groups):
    return [[(attr.type, attr.config, attr.config1) for attr in group] for group in groups]


@pytest.mark.parametrize(
    ("machine", "cpu", "expected"),
    [
        ("skylake-sp", 0, [[(4, 0x1CD, 30)], [(4, 0x82D0, 0)]]),
        ("sapphire-rapids", 0, [[(4, 0x8203, 0), (4, 0x1CD, 30)], [(4, 0x2CD, 0)]]),
        ("granite-rapids", 0, [[(4, 0x1CD, 30)], [(4, 0x2CD, 0)]]),
        ("sierra-forest", 0, [[(4, 0x5D0, 30)], [(4, 0x6D0, 0)]]),
        ("alder-lake", 1, [[(4, 0x8203, 0), (4, 0x1CD, 30)], [(4, 0x2CD, 0)]]),
        ("alder-lake", 2, [[(10, 0x5D0, 30)], [(10, 0x6D0, 0)]]),
        ("zen3", 0, [[(11, 1 << 19, 0)]]),
        ("neoverse-n1", 0, [[(9, 0x6_0001_0001, 0)]]),
    ],
)
def test_codes(opened, machine, cpu, expected):
    assert codes(opened(machine, cpu)) == expected


@pytest.mark.parametrize(
    ("machine", "name"),
    [("coffee-lake", "c2c-coffeelake-false-sharing"), ("tiger-lake", "c2c-tigerlake-buildid-mmap")],
)
def test_attrs_are_those_of_perf_c2c(opened, machine, name):
    lines = shared_data(f"perf-data/expected/{name}.evlist.txt").read_text().splitlines()
    for (ours,), line in zip(opened(machine), lines, strict=True):
        theirs = dict(re.findall(r"(\w+)(?: \})?: ([\w|]+)", line.partition("/P:")[2]))
        # perf's threshold is ORed with the alias's own 3.
        assert (ours.type, ours.config, ours.config1 and ours.config1 | 3) == tuple(
            int(theirs.get(key, "0"), 0) for key in ("type", "config", "config1")
        )
        assert ours.flags & Flag.FREQUENCY
        our_fields = {field.name for field in Sample(ours.sample_type)}
        ours_lack = set(theirs["sample_type"].split("|")) - our_fields
        assert ours_lack == {"ID", "PHYS_ADDR"}  # IDENTIFIER stands for ID


def test_the_highest_precision_and_the_weight_that_open(opened):
    def old_kernel(attr):
        return errno.EINVAL if attr.sample_type & Sample.WEIGHT_STRUCT else precision(attr) > 1

    ((leader, loads), _) = opened("sapphire-rapids", errno_of=old_kernel, min_latency=64)
    assert (precision(leader), leader.period, precision(loads), loads.config1) == (0, 0, 1, 64)
    assert loads.sample_type & Sample.WEIGHT


def test_the_default_frequency_gives_way_to_the_kernels_limit(opened):
    opened("coffee-lake")
    (topology.ROOT / "proc/sys/kernel/perf_event_max_sample_rate").write_text("1750")
    assert hardware_events.hardware_sampler(None, None).groups(0)[-1][0].period == 1750
    with pytest.raises(hwcount.UsageError, match="1750"):
        hardware_events.hardware_sampler(4000, None)


def test_ibs_excludes_the_kernel_only_where_it_can(opened):
    ((old,),), ((new,),) = opened("zen3"), opened("zen4")
    assert (old.flags & USER_MODE, old.config2) == (0, 0)
    assert (new.flags & USER_MODE, new.config2) == (USER_MODE, 1)


@pytest.mark.parametrize("machine", ["zen3", "zen4", "sapphire-rapids"])
def test_samples_taken_by_frequency_carry_their_period(opened, machine):
    for *_, attr in opened(machine):
        assert attr.flags & Flag.FREQUENCY and attr.sample_type & Sample.PERIOD


def test_ibs_says_that_it_ignores_the_latency(opened):
    opened("zen4")
    assert hardware_events.hardware_sampler(None, None).notes == ()
    assert "--min-latency was ignored" in hardware_events.hardware_sampler(None, 50).notes[0]


@pytest.mark.parametrize(("machine", "cpu"), [("sapphire-rapids", 0), ("alder-lake", 2)])
def test_loads_and_stores_do_not_both_claim_counter_0(opened, machine, cpu):
    assert [precision(group[-1]) for group in opened(machine, cpu)] == [2, 2]


def test_spe_is_opened_only_on_the_cpus_of_its_mask(opened):
    opened("neoverse-n1")
    devices = topology.ROOT / "sys/bus/event_source/devices"
    (devices / "arm_spe_0/cpumask").write_text("1-2")
    shutil.copytree(devices / "arm_spe_0", devices / "arm_spe_1")
    (devices / "arm_spe_1/cpumask").write_text("3")
    (devices / "arm_spe_1/type").write_text("12")
    sampler = hardware_events.hardware_sampler(None, None)
    assert [sampler.groups(cpu)[0][0].type for cpu in range(4)] == [TYPE_SOFTWARE, 9, 9, 12]
    assert sampler.unsampled_cpus == {0}


def test_spe_takes_a_period_and_no_privilege(opened):
    ((attr,),) = opened("neoverse-n1", frequency=50_000, min_latency=40)
    assert (attr.period, attr.config2, attr.flags & Flag.FREQUENCY) == (1280, 40, 0)


@pytest.mark.parametrize(
    ("machine", "code", "words"),
    [
        ("no-pmu", 0, "no hardware PMU"),
        ("unknown-intel", 0, "no PEBS, IBS or SPE"),
        ("coffee-lake", errno.EOPNOTSUPP, "PEBS does not open"),
        ("alder-lake-vm", 0, "one PMU for two kinds"),
        ("zen3", errno.EACCES, "perf_event_paranoid=1"),
        ("zen3", errno.EINVAL, "before Linux 6.2"),
    ],
)
def test_refusals(opened, machine, code, words):
    with pytest.raises(hwcount.SourceUnavailable, match=words):
        opened(machine, errno_of=lambda attr: code)
