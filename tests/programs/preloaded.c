/* Uses a thread and the heap, and prints its argument and whether hwcount's libraries are in it. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *unused) { return malloc(100); }

int main(int argc, char **argv) {
    pthread_t thread;
    void *block;
    pthread_create(&thread, NULL, allocate, NULL);
    pthread_join(thread, &block);
    free(block);
    char line[4096] = "";
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= !!strstr(line, "libhwcount_heap");
    fclose(maps);
    printf("%s %s\n", argc > 1 ? argv[1] : "", found ? "with" : "without");
    return 7;
}
