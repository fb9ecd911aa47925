/* workloads NAME ROUNDS: two threads that share nothing.
 * Prints the seconds taken, the monotonic clock at the end, and the peak resident megabytes. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long rounds;

static uint64_t next(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static void *histogram(void *unused)
{
    uint64_t state = 1;
    unsigned *bins = calloc(1 << 14, sizeof *bins);
    for (long round = 0; round < rounds; round++)
        bins[next(&state) % (1 << 14)]++;
    return bins + !!unused;
}

struct entry {
    struct entry *next;
    char *key;
};

/* A bounded cache of strings: two allocations and two frees in most rounds. */
static void *string_cache(void *unused)
{
    enum { BUCKETS = 1 << 14 };
    uint64_t state = 1;
    struct entry **table = calloc(BUCKETS, sizeof *table);
    for (long round = 0; round < rounds; round++) {
        char key[32];
        uint64_t number = next(&state);
        snprintf(key, sizeof key, "key-%lu", (unsigned long)number);
        struct entry *fresh = malloc(sizeof *fresh), **bucket = &table[number % BUCKETS];
        *fresh = (struct entry){*bucket, strdup(key)};
        *bucket = fresh;
        if (fresh->next && fresh->next->next) {
            free(fresh->next->next->key);
            free(fresh->next->next);
            fresh->next->next = NULL;
        }
    }
    return table + !!unused;
}

struct node {
    struct node *left, *right;
};

static struct node *grow(int depth)
{
    struct node *node = malloc(sizeof *node);
    node->left = depth ? grow(depth - 1) : NULL;
    node->right = depth ? grow(depth - 1) : NULL;
    return node;
}

static void fell(struct node *node)
{
    if (node->left) {
        fell(node->left);
        fell(node->right);
    }
    free(node);
}

/* Nothing but allocation. */
static void *trees(void *unused)
{
    for (long round = 0; round < rounds; round += 1 << 15)
        fell(grow(14));
    return unused;
}

struct record {
    struct record *next;
    uint64_t hash;
    char *name;
};

__attribute__((noipa)) static void *checked_malloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

/* Frees nothing, so every block is recorded. It allocates through a wrapper, from two places. */
static void *records(void *unused)
{
    uint64_t state = 1;
    struct record *list = unused;
    for (long round = 0; round < rounds; round++) {
        struct record *fresh = checked_malloc(sizeof *fresh);
        *fresh = (struct record){list, next(&state), checked_malloc(16)};
        memcpy(fresh->name, "a short name", sizeof "a short name");
        list = fresh;
    }
    return list;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    void *(*work)(void *) = !strcmp(argv[1], "histogram") ? histogram
                            : !strcmp(argv[1], "strings") ? string_cache
                            : !strcmp(argv[1], "records") ? records
                                                          : trees;
    rounds = atol(argv[argc - 1]);
    double start = now();
    pthread_t threads[2];
    for (int index = 0; index < 2; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < 2; index++)
        pthread_join(threads[index], NULL);
    double end = now(), kilobytes = 0;
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %lf", &kilobytes);
    printf("%f %f %f\n", end - start, end, kilobytes / 1024);
}
