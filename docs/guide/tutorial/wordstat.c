/* Counts the lines, words, letters and digits of a file, with several threads. */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_THREADS 16

struct counts {
    unsigned lines, words, letters, digits;
};

static struct counts counts[MAX_THREADS]; /* one for each thread, so no lock is needed */
static const unsigned char *text;
static long text_size, thread_count;

static void *count_slice(void *argument) {
    long id = (long)argument;
    long start = text_size * id / thread_count, end = text_size * (id + 1) / thread_count;
    int in_word = start > 0 && !isspace(text[start - 1]);
    for (long i = start; i < end; i++) {
        int c = text[i];
        if (isalpha(c))
            counts[id].letters++;
        else if (isdigit(c))
            counts[id].digits++;
        else if (c == '\n')
            counts[id].lines++;
        if (!in_word && !isspace(c))
            counts[id].words++;
        in_word = !isspace(c);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3 || (thread_count = atol(argv[1])) < 1 || thread_count > MAX_THREADS)
        errx(2, "usage: wordstat THREADS FILE, with 1 to %d threads", MAX_THREADS);
    int file = open(argv[2], O_RDONLY);
    if (file < 0 || (text_size = lseek(file, 0, SEEK_END)) < 0)
        err(1, "%s", argv[2]);
    text = mmap(NULL, text_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (text == MAP_FAILED && text_size > 0)
        err(1, "%s", argv[2]);

    pthread_t threads[MAX_THREADS];
    for (long id = 0; id < thread_count; id++)
        if (pthread_create(&threads[id], NULL, count_slice, (void *)id) != 0)
            errx(1, "cannot start a thread");

    struct counts total = {0};
    for (long id = 0; id < thread_count; id++) {
        pthread_join(threads[id], NULL);
        total.lines += counts[id].lines;
        total.words += counts[id].words;
        total.letters += counts[id].letters;
        total.digits += counts[id].digits;
    }
    printf("%u lines, %u words, %u letters, %u digits\n", total.lines, total.words, total.letters,
           total.digits);
    return 0;
}
