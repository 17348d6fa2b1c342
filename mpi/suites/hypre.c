/* Solves Poisson's equation on a square with hypre's multigrid on all ranks, for a known solution. */
#include <HYPRE.h>
#include <HYPRE_parcsr_ls.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 150, UNKNOWNS = SIDE * SIDE };

static double solution(HYPRE_BigInt row) { return sin(0.01 * row); }

static HYPRE_IJVector new_vector(HYPRE_BigInt first, HYPRE_BigInt last) {
    HYPRE_IJVector vector;
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, first, last, &vector);
    HYPRE_IJVectorSetObjectType(vector, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(vector);
    return vector;
}

static HYPRE_ParVector assembled(HYPRE_IJVector vector) {
    void *object;
    HYPRE_IJVectorAssemble(vector);
    HYPRE_IJVectorGetObject(vector, &object);
    return object;
}

static void set_row(HYPRE_IJMatrix matrix, HYPRE_IJVector right, HYPRE_BigInt row) {
    HYPRE_BigInt columns[5] = {row};
    HYPRE_Int count = 1;
    double values[5] = {4, -1, -1, -1, -1}, product = 0;
    if (row >= SIDE) columns[count++] = row - SIDE;
    if (row + SIDE < UNKNOWNS) columns[count++] = row + SIDE;
    if (row % SIDE > 0) columns[count++] = row - 1;
    if (row % SIDE < SIDE - 1) columns[count++] = row + 1;
    for (int i = 0; i < count; i++) product += values[i] * solution(columns[i]);
    HYPRE_IJMatrixSetValues(matrix, 1, &count, &row, columns, values);
    HYPRE_IJVectorSetValues(right, 1, &row, &product);
}

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, ranks, length;
    double error = 0;
    HYPRE_IJMatrix matrix;
    HYPRE_Solver solver;
    void *object;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_library_version(library, &length);
    HYPRE_Initialize();

    HYPRE_BigInt first = UNKNOWNS * rank / ranks, last = UNKNOWNS * (rank + 1) / ranks - 1;
    HYPRE_IJVector right = new_vector(first, last), unknown = new_vector(first, last);
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first, last, first, last, &matrix);
    HYPRE_IJMatrixSetObjectType(matrix, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(matrix);
    for (HYPRE_BigInt row = first; row <= last; row++) set_row(matrix, right, row);
    HYPRE_IJMatrixAssemble(matrix);
    HYPRE_IJMatrixGetObject(matrix, &object);
    HYPRE_ParVector b = assembled(right), x = assembled(unknown);

    HYPRE_BoomerAMGCreate(&solver);
    HYPRE_BoomerAMGSetTol(solver, 1e-12);
    HYPRE_BoomerAMGSetMaxIter(solver, 100);
    HYPRE_BoomerAMGSetup(solver, object, b, x);
    HYPRE_BoomerAMGSolve(solver, object, b, x);
    for (HYPRE_BigInt row = first; row <= last; row++) {
        double value;
        HYPRE_IJVectorGetValues(unknown, 1, &row, &value);
        error += fabs(value - solution(row)) / UNKNOWNS;
    }
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("hypre: %d ranks of %s, error %.1e\n", ranks, library, error);
    HYPRE_Finalize();
    MPI_Finalize();
    return error < 1e-7 && strstr(library, "Superstep") ? 0 : 1;
}
