"""Made-up /proc and /sys trees."""

INTEL_FORMAT = {
    **{"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23"},
    **{"cmask": "config:24-31", "ldlat": "config1:0-15", "offcore_rsp": "config1:0-63"},
}
AMD_FORMAT = {"event": "config:0-7,32-35", "umask": "config:8-15"}
OLD_MEMORY = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"}
NEW_MEMORY = OLD_MEMORY | {"mem-stores": "event=0xcd,umask=0x2"}
AUX_MEMORY = NEW_MEMORY | {"mem-loads-aux": "event=0x03,umask=0x82"}
ATOM_MEMORY = {"mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6"}
SPE_FORMAT = {
    **{"ts_enable": "config:0", "pa_enable": "config:1", "jitter": "config:16"},
    **{"load_filter": "config:33", "store_filter": "config:34", "min_latency": "config2:0-11"},
}


def _x86(vendor, family, model, stepping=1):
    return f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n" + (
        f"model name\t: Made-up CPU\nstepping\t: {stepping}\n"
    )


def _intel(model, events, stepping=1):
    pmu = {"type": 4, "format": INTEL_FORMAT, "events": events, "caps": {"max_precise": 3}}
    return _x86("GenuineIntel", 6, model, stepping), {"cpu": pmu}


def _hybrid(model, events):
    cpuinfo, pmus = _intel(model, events)
    atom = pmus["cpu"] | {"type": 10, "cpus": "2-3", "events": ATOM_MEMORY}
    return cpuinfo, {"cpu_core": pmus["cpu"] | {"cpus": "0-1"}, "cpu_atom": atom}


def _in_a_vm(model, pmu_name):
    cpuinfo, pmus = _intel(model, AUX_MEMORY)
    return f"{cpuinfo}flags\t\t: fpu hypervisor\n", {pmu_name: pmus["cpu"] | {"cpus": "0-3"}}


def _amd(family, model, ibs_format):
    ibs = {"type": 11, "format": {"cnt_ctl": "config:19", **ibs_format}}
    return _x86("AuthenticAMD", family, model), {
        "cpu": {"type": 4, "format": AMD_FORMAT},
        "ibs_op": ibs,
    }


def _arm(implementer, part):
    core = {"type": 8, "cpus": "0-3", "format": {"event": "config:0-15", "rdpmc": "config1:1"}}
    spe = {"type": 9, "cpumask": "0-3", "format": SPE_FORMAT, "caps": {"min_interval": 1024}}
    cpuinfo = f"CPU implementer\t: {implementer:#x}\nCPU part\t: {part:#x}\n"
    return cpuinfo, {"armv8_pmuv3_0": core, "arm_spe_0": spe}


MACHINES = {
    "coffee-lake": _intel(0x9E, OLD_MEMORY),
    "tiger-lake": _intel(0x8D, OLD_MEMORY),
    "skylake-sp": _intel(0x55, OLD_MEMORY, stepping=4),
    "cascade-lake": _intel(0x55, OLD_MEMORY, stepping=7),
    "sapphire-rapids": _intel(0x8F, AUX_MEMORY),
    "granite-rapids": _intel(0xAD, NEW_MEMORY),
    "sierra-forest": _intel(0xAF, ATOM_MEMORY),
    "unknown-intel": _intel(0xCC, {}),
    "alder-lake": _hybrid(0x97, AUX_MEMORY),
    "alder-lake-one-pmu": _intel(0x97, AUX_MEMORY),
    "alder-lake-vm": _in_a_vm(0x97, "cpu"),
    "alder-lake-vm-cpu-core": _in_a_vm(0x97, "cpu_core"),
    "alder-lake-n": _intel(0xBE, ATOM_MEMORY),
    "lunar-lake": _hybrid(0xBD, NEW_MEMORY),
    "zen1": _amd(0x17, 0x01, {}),
    "zen3": _amd(0x19, 0x01, {}),
    "zen4": _amd(0x19, 0x11, {"swfilt": "config2:0", "l3missonly": "config:16"}),
    "zen6": _amd(0x1A, 0x50, {"swfilt": "config2:0"}),
    "neoverse-n1": _arm(0x41, 0xD0C),
    "cobalt": _arm(0x6D, 0xD49),
    "ampere-one": _arm(0xC0, 0xAC3),
    "no-pmu": (_x86("GenuineIntel", 6, 0x8F), {}),
}


def _write(path, content):
    if isinstance(content, dict):
        path.mkdir(parents=True, exist_ok=True)
        for name, inner in content.items():
            _write(path / name, inner)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")


def make(root, name, paranoid=2, seccomp=0):
    """Four CPUs: two cores of two threads."""
    cpuinfo, pmus = MACHINES[name]
    cache = {"level": 1, "type": "Data", "size": "48K", "ways_of_associativity": 12}
    cpus = {
        f"cpu{cpu}": {
            "topology": {"thread_siblings_list": pair, "physical_package_id": 0},
            "cache/index0": cache | {"coherency_line_size": 64, "shared_cpu_list": pair},
        }
        for cpu, pair in enumerate(["0-1", "0-1", "2-3", "2-3"])
    }
    tree = {
        "proc/cpuinfo": "\n".join(f"processor\t: {cpu}\n{cpuinfo}" for cpu in range(4)),
        "proc/sys/kernel/perf_event_paranoid": paranoid,
        "proc/self/status": f"Seccomp:\t{seccomp}",
        "sys/devices/system/cpu": {"online": "0-3", **cpus},
        "sys/bus/event_source/devices": {"software": {"type": 1}, **pmus},
    }
    _write(root, tree)
    return root
