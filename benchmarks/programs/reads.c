/* The reads that a region makes, from C. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static int leader = -1;

void open_group(void)
{
    int configs[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS};
    for (int index = 0; index < 2; index++) {
        struct perf_event_attr attr = {
            .type = PERF_TYPE_SOFTWARE,
            .size = sizeof attr,
            .config = configs[index],
            .exclude_kernel = 1,
            .read_format =
                PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        };
        int event = syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
        leader = index ? leader : event;
    }
}

/* Returns how many reads failed. */
int read_pairs(int count)
{
    char words[40];
    int failures = 0;
    for (int index = 0; index < 2 * count; index++)
        failures += read(leader, words, sizeof words) != sizeof words;
    return failures;
}

/* The same through PAPI_read. */
int read_pairs_with(int (*papi_read)(int, long long *), int event_set, int count)
{
    long long values[2];
    int failures = 0;
    for (int index = 0; index < 2 * count; index++)
        failures += papi_read(event_set, values) != 0;
    return failures;
}
