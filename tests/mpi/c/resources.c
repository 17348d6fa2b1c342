#include <malloc.h>
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 200 };

static MPI_Comm own_comms[THREADS];

/* All threads take their messages from one tag, and each has collectives of its own. */
static void *exchange(void *argument) {
    long thread = (long)argument, received = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 50 ? 1 + round : 100000, *out = ints(count, count), sum;
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        MPI_Isend(out, count, MPI_INT, next, 0, WORLD, &request);
        MPI_Mprobe(previous, 0, WORLD, &message, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        int *in = ints(count, -1);
        MPI_Mrecv(in, count, MPI_INT, &message, &status);
        CHECK(in[count - 1] == 2 * count - 1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, own_comms[thread]);
        CHECK(sum == round * ranks);
        received += count;
        free(out), free(in);
    }
    return (void *)received;
}

CASE(threads, four_threads_of_each_rank_communicate_at_once) {
    pthread_t threads[THREADS];
    long total = 0, expected = 0;
    void *received;
    for (long i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &own_comms[i]);
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (long i = 0; i < THREADS; i++) pthread_join(threads[i], &received), total += (long)received, MPI_Comm_free(&own_comms[i]);
    for (int round = 0; round < ROUNDS; round++) expected += THREADS * (round % 50 ? 1 + round : 100000);
    CHECK(total == expected);
}

static size_t heap(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

CASE(large, communicators_and_types_leave_nothing_behind) {
    size_t settled = 0;
    for (int round = 0; round < 100000; round++) {
        int values[3] = {rank, 0, rank};
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Request request;
        MPI_Win window;
        if (round % 2) MPI_Comm_dup(WORLD, &comm);
        else MPI_Comm_split(WORLD, 0, rank, &comm);
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
        MPI_Ibcast(values, 1, committed(type), 0, comm, &request);
        MPI_Type_free(&type);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Sendrecv_replace(values, 3, MPI_INT, next, round, previous, round, comm, MPI_STATUS_IGNORE);
        MPI_Barrier(comm);
        if (round % 10 == 0) MPI_Win_create(values, sizeof values, 1, MPI_INFO_NULL, comm, &window), MPI_Win_free(&window);
        MPI_Comm_free(&comm);
        CHECK(values[2] == 0);
        if (round == 5000) settled = heap();
    }
    /* That is less than two bytes a round. */
    CHECK(heap() < settled + (128 << 10));
}
