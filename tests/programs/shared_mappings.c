/* shared_mappings MEMORY PLACE USERS: counters in shared memory.
 *
 * MEMORY  anonymous, file, memfd, posix or sysv
 * PLACE   anywhere; where a freed block was; over a reserved range that was used; the same, but
 *         unseen by the wrappers; moved there; or unmapped afterwards, for private use
 * USERS   two on one line, by fork, by exec or by mapping it twice; two on lines apart; two
 *         readers; or one alone */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "corpus.h"

enum { BYTES = 1 << 20, ROUNDS = 2000, RIGHTS = PROT_READ | PROT_WRITE, KEPT_FILE = 100 };
static char **words;

static int is(const char *word) {
    return !strcmp(words[1], word) || !strcmp(words[2], word) || !strcmp(words[3], word);
}

__attribute__((noipa)) static void *work(void *place) {
    volatile long *counter = place;
    int only_reads = is("readers");
    for (int round = 0; round < ROUNDS; round++)
        if (*counter >= 0 && !only_reads)
            *counter = round;
    return NULL;
}

__attribute__((noipa)) static void scribble(volatile char *start) {
    for (int at = 0; at < BYTES / 4; at += 8)
        start[at] = 1;
}

static char *used_private_memory(void *place) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0);
    char *start = mmap(place, BYTES, RIGHTS, flags, -1, 0);
    scribble(start);
    return start;
}

static char *chosen_place(void) {
    if (is("freed")) {
        char *block = malloc(2 * BYTES);
        uintptr_t page = (uintptr_t)block & -(uintptr_t)getpagesize();
        scribble(block);
        free(block);
        return (char *)page;
    }
    return is("anywhere") || is("unmapped") ? NULL : used_private_memory(NULL);
}

static int open_memory(void) {
    char name[40];
    int file = -1;
    if (is("file")) {
        file = open("counters", O_RDWR | O_CREAT, 0600);
    } else if (is("memfd")) {
        file = memfd_create("counters", 0);
    } else if (is("posix")) {
        sprintf(name, "/counters%d", getpid());
        file = shm_open(name, O_RDWR | O_CREAT, 0600);
        shm_unlink(name);
    }
    corpus_require(file < 0 || !ftruncate(file, BYTES), "ftruncate");
    return file;
}

static char *map(int file, char *place) {
    int flags = MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0);
    char *start;
    if (is("sysv")) {
        int segment = shmget(IPC_PRIVATE, BYTES, 0600);
        start = shmat(segment, place, place ? SHM_REMAP : 0);
        shmctl(segment, IPC_RMID, NULL);
    } else if (is("moved")) {
        start = mmap(NULL, BYTES, RIGHTS, flags, file, 0);
        start = mremap(start, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place);
    } else if (is("unseen")) {
        start = (char *)syscall(SYS_mmap, place, (long)BYTES, RIGHTS, flags | MAP_FIXED, file, 0L);
    } else {
        start = mmap(place, BYTES, RIGHTS, flags | (place ? MAP_FIXED : 0), file, 0);
    }
    corpus_require(start != MAP_FAILED, "mapping");
    return start;
}

int main(int argc, char **argv) {
    words = argv;
    if (argc > 4) /* after the exec */
        return !!work(map(KEPT_FILE, NULL) + 8);
    int file = open_memory(), status = 0;
    char *start = map(file, chosen_place());
    if (is("twice")) {
        pthread_t other = corpus_start(work, map(file, NULL) + 8);
        work(start);
        return pthread_join(other, NULL);
    }
    if (!is("alone") && !fork()) {
        if (is("exec") && dup2(file, KEPT_FILE) >= 0)
            execl(argv[0], argv[0], argv[1], argv[2], argv[3], "again", NULL);
        work(start + (is("apart") ? 256 : 8));
        _exit(0);
    }
    work(start);
    wait(&status);
    if (is("unmapped")) {
        munmap(start, BYTES);
        used_private_memory(start);
    }
    return status;
}
