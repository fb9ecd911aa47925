/* An MPI job whose last rank falsely shares a heap block, once the others are done. */
#include <hwcount.h>
#include <mpi.h>
#include <unistd.h>

#include "corpus.h"

static void *add(void *slot) {
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            *(volatile long *)slot += i; /* contended */
    return NULL;
}

int main(int argc, char **argv) {
    int rank, size, done = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int turn = 0; turn < size; turn++, done = 0) {
        if (turn == rank) {
            long *totals = aligned_alloc(LINE, 4 * LINE); /* allocated */
            hwcount_begin("add");
            pthread_t other = corpus_start(add, &totals[rank == size - 1 ? 1 : 16]);
            add(totals);
            pthread_join(other, NULL);
            hwcount_end("add");
        }
        MPI_Request request; /* a plain barrier would spin, and take a CPU from the turn */
        for (MPI_Ibarrier(MPI_COMM_WORLD, &request); !done; usleep(5000))
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
