/* toucher PAGES LOOPS: a second thread touches fresh pages, then loops over two instructions. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void spin(long loops) {
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(loops) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(loops) : : "cc");
#endif
}

void touch(long pages) {
    size_t page = getpagesize(), size = (pages + 1) * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long index = 0; index < pages; index++)
        memory[index * page] = 1; /* touched */
    munmap(memory, size);
}

static void *work(void *argument) {
    char **argv = argument;
    touch(atol(argv[1]));
    spin(atol(argv[2]));
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    return argc < 3 || pthread_create(&thread, NULL, work, argv) || pthread_join(thread, NULL);
}
