"""Every threshold of the classifiers and of the verdict, with the reason for its value.

"Empirical" marks a value that has no derivation. It gives the right verdicts for the programs in
tests/corpus and for the tests' made-up recordings, so run both after changing it. The thresholds
that a user can set are in hwcount/defaults.py.
"""

# Which samples are an access's neighbours (neighbours.py)

# An access is compared with this many before it and after it on its line. The counts are bytes, so
# it cannot be over 127. Empirical below that.
NEIGHBOUR_REACH_ACCESSES = 64
# A thread's burst on a line ends at a pause this many times its median one, or at one this long.
# Pauses are counted in the thread's own samples, so that time off the CPU is no pause. Empirical.
MAX_PAUSE_MEDIANS = 6
MAX_PAUSE_SAMPLES = 500
# Samples this close count as simultaneous. Any nearer, and one thread's interrupt would show in the
# other's sample.
SIMULTANEOUS_NS = 60_000

# The rules for samples (rules.py)

# An access is contended with this many samples of other threads at work on its line. Empirical.
MIN_CONTENDER_SAMPLES = 3
# One is enough where the CPU saw the line come from another core, which proves the contention.
MIN_CONTENDER_SAMPLES_AFTER_TRANSFER = 1
# Sharing is true if other threads were on the access's bytes in over this part of their chances.
# Empirical.
TRUE_OVERLAP_PART = 0.1
# With fewer chances than this, finding no other thread on the bytes says little. Empirical.
MIN_OVERLAP_CHANCES = 5
# TRUE_OVERLAP_PART for such accesses, when all those of an instruction are pooled. Empirical.
POOLED_TRUE_OVERLAP_PART = 0.25
# Such accesses also follow the majority of their thread's accesses to that line in that function.
MAJORITY_PART = 0.5
# A line holds a lock if this part of its accesses, or of one function's, are true sharing. It is
# small because the miss falls on a read ahead of the lock word, and so do most samples. Empirical.
MIN_LOCK_WORD_PART = 0.02
# Threads avoid each other if their samples coincide under this part as often as chance would have
# it, and the shortfall is this many standard deviations. Both are empirical.
AVOIDANCE_PART = 0.35
AVOIDANCE_DEVIATIONS = 2.7

# Large objects (folding.py). All of these are empirical, but for those that bound the work.

# An object is folded if it has this many accesses that the rules left unshared, and this many
# sampled lines.
MIN_FOLDING_ACCESSES = 30
MIN_FOLDING_LINES = 16
# With this many samples of one thread, a line can be judged without folding.
MIN_UNFOLDED_LINE_SAMPLES = 30
# These bound the work: the objects folded in one window, the accesses searched for a pattern, and
# the periods tried.
MAX_FOLDED_OBJECTS = 32
MAX_PATTERN_ACCESSES = 4096
MAX_PERIOD_LINES = 64
# It takes this many pairs of accesses, seen or expected, to say whether threads meet on lines, and
# this many to say that they do not meet on bytes.
MIN_LINE_PAIRS = 8
MIN_BYTE_PAIRS = 20
# Threads do not meet if they do so under this part as often as chance would have it.
RARE_MEETING_PART = 0.1
# They share most lines if they meet over this part as often.
COMMON_MEETING_PART = 0.5
# They own long stretches if the owner changes from one address to the next under this part as often
# as chance would have it.
RARE_OWNER_CHANGE_PART = 1 / 8

# The cache model's counts (exact.py, verdict/hand_overs.py)

# A function truly shares a line if this part of its sharing there is true. Empirical.
MIN_TRUE_MISS_PART = 0.1
# Handing a buffer over costs one miss for each line, so contention starts at two.
MIN_CONTENDED_MISSES_PER_LINE = 2

# Replaying the evidence under other layouts (replay/). The empirical values here give the changes
# that really gain for the programs in tests/layouts.

# A thread with under this part of the busiest one's use of some bytes is a stray there. Empirical.
STRAY_THREAD_PART = 0.1
# Bytes are used by several threads at once if this part of their accesses are true. Empirical.
MIN_SHARED_BYTES_PART = 0.05
# They are also if several threads read them, and stores are between these parts. Empirical.
HIDDEN_STORE_PARTS = (0.002, 0.05)
# An array that one thread fills for others is known by at least this many addresses. Empirical.
MIN_STREAMED_ADDRESSES = 8
# Hits are seen less often than misses. So a use that is seen this often, against the commonest of
# its visit, is taken to be in every visit. Empirical.
REGULAR_USE_PART = 0.3
# With fewer transfers than this in a replay, no two threads were seen to meet.
MIN_REPLAYED_TRANSFERS = 100
# Where nearly all accesses are true, a change must remove this part of the transfers. Empirical.
MIN_SAVING_ON_SHARED_BYTES = 0.15
# Padding the elements of a small array costs little, and needs only this part. Empirical.
MIN_SAVING_BY_CHEAP_PADDING = 0.07
MAX_CHEAP_PADDING_BYTES = 4096
# A smaller change is preferred if it removes this part of what the best one does. Empirical.
NEARLY_BEST_PART = 0.8
# One more line for a record is not worth it for this part of the transfers.
NEGLIGIBLE_SAVING = 0.03
# Elements that pass between threads can be dealt out in chunks only if they fill this many lines.
MIN_CHUNKED_LINES = 4

# Risks (risks/, slot_meetings.py)

# This part of its functions' accesses to an object must come to be contended. Where two threads'
# chunks meet, that takes chunks of at most five to ten lines. Empirical.
MIN_RISKED_USE_PART = 0.1
# The model's uses of a line would be contended if others came to it this often for each. A miss
# costs about a hundred hits, so this is where the time would double.
MIN_MEETINGS_PER_USE = 0.01

# Findings (verdict/findings.py, verdict/weights.py)

# A finding needs this many charged samples. Empirical.
MIN_FINDING_SAMPLES = 10
# Or this many misses and invalidations, and this many for each access of the run. Empirical.
MIN_FINDING_MISSES = 200
MIN_FINDING_MISSES_PER_ACCESS = 2e-4
# A finding is mixed if the lesser kind of sharing is this part of it. Empirical.
MIN_MIXED_PART = 0.1
# A fix is likely to gain 1.1 times if it removes this part of the time. That would be a tenth if
# all the time at a contended access were the contention's. Empirical.
MIN_LIKELY_SHARE = 0.2
# Or if it removes this many misses and invalidations for each access of the run. Empirical.
MIN_LIKELY_MISSES_PER_ACCESS = 0.003
# Data is only stored to if under this part of its accesses read it. Empirical.
MIN_LOADED_PART = 0.02
# A share of the stores that missed L1 is given only if the run has as many as a finding needs.
MIN_MISSED_STORES = MIN_FINDING_SAMPLES
# The clock varies during a run, and on real machines it stays within a factor of two of this.
CYCLES_PER_NS = 3.0
# What a store that misses is charged if the run has no transfer to go by. A round figure.
USUAL_TRANSFER_CYCLES = 100
# Another thread's access can cost a line's user two misses: one to read it back, and one to write.
MAX_TRANSFERS_PER_ACCESS = 2
# In a real recording, Intel's load event had counted about one slow load in a hundred.
LOAD_UNDERCOUNT_FACTOR = 100

# Whether a run without findings is clean (verdict/*_doubts.py). All of these are empirical. A
# NOTABLE value is where the report starts to mention the matter.

# "Clean" takes this many samples, and this many while another thread was on a CPU.
CLEAN_SAMPLES = 200
CLEAN_CONCURRENT_SAMPLES = 100
NOTABLE_CONCURRENT_PART = 0.25
# It takes a known address, or a known lack of one, for this part of the program's time.
CLEAN_COVERAGE = 0.5
NOTABLE_COVERAGE = 0.9
# One instruction with an unknown address may have at most this part of the samples, if another
# thread runs it too or writes meanwhile. Samples pile up on a miss, so such an instruction could
# hide a whole finding. The same goes for all such loads from an object that another thread writes.
MAX_UNKNOWN_INSTRUCTION_PART = 0.1
# A thread's loads from a block are cleared by the lack of a writer only if they have this many.
MIN_PLACED_LOAD_SAMPLES = MIN_FINDING_SAMPLES
# The kernel's account of user time is sampled at its tick, so it is only so good. Time counts as
# unsampled only if the samples, with these seconds added, are under this part of that account.
ACCOUNTING_SLACK_SECONDS = 0.03
ACCOUNTING_SLACK_PART = 0.8
# At most this part of the samples may be on shared data, but too thinly spread to classify.
MAX_UNJUDGED_PART = 0.5
NOTABLE_UNJUDGED_PART = 0.05
# Unclassified loads from another core are a doubt from this many, and that part of the loads.
MIN_DOUBTFUL_TRANSFERS = 10
# An object with too few contended samples for a finding is a doubt from this many. So are the
# samples of unknown address in a very short run.
MIN_DOUBTFUL_SAMPLES = 3
# All such objects are a doubt if they hold this part of the run together.
MIN_DOUBTFUL_SCATTERED_PART = 0.05
# The model's threads must run side by side in this part of the slots of time. One slot is not
# enough, because threads meet at any start or join even on a busy machine.
CLEAN_PARALLEL_SLOT_PART = 0.25
# The model's whole slots must cover this part of the time in a marked region. A visit that holds
# any whole slot has about a third of its time in them, so less means that most visits hold none.
CLEAN_RESOLVED_REGION_PART = 0.25
# A hypervisor that runs two virtual CPUs in turns takes half of their time. This is half of that.
MAX_STOLEN_PART = 0.25

# Whether the runs of --confirm give a speed-up (verdict/confirm_pairs.py). All are empirical.

# The finding's functions need this many samples in a run.
MIN_CONFIRM_SAMPLES = 10
# Code that is this many times slower on one CPU is taken to spin-wait.
SPIN_WAIT_SLOWDOWN_FACTOR = 1.25
# A program whose time changes by under this part on one CPU is taken to work until a deadline.
SAME_DURATION_PART = 0.02
# Runs that are this many times shorter than the first are taken to do other work.
OTHER_WORK_FACTOR = 4
# A pinned run may do this part of the finding's work before its threads are pinned.
MAX_UNPINNED_WORK_PART = 0.5
# A thread is busy with over this part of the busiest one's samples. The run with fewer busy threads
# must have this part of the other's.
BUSY_THREAD_PART = 0.1
MIN_BUSY_THREADS_PART = 0.75

# The range of a speed-up (verdict/speedups.py). These were chosen on benchmarks/programs/twins.c.
# Leave tests/layouts out of any tuning, because the benchmark checks them on it.

# Samples divide a function's saving among its sharing only roughly. The odds of a finding's part
# may be wrong by this factor.
SAVING_ODDS_FACTOR = 6
# What contention costs may change by this factor from one series of runs to the next.
CONTENTION_DRIFT_FACTOR = 1.2
# The time of the same work changes by this factor, with the machine's load and the data's layout.
TIMING_NOISE_FACTOR = 1.05
# A note names each cause that widens the range by more than this factor.
NOTABLE_RANGE_FACTOR = 1.3

# Waiting (waits/). All of these are empirical.

# A loop that waits is also passed when there is no need to. It really spins if this part of its
# samples are at a pause, or are followed by another sample in it.
MIN_PAUSE_PART = 0.2
MIN_STAYING_PART = 0.35
MIN_SEEN_PAUSE_PART = 0.003  # this is enough where no contention explains the samples
# It does not if it watches a word that only its thread touches, with this many stores a read.
MIN_OWN_STORE_PART = 0.02
# But if this part of its samples are at accesses, up to so many stores may only reset a flag.
MIN_STALLED_POLL_PART = 0.75
MAX_RESET_PART = 0.1
# Spins are short if a thread leaves them this part as often as independent samples would have it.
MIN_LEAVING_PART = 0.5
MIN_SPINS_LEFT = 3  # it must be seen to leave them this often
MIN_ONLY_SPINNING_PART = 0.95  # with this part spinning, too few samples are left to show that
# Once a thread is seen to go back to its spin, it takes this many other samples to judge the rest.
CLEAN_SAMPLES_OUTSIDE_SPINS = 20
# Threads hand data over if two of them spend this part of their samples in short spins.
MIN_SHORT_SPIN_PART = 0.1
# But they may only wait for each other's work if this many are at work on average.
MIN_THREADS_AT_WORK = 0.8
# A hand-over surely costs time if they spin this much more than when one of them is always at work.
MIN_EXCESS_SPIN_PART = 0.1
# A thread counts among the working ones with this part of the busiest one's work.
MIN_WORK_PART = 0.05
# A thread that joins others has waited for them only if this part of its work was beside theirs.
MIN_PARALLEL_WORK_PART = 0.25
# A main thread that waits while several others work directs them, if it works under this part.
MAX_DIRECTING_PART = 0.25
# One wait for a condition is idleness if it lasts this part of the run, and this long.
MIN_IDLE_PART = 0.25
MIN_IDLE_NS = 200_000_000
# A pause under this may fall between two looks at its thread, and takes after a pause that did not.
SHORT_PAUSE_NS = 60_000_000
# A thread that yields is mostly in the kernel. It is taken to go on for this many periods.
MAX_YIELDING_PERIODS = 30
# Smaller waits are not listed, and smaller losses are not in the opening lines.
MIN_WAIT_SHARE = 0.005
MIN_LEADING_LOSS = 0.1
# Threads wait unevenly if one waits under this part of another's time.
UNEVEN_WAIT_PART = 0.5

# Ids

# An id names a field only if that has nearly all the uses of its lines. Otherwise it names the
# record. Empirical: with any lower part, more programs' ids varied from run to run.
ID_FIELD_PART = 0.999
# An id from another run still matches while its field has this part of the cost.
ALIAS_FIELD_PART = 0.9
# Of several functions or pointers, an id has the first in the alphabet that has this part of the
# busiest one's cost. The second figure is for an id from another run.
ID_NAME_PART = 0.25
ALIAS_NAME_PART = 0.05
# A finding has spread if fields that it did not have before take this much of its cost.
MIN_NEW_FIELDS_PART = 0.15
MIN_NEW_FIELDS_COUNT = 2 * MIN_FINDING_SAMPLES

# Comparing runs

# A count of samples is within this many standard deviations of its mean.
COUNT_DEVIATIONS = 2.5
# Beyond that, another run's cost may be this many times more or less, by the finding's share.
# Empirical: on free CPUs, a large finding's cost differed by up to 2 times between runs of one
# binary. A small one's differed by up to 6 times, as stalls move between neighbouring accesses.
RUN_TO_RUN_FACTORS = {0.15: 2.5, 0.4: 1.6}
# What is left of a fixed finding, or what a new one had before, is under this part of its cost.
MAX_REMNANT_PART = 0.1
# Costs that differ by more than this are not called the same, even if the noise could explain it.
MAX_SAME_FACTOR = 2
# Threads that are kept on one CPU do not contend, and so get this many times as much done.
APART_SPEED_FACTOR = 5
# Past this part of the time, they were kept apart too much for two costs to be called the same.
MAX_APART_PART = 0.2
# Under the model, one binary's sharing misses differed by up to 14 times, as they depend on how the
# threads interleave. So they must change by the first factor, or else they and the accesses of
# their code must both change by the second.
MODELLED_MISSES_FACTOR = 30
MODELLED_WORK_FACTOR = 1.5
# A wait has changed if it has this share in one run, and lasts this many times as long there.
MIN_CHANGED_WAIT_SHARE = 0.2
CHANGED_WAIT_FACTOR = 3
MIN_CHANGED_WAIT_SECONDS = 0.05
# One virtual CPU may be this much slower than the others, as when a neighbour shares its core.
SLOW_CPU_FACTOR = 2.2
# A wait under this share is as good as none.
MAX_ABSENT_WAIT_SHARE = 0.03
# Times and the scheduler's events must change by this factor, as must the modelled misses of a run
# with several busy threads. Empirical: between runs of one binary, they changed by up to 1.3 times.
UNSTEADY_COUNT_FACTOR = 1.5
