"""What a bug report needs to say of the events that a source opens."""

import os
from typing import Any

from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import cpu_list
from hwcount.kernel.perf.attr import Attr
from hwcount.sources.live.sampler import Sampler


def _attr_fields(attr: Attr) -> dict[str, Any]:
    return {
        "type": attr.type,
        "config": hex(attr.config),
        "config1": hex(attr.config1),
        "config2": hex(attr.config2),
        "period": attr.period,
        "sample_type": hex(attr.sample_type),
        "flags": hex(attr.flags),
    }


def attr_facts(sampler: Sampler) -> list[dict[str, Any]]:
    """Returns each event with the CPUs on which it opens. A group's members follow its leader."""
    cpus_by_group: dict[tuple[Attr, ...], list[int]] = {}
    for cpu in sorted(cpuset_of(os.getpid())):
        for events in sampler.groups(cpu):
            cpus_by_group.setdefault(tuple(events), []).append(cpu)
    facts = []
    for group, cpus in cpus_by_group.items():
        for place, attr in enumerate(group):
            facts.append({"cpus": cpu_list(cpus), "leader": place == 0, **_attr_fields(attr)})
    return facts


def undercount_facts(sampler: Sampler) -> list[dict[str, Any]]:
    return [
        {"type": pmu_type, "config": hex(config), "factor": factor}
        for (pmu_type, config), factor in sampler.undercounts.items()
    ]
