"""The figures on waiting, where every thread's time is known."""

from dataclasses import replace

import pytest
from synthetic import with_catalogue
from synthetic_waits import END, often, profile_of, with_pauses

import hwcount
from hwcount.data.code import Frame
from hwcount.data.scheduling import PauseCause
from hwcount.storage.recording_file import write_recording


def waiting(*arguments, **options):
    return profile_of(with_pauses(*arguments, **options)).to_dict()["waiting"]


@pytest.mark.parametrize(
    ("entry", "kind"),
    [
        ("pthread_mutex_lock", "lock"),
        ("pthread_rwlock_wrlock", "lock"),
        ("pthread_barrier_wait", "barrier"),
        ("pthread_cond_timedwait", "condition"),
        ("pthread_join", "join"),
        ("clock_nanosleep", "other"),
    ],
)
def test_pauses_that_were_not_seen_take_after_those_that_were(entry, kind):
    found = waiting(entry, often(6), seen=10)
    (wait,) = found["waits"]
    assert (wait["kind"], wait["share"], wait["tids"], wait["line"]) == (kind, 0.3, [102], 1)
    assert (found["threads"], found["useful"], found["serial"]) == (2, 1.4, 0.6)
    assert found["imbalance"] == pytest.approx(0.3)


def test_one_long_wait_for_a_condition_is_idleness():
    found = waiting("pthread_cond_wait", [(200, 800)])
    assert (found["waits"], found["alone"], found["by_thread"][1]["idle"]) == ([], 0.6, 0.6)


def test_a_thread_without_a_cpu_is_not_waiting_for_another():
    profile = profile_of(with_pauses("", often(8), PauseCause.PREEMPTED))
    assert profile.waiting.empty and profile.waiting.attrs["shares"]["ready"] == 0.4
    assert profile.to_text().startswith("Too few CPUs:")


@pytest.mark.parametrize(
    ("milliseconds", "opening"), [(6, "Waiting for a lock: 30%"), (1, "Clean:")]
)
def test_only_a_large_loss_opens_the_report(milliseconds, opening):
    profile = profile_of(with_pauses("pthread_mutex_lock", often(milliseconds)))
    assert profile.verdict == "clean" and profile.to_text().startswith(opening)


def test_a_life_that_ends_before_it_starts_is_damage(folder):
    made = with_pauses("pthread_mutex_lock", often(6))
    lives = replace(made.scheduling.lives, start=made.scheduling.lives.start + 2 * END)
    write_recording(
        replace(made, scheduling=made.scheduling._replace(lives=lives)), folder / "run.hwc"
    )
    with pytest.raises(hwcount.RecordingError, match="times off the CPU"):
        hwcount.load("run.hwc")


def test_serial_code_that_is_inlined_into_a_library_keeps_its_name():
    made = with_pauses("pthread_cond_wait", [(200, 800)])
    own, *others = made.catalogue.code
    frames = [*own.frames, Frame("std::thread::_State_impl::_M_run()", "thread", 7, True)]
    made = with_catalogue(made, code=[replace(own, frames=frames), *others])
    (function,) = profile_of(made).to_dict()["waiting"]["serial_functions"]
    assert (function["function"], function["line"]) == ("work", 1)
