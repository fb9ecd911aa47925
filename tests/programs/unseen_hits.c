/* unseen_hits NAME: sharing on lines where most accesses are hits that the model does not see. Two
 * threads take strict turns. What is counted is in the functions poke and peek. */
#include <pthread.h>
#include <string.h>

enum { RECORDS = 5000, WORDS = 8, ROUNDS = 1000, HITS = 300 };
static _Alignas(64) volatile long records[RECORDS][WORDS];
static pthread_barrier_t turn;
static const char *name;

__attribute__((noinline)) void poke(volatile long *place) { *place = 1; }
__attribute__((noinline)) void peek(volatile long *place) { (void)*place; }

static int is(const char *other) { return !strcmp(name, other); }

static void read_turn(void) {
    for (int record = 0; record < RECORDS && is("second word"); record++)
        peek(&records[record][0]), peek(&records[record][1]);
    for (int word = 0; word < WORDS && is("word by word"); word++)
        for (int hit = 0; hit < HITS; hit++)
            peek(&records[0][word]);
}

static void write_turn(int round) {
    for (int record = 0; record < RECORDS && is("second word"); record++)
        poke(&records[record][1]);
    if (is("word by word"))
        poke(&records[0][1 + round % (WORDS - 1)]);
}

static void *take_turns(void *is_writer) {
    int rounds = is("word by word") ? ROUNDS : 1;
    for (int round = 0; round <= rounds; round++) {
        if (!is_writer)
            read_turn();
        pthread_barrier_wait(&turn);
        if (is_writer && round < rounds)
            write_turn(round);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t writer;
    name = argv[argc - 1];
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&writer, NULL, take_turns, "writer");
    take_turns(NULL);
    return pthread_join(writer, NULL);
}
