/* A halo exchange on a torus of tiles, with a derived type for each edge. Every step moves the picture
 * one cell down and one to the right, so the result is known.
 *
 *   bspcc -O2 mpi_halo.c -o halo && bsprun -n 16 ./halo
 */
#include <mpi.h>
#include <stdio.h>

enum { SIDE = 64, STEPS = 100 };

static double tile[SIDE + 2][SIDE + 2];
static int sides[2], place[2];

/* The first picture, at a cell of this rank's tile or beyond it. */
static double picture(int row, int column) {
    int rows = sides[0] * SIDE, columns = sides[1] * SIDE;
    row = ((place[0] * SIDE + row) % rows + rows) % rows;
    column = ((place[1] * SIDE + column) % columns + columns) % columns;
    return (double)row * columns + column;
}

/* Columns go first. Rows then include their halos, which brings the corners. */
static void exchange(MPI_Comm torus, MPI_Datatype row, MPI_Datatype column) {
    int left, right, above, below;
    MPI_Cart_shift(torus, 1, 1, &left, &right);
    MPI_Sendrecv(&tile[1][SIDE], 1, column, right, 0, &tile[1][0], 1, column, left, 0, torus, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&tile[1][1], 1, column, left, 1, &tile[1][SIDE + 1], 1, column, right, 1, torus, MPI_STATUS_IGNORE);
    MPI_Cart_shift(torus, 0, 1, &above, &below);
    MPI_Sendrecv(tile[SIDE], 1, row, below, 2, tile[0], 1, row, above, 2, torus, MPI_STATUS_IGNORE);
    MPI_Sendrecv(tile[1], 1, row, above, 3, tile[SIDE + 1], 1, row, below, 3, torus, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, ranks, periodic[] = {1, 1}, wrong = 0;
    MPI_Comm torus;
    MPI_Datatype row, column;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, sides);
    MPI_Cart_create(MPI_COMM_WORLD, 2, sides, periodic, 1, &torus);
    MPI_Comm_rank(torus, &rank);
    MPI_Cart_coords(torus, rank, 2, place);
    MPI_Type_contiguous(SIDE + 2, MPI_DOUBLE, &row);
    MPI_Type_vector(SIDE, 1, SIDE + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&row);
    MPI_Type_commit(&column);

    for (int i = 1; i <= SIDE; i++)
        for (int j = 1; j <= SIDE; j++) tile[i][j] = picture(i, j);
    for (int step = 0; step < STEPS; step++) {
        exchange(torus, row, column);
        for (int i = SIDE; i > 0; i--)
            for (int j = 1; j <= SIDE; j++) tile[i][j] = tile[i - 1][j - 1];
    }
    exchange(torus, row, column);
    for (int i = 0; i < SIDE + 2; i++)
        for (int j = 0; j < SIDE + 2; j++) wrong += tile[i][j] != picture(i - STEPS, j - STEPS);

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, torus);
    if (rank == 0) printf("%d ranks, %d wrong\n", ranks, wrong);
    MPI_Type_free(&row);
    MPI_Type_free(&column);
    MPI_Comm_free(&torus);
    MPI_Finalize();
    return wrong > 0;
}
