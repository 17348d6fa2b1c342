/* Times the sending of one column of a matrix of doubles, there and back between ranks 0 and 1.
 *
 *   mpi_columns SECONDS ROWS...
 *
 * Prints a JSON object for each number of rows, with the median time of one way.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* A row is longer than a cache line, and no power of two. */
enum { COLUMNS = 17, TRIPS = 4, MIN_RUNS = 5, MAX_RUNS = 2000 };

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void measure(int rank, int rows, double budget) {
    static double times[MAX_RUNS];
    double *matrix = malloc((size_t)rows * COLUMNS * sizeof *matrix), spent = 0;
    int runs = 0;
    MPI_Datatype column;
    MPI_Type_vector(rows, 1, COLUMNS, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    for (long i = 0; i < (long)rows * COLUMNS; i++) matrix[i] = i;
    while (runs < MAX_RUNS && (runs < MIN_RUNS || spent < budget)) {
        double seconds = -MPI_Wtime();
        for (int hop = 0; rank < 2 && hop < 2 * TRIPS; hop++) {
            if (hop % 2 == rank) MPI_Send(matrix, 1, column, 1 - rank, 0, MPI_COMM_WORLD);
            else MPI_Recv(matrix + 1, 1, column, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        seconds += MPI_Wtime();
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        spent += times[runs++] = seconds;
    }
    qsort(times, runs, sizeof *times, ascending);
    if (rank == 0) printf("{\"op\":\"column\",\"bytes\":%ld,\"median_us\":%.3f}\n", 8L * rows, times[runs / 2] * 1e6 / (2 * TRIPS));
    MPI_Type_free(&column);
    free(matrix);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 2; i < argc; i++) measure(rank, atoi(argv[i]), atof(argv[1]));
    return MPI_Finalize();
}
