/* The exchange of bench/calls.rs in MPI, with subarray types and packed by hand.
 *
 *   mpi_halos DIMENSIONS SIDE      prints the microseconds of each */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int n, side, rank, area, peers[6];
static double *cells, *sent[6], *received[6];
static MPI_Datatype inner[6], outer[6];

static void with_types(void) {
    MPI_Request requests[12];
    for (int face = 0; face < 2 * n; face++)
        MPI_Irecv(cells, 1, outer[face], peers[face], face ^ 1, MPI_COMM_WORLD, &requests[face]);
    for (int face = 0; face < 2 * n; face++)
        MPI_Isend(cells, 1, inner[face], peers[face], face, MPI_COMM_WORLD, &requests[2 * n + face]);
    MPI_Waitall(4 * n, requests, MPI_STATUSES_IGNORE);
}

static inline void copy_layer(int axis, int at, double *packed, int packs) {
    int low[3] = {n == 3, 1, 1}, high[3] = {n == 3 ? side : 0, side, side}, whole = side + 2;
    low[axis + 3 - n] = high[axis + 3 - n] = at;
    int length = high[2] - low[2] + 1;
    for (int x = low[0]; x <= high[0]; x++)
        for (int y = low[1]; y <= high[1]; y++, packed += length) {
            double *row = cells + ((size_t)x * whole + y) * whole + low[2];
            double *to = packs ? packed : row, *from = packs ? row : packed;
            if (length == 1) *to = *from;
            else memcpy(to, from, length * sizeof *to);
        }
}

static void by_hand(void) {
    MPI_Request requests[12];
    int count = 0;
    for (int face = 0; face < 2 * n; face++)
        if (peers[face] != rank)
            MPI_Irecv(received[face], area, MPI_DOUBLE, peers[face], face ^ 1, MPI_COMM_WORLD, &requests[count++]);
    for (int face = 0; face < 2 * n; face++) {
        copy_layer(face / 2, face % 2 ? side : 1, sent[face], 1);
        if (peers[face] != rank)
            MPI_Isend(sent[face], area, MPI_DOUBLE, peers[face], face, MPI_COMM_WORLD, &requests[count++]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int face = 0; face < 2 * n; face++)
        copy_layer(face / 2, face % 2 ? side + 1 : 0, peers[face] == rank ? sent[face ^ 1] : received[face], 0);
}

static int compare(const void *a, const void *b) { return *(const double *)a < *(const double *)b ? -1 : 1; }

static void report(const char *name, void (*step)(void)) {
    double times[9];
    for (int steps = 1, count = 0; count < 9;) {
        MPI_Barrier(MPI_COMM_WORLD);
        double seconds = MPI_Wtime();
        for (int i = 0; i < steps; i++) step();
        seconds = MPI_Wtime() - seconds;
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (count == 0 && seconds < 5e-3) steps *= 2;
        else times[count++] = seconds / steps;
    }
    qsort(times, 9, sizeof *times, compare);
    if (rank == 0) printf("%s %.3f\n", name, times[4] * 1e6);
}

static MPI_Datatype layer(int axis, int at) {
    int whole[3], part[3], start[3];
    MPI_Datatype type;
    for (int i = 0; i < n; i++) whole[i] = side + 2, part[i] = i == axis ? 1 : side, start[i] = i == axis ? at : 1;
    MPI_Type_create_subarray(n, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char **argv) {
    int size, shape[3] = {0}, periodic[3] = {1, 1, 1};
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
    n = atoi(argv[1]), side = atoi(argv[2]), area = n == 3 ? side * side : side;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, n, shape);
    MPI_Cart_create(MPI_COMM_WORLD, n, shape, periodic, 0, &grid);
    size_t count = (size_t)(side + 2) * (side + 2) * (n == 3 ? side + 2 : 1);
    cells = malloc(count * sizeof *cells);
    for (size_t i = 0; i < count; i++) cells[i] = (double)(i + rank);
    for (int face = 0; face < 2 * n; face++) {
        if (face % 2 == 0) MPI_Cart_shift(grid, face / 2, 1, &peers[face], &peers[face + 1]);
        inner[face] = layer(face / 2, face % 2 ? side : 1);
        outer[face] = layer(face / 2, face % 2 ? side + 1 : 0);
        sent[face] = calloc(area, sizeof *cells), received[face] = calloc(area, sizeof *cells);
    }
    report("types", with_types);
    report("packed", by_hand);
    return MPI_Finalize();
}
