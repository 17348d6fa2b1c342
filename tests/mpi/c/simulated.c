/* For five ranks on four hosts of one core, whose switch moves a megabyte a second with 1 ms a link. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* Only Superstep has it. */
void superstep_compute(double seconds) __attribute__((weak));

#define CHECK_NEAR(seconds, expected) CHECK((seconds) > (expected) * 0.99 && (seconds) < (expected) * 1.01)

static char data[1000000];

static double begin(void) {
    MPI_Barrier(WORLD);
    return MPI_Wtime();
}

CASE(simulated, sleeps_take_simulated_time) {
    struct timespec half = {0, 500000000};
    double start = begin();
    sleep(86400), usleep(250000), nanosleep(&half, NULL);
    CHECK(MPI_Wtime() - start > 86400.749 && MPI_Wtime() - start < 86400.751);
}

CASE(simulated, loops_that_poll_end) {
    int flag = 0;
    MPI_Request request;
    double start = begin();
    if (rank == 2) {
        while (MPI_Wtime() < start + 3) {}
        MPI_Send(data, sizeof data, MPI_CHAR, 3, 0, WORLD);
    } else if (rank == 3) {
        while (!flag) MPI_Iprobe(2, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Irecv(data, sizeof data, MPI_CHAR, 2, 0, WORLD, &request);
        for (flag = 0; !flag;) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        CHECK_NEAR(MPI_Wtime() - start, 4);
    }
}

CASE(simulated, ranks_of_a_host_share_its_cores) {
    MPI_Comm host;
    int sharers;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &sharers);
    double start = begin();
    superstep_compute(10);
    CHECK_NEAR(MPI_Wtime() - start, 10 * sharers);
    MPI_Comm_free(&host);
}

CASE(measured, processor_time_is_charged) {
    double start = begin();
    for (clock_t first = clock(); clock() - first < CLOCKS_PER_SEC / 20;) {}
    if (rank == 0) MPI_Send(data, 1, MPI_CHAR, 1, 0, WORLD);
    CHECK(MPI_Wtime() - start >= 0.05);
    if (rank == 1) MPI_Recv(data, 1, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

CASE(fatal, crashes) {
    begin();
    if (rank == 2) raise(SIGSEGV);
}

CASE(fatal, never_ends) {
    printf("pid %d .\n", (int)getpid());
    fflush(stdout);
    begin();
    if (rank == 2) for (;;) pause();
}

CASE(fatal, aborts_among_sleepers) {
    if (rank == 1) sleep(1), MPI_Abort(WORLD, 3);
    sleep(100);
    puts("awake");
}
