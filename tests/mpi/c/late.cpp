// A global object calls MPI_Finalize, after every exit handler that MPI_Init could have added.
#include <mpi.h>

#include <iostream>

static struct Finalizer {
    ~Finalizer() { MPI_Finalize(); }
} finalizer;

int main() {
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) std::cout << size << " ranks" << std::endl;
}
