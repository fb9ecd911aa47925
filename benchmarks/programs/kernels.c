/* kernels NAME: an ordinary computation on two threads, each with half of the input.
 * Prints its seconds, without the making of the input, a checksum, and its peak megabytes. */
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES = 48 << 20, POINTS = 1 << 19, DIMENSIONS = 4, CLUSTERS = 16, ORDER = 512, BODIES = 4096 };
static unsigned char *bytes;
static float *numbers, *product;
static double results[2][16];

static double histogram(int half)
{
    int bins[3][256] = {{0}};
    const unsigned char *pixel = bytes + half * (BYTES / 2);
    for (int pass = 0; pass < 4; pass++)
        for (long at = 0; at < BYTES / 2; at += 3)
            bins[0][pixel[at]]++, bins[1][pixel[at + 1]]++, bins[2][pixel[at + 2]]++;
    return bins[0]['e'] + bins[1]['e'] + bins[2]['e'];
}

static double kmeans(int half)
{
    float means[CLUSTERS][DIMENSIONS];
    const float(*points)[DIMENSIONS] = (void *)(numbers + half * POINTS / 2 * DIMENSIONS);
    memcpy(means, points, sizeof means);
    for (int pass = 0; pass < 6; pass++) {
        float sums[CLUSTERS][DIMENSIONS] = {{0}}, counts[CLUSTERS] = {0};
        for (int point = 0; point < POINTS / 2; point++) {
            int nearest = 0;
            float least = INFINITY;
            for (int cluster = 0; cluster < CLUSTERS; cluster++) {
                float distance = 0;
                for (int axis = 0; axis < DIMENSIONS; axis++) {
                    float gap = points[point][axis] - means[cluster][axis];
                    distance += gap * gap;
                }
                if (distance < least)
                    least = distance, nearest = cluster;
            }
            counts[nearest]++;
            for (int axis = 0; axis < DIMENSIONS; axis++)
                sums[nearest][axis] += points[point][axis];
        }
        for (int cluster = 0; cluster < CLUSTERS; cluster++)
            for (int axis = 0; axis < DIMENSIONS; axis++)
                means[cluster][axis] = sums[cluster][axis] / (counts[cluster] + 1);
    }
    return means[0][0];
}

static double regression(int half)
{
    long x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    const unsigned char *pair = bytes + half * (BYTES / 2);
    for (int pass = 0; pass < 6; pass++)
        for (long at = pass % 2; at + 1 < BYTES / 2; at += 2) {
            long one = pair[at], other = pair[at + 1];
            x += one, y += other, xx += one * one, yy += other * other, xy += one * other;
        }
    return (double)(xy + x + y) / (xx + yy);
}

static double multiply(int half)
{
    const float *left = numbers, *right = numbers + ORDER * ORDER;
    for (int row = half * ORDER / 2; row < (half + 1) * ORDER / 2; row++)
        for (int column = 0; column < ORDER; column++) {
            float sum = 0;
            for (int step = 0; step < ORDER; step++)
                sum += left[row * ORDER + step] * right[step * ORDER + column];
            product[row * ORDER + column] = sum;
        }
    return product[half * ORDER * ORDER / 2];
}

static double words(int half)
{
    enum { SLOTS = 1 << 16 };
    struct entry {
        uint32_t hash, count;
    } *table = calloc(SLOTS, sizeof *table);
    uint32_t hash = 0;
    for (const unsigned char *at = bytes + half * (BYTES / 2); at < bytes + (half + 1) * (BYTES / 2); at++) {
        if (*at != ' ') {
            hash = (hash ^ *at) * 16777619;
            continue;
        }
        uint32_t key = hash % 20011 + 1, slot = key * 40503 % SLOTS;
        while (table[slot].hash && table[slot].hash != key)
            slot = (slot + 1) % SLOTS;
        table[slot].hash = key;
        table[slot].count++;
        hash = 0;
    }
    return table[40503].count;
}

static double particles(int half)
{
    const float(*body)[4] = (void *)numbers;
    for (int pass = 0; pass < 4; pass++)
        for (int one = half * BODIES / 2; one < (half + 1) * BODIES / 2; one++) {
            float x = body[one][0], y = body[one][1], z = body[one][2], ax = 0, ay = 0, az = 0;
            for (int other = 0; other < BODIES; other++) {
                float dx = body[other][0] - x, dy = body[other][1] - y, dz = body[other][2] - z;
                float square = dx * dx + dy * dy + dz * dz + 0.01f;
                float pull = body[other][3] / (square * sqrtf(square));
                ax += dx * pull, ay += dy * pull, az += dz * pull;
            }
            product[3 * one] += ax, product[3 * one + 1] += ay, product[3 * one + 2] += az;
        }
    return product[3 * half * BODIES / 2];
}

static double (*kernel)(int);

static void *work(void *half)
{
    results[(long)half][0] = kernel((long)half);
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
#define CHOOSE(name) kernel = strcmp(argv[argc - 1], #name) ? kernel : name
    CHOOSE(histogram), CHOOSE(kmeans), CHOOSE(regression), CHOOSE(multiply), CHOOSE(words), CHOOSE(particles);
    uint64_t state = 1;
    bytes = malloc(BYTES);
    numbers = malloc(sizeof(float[POINTS][DIMENSIONS]));
    product = calloc(ORDER * ORDER, sizeof(float));
    for (long at = 0; at < BYTES; at++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bytes[at] = state >> 61 ? 'a' + (state >> 40) % 26 : ' ';
        if (at < POINTS * DIMENSIONS)
            numbers[at] = (state >> 40) / 1e6f;
    }
    double start = now();
    pthread_t second;
    pthread_create(&second, NULL, work, (void *)1);
    work(0);
    pthread_join(second, NULL);
    double seconds = now() - start, kilobytes = 0;
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %lf", &kilobytes);
    printf("%f %f %f\n", seconds, results[0][0] + results[1][0], kilobytes / 1024);
}
