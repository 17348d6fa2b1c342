/* BSPlib and MPI in one program. The argument says which of them begins, and so ends last. */
#include <bsp.h>
#include <mpi.h>

static int barriers;

/* As a profiling tool would. */
int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int main(int argc, char **argv) {
    int is_mpi_first = !strcmp(argv[1], "mpi"), rank, left = -1, sum;
    if (is_mpi_first) MPI_Init(&argc, &argv);
    bsp_begin(bsp_nprocs());
    if (!is_mpi_first) MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    bsp_push_reg(&left, sizeof left);
    bsp_sync();
    bsp_put((bsp_pid() + 1) % bsp_nprocs(), &rank, &left, 0, sizeof rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (left != -1 || rank != bsp_pid()) bsp_abort("a put has arrived before the sync");
    bsp_sync();
    if (is_mpi_first) bsp_end();
    MPI_Allreduce(&left, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    if (!is_mpi_first) bsp_end();
    if (rank == 0) printf("%d %d %d\n", left, sum, barriers);
    return 0;
}
