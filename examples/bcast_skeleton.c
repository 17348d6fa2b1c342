/* A broadcast to fill in, with its timing and its check. docs/tutorial.md goes with it.
 *
 *   smpicc bcast_skeleton.c -o bcast
 *   smpirun -platform ring:16,10Gbps,10us ./bcast [CHUNK]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTES 10000000

/* Gives all ranks the bytes of rank 0, in messages of at most `chunk`. Write your own here. */
static void broadcast(char *data, int bytes, int chunk, int rank, int ranks) {
    (void)chunk, (void)rank, (void)ranks;
    MPI_Bcast(data, bytes, MPI_CHAR, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, ranks, wrong = 0, all_wrong, chunk = argc > 1 ? atoi(argv[1]) : BYTES;
    char *data = calloc(BYTES, 1);
    double seconds, longest;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!data || chunk < 1) MPI_Abort(MPI_COMM_WORLD, 2);
    for (int i = 0; i < BYTES && rank == 0; i++) data[i] = (char)(1 + i % 127);

    MPI_Barrier(MPI_COMM_WORLD);
    seconds = MPI_Wtime();
    broadcast(data, BYTES, chunk, rank, ranks);
    seconds = MPI_Wtime() - seconds;

    for (int i = 0; i < BYTES; i++) wrong += data[i] != (char)(1 + i % 127);
    MPI_Reduce(&seconds, &longest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (rank == 0) printf(all_wrong ? "wrong bytes after %.1f ms\n" : "%.1f ms\n", longest * 1e3);
    free(data);
    MPI_Finalize();
    return all_wrong;
}
