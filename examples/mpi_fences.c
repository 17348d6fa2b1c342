/* A broadcast and a prefix sum by MPI_Put, MPI_Get and fences. Each fence is a superstep.
 *
 *   bspcc -O2 mpi_fences.c -o fences && bsprun -n 16 ./fences
 */
#include <mpi.h>
#include <stdio.h>

enum { LENGTH = 1000 };

static int rank, ranks;
static long vector[LENGTH];

static int start_of(int part) { return LENGTH * part / ranks; }

/* Rank 0 deals out parts of the vector, and then every rank fetches the parts that it lacks. */
static void broadcast(MPI_Win window) {
    for (int phase = 0; phase < 2; phase++) {
        for (int part = 0; part < ranks; part++) {
            int start = start_of(part), count = start_of(part + 1) - start;
            if (part == rank) continue;
            if (phase == 0 && rank == 0) MPI_Put(vector + start, count, MPI_LONG, part, start, count, MPI_LONG, window);
            if (phase == 1 && rank > 0) MPI_Get(vector + start, count, MPI_LONG, part, start, count, MPI_LONG, window);
        }
        MPI_Win_fence(0, window);
    }
}

/* After the round at distance d, a rank has the sum of the 2d vectors up to its own. */
static void prefix(MPI_Win window) {
    static long earlier[LENGTH];
    for (int distance = 1; distance < ranks; distance *= 2) {
        MPI_Win_fence(0, window);
        if (rank >= distance) MPI_Get(earlier, LENGTH, MPI_LONG, rank - distance, 0, LENGTH, MPI_LONG, window);
        MPI_Win_fence(0, window);
        for (int i = 0; rank >= distance && i < LENGTH; i++) vector[i] += earlier[i];
    }
}

int main(int argc, char **argv) {
    int wrong = 0;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (long i = 0; rank == 0 && i < LENGTH; i++) vector[i] = i * i;
    MPI_Win_create(vector, sizeof vector, sizeof *vector, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);

    broadcast(window);
    prefix(window);
    for (long i = 0; i < LENGTH; i++) wrong += vector[i] != (rank + 1) * i * i;

    MPI_Win_free(&window);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks, %d wrong\n", ranks, wrong);
    MPI_Finalize();
    return wrong > 0;
}
