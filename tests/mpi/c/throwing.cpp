// An error handler that turns MPI's errors into exceptions.
#include <mpi.h>

#include <iostream>

static void raise(MPI_Comm *, int *code, ...) { throw *code; }

int main() {
    MPI_Errhandler handler;
    MPI_Init(NULL, NULL);
    MPI_Comm_create_errhandler(raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(NULL, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int code) {
        std::cout << (code == MPI_ERR_RANK ? "caught" : "another code") << std::endl;
    }
    return MPI_Finalize();
}
