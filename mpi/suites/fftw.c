/* Transforms a plane wave with FFTW on all ranks, and checks that its spectrum is one peak. */
#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>
#include <string.h>

enum { ROWS = 243, COLUMNS = 320, PEAK_ROW = 200, PEAK_COLUMN = 7 };

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, ranks, length;
    ptrdiff_t rows, first;
    double error = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_library_version(library, &length);
    fftw_mpi_init();

    fftw_complex *data = fftw_alloc_complex(fftw_mpi_local_size_2d(ROWS, COLUMNS, MPI_COMM_WORLD, &rows, &first));
    /* Measuring tries each of FFTW's ways to transpose. */
    fftw_plan plan = fftw_mpi_plan_dft_2d(ROWS, COLUMNS, data, data, MPI_COMM_WORLD, FFTW_FORWARD, FFTW_MEASURE);
    for (ptrdiff_t i = 0; i < rows * COLUMNS; i++) {
        double turns = (double)(first + i / COLUMNS) * PEAK_ROW / ROWS + (double)(i % COLUMNS) * PEAK_COLUMN / COLUMNS;
        data[i] = cexp(2 * M_PI * I * turns);
    }
    fftw_execute(plan);
    for (ptrdiff_t i = 0; i < rows * COLUMNS; i++) {
        int is_peak = first * COLUMNS + i == PEAK_ROW * COLUMNS + PEAK_COLUMN;
        error += cabs(data[i] / (ROWS * COLUMNS) - is_peak);
    }
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("fftw: %d ranks of %s, error %.1e\n", ranks, library, error);
    MPI_Finalize();
    return error < 1e-8 && strstr(library, "Superstep") ? 0 : 1;
}
