#include "check.h"

static int count_of(MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

CASE(standard, every_send_mode_delivers_at_every_length) {
    int (*const modes[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    int size = 4 << 20;
    void *attached = malloc(size), *detached;
    MPI_Buffer_attach(attached, size);
    for (int mode = 0; mode < 4; mode++) {
        for (int count = 0; count < 700000; count = 25 * count + 1) {
            int *out = ints(count, rank), *in = ints(count + 1, -1);
            MPI_Request requests[2];
            MPI_Status statuses[2];
            MPI_Irecv(in, count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
            MPI_Barrier(WORLD);
            modes[mode](out, count, MPI_INT, next, mode, WORLD, &requests[1]);
            MPI_Waitall(2, requests, statuses);
            CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == mode);
            CHECK(count_of(statuses, MPI_INT) == count && in[count] == -1 && requests[0] == MPI_REQUEST_NULL);
            for (int i = 0; i < count; i++) CHECK(in[i] == previous + i);
            free(out), free(in);
        }
    }
    MPI_Buffer_detach(&detached, &size);
    CHECK(detached == attached && size == 4 << 20);
    free(attached);
}

CASE(standard, short_sends_are_buffered_and_keep_their_order) {
    MPI_Request requests[50];
    int values[50], value;
    for (int i = 0; i < 50; i++) values[i] = i, MPI_Isend(&values[i], 1, MPI_INT, next, i % 2, WORLD, &requests[i]);
    for (int i = 0; i < 50; i++) {
        MPI_Recv(&value, 1, MPI_INT, previous, i < 25, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == (i < 25 ? 2 * i + 1 : 2 * (i - 25)));
    }
    MPI_Waitall(50, requests, MPI_STATUSES_IGNORE);
    if (ranks == 1) return;
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(value == previous);
}

CASE(standard, a_matched_probe_hides_its_message) {
    int *out = ints(5, 10), in[5], flag;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(out, 5, MPI_INT, next, 3, WORLD, &request);
    MPI_Probe(MPI_ANY_SOURCE, 3, WORLD, &status);
    CHECK(status.MPI_SOURCE == previous && count_of(&status, MPI_INT) == 5 && count_of(&status, MPI_DOUBLE) == MPI_UNDEFINED);
    MPI_Mprobe(previous, 3, WORLD, &message, &status);
    MPI_Iprobe(previous, 3, WORLD, &flag, &status);
    MPI_Mrecv(in, 5, MPI_INT, &message, &status);
    CHECK(!flag && in[4] == 14 && message == MPI_MESSAGE_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(in, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && count_of(&status, MPI_INT) == 0);
    free(out);
}

CASE(standard, persistent_requests_restart_and_a_receive_can_be_cancelled) {
    int out = 0, in, index, flag, indices[2];
    MPI_Request requests[2], idle;
    MPI_Status status, statuses[2];
    MPI_Send_init(&out, 1, MPI_INT, next, 0, WORLD, &requests[0]);
    MPI_Recv_init(&in, 1, MPI_INT, previous, 0, WORLD, &requests[1]);
    for (out = 0; out < 4; out++) {
        MPI_Startall(2, requests);
        if (out == 0) do MPI_Waitany(2, requests, &index, &status); while (index != MPI_UNDEFINED);
        if (out == 1) do MPI_Testsome(2, requests, &index, indices, statuses); while (index != MPI_UNDEFINED);
        if (out == 2) do MPI_Testall(2, requests, &flag, statuses); while (!flag);
        if (out == 3) do MPI_Waitsome(2, requests, &index, indices, statuses); while (index != MPI_UNDEFINED);
        CHECK(in == out && requests[1] != MPI_REQUEST_NULL);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    MPI_Irecv(&in, 1, MPI_INT, previous, 99, WORLD, &idle);
    MPI_Cancel(&idle);
    MPI_Wait(&idle, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
}

CASE(standard, an_exchange_in_place_passes_long_buffers_round) {
    for (int count = 1; count < 2000000; count *= 100) {
        int *values = ints(count, rank);
        MPI_Sendrecv_replace(values, count, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK(values[i] == previous + i);
        free(values);
    }
}

CASE(standard, the_clock_does_not_go_back) {
    double before = MPI_Wtime();
    MPI_Barrier(WORLD);
    CHECK(MPI_Wtime() >= before && MPI_Wtick() > 0);
}

CASE(large, a_message_may_pass_two_gibibytes) {
    enum { COUNT = 300 << 20 };
    long *values = malloc(COUNT * sizeof(long));
    MPI_Status status;
    MPI_Count bytes;
    for (long i = 0; rank == 0 && i < COUNT; i++) values[i] = i;
    if (rank == 0) MPI_Send(values, COUNT, MPI_LONG, 1, 0, WORLD);
    if (rank == 1) {
        MPI_Recv(values, COUNT, MPI_LONG, 0, 0, WORLD, &status);
        MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
        CHECK(bytes == 8L * COUNT && count_of(&status, MPI_LONG) == COUNT && count_of(&status, MPI_BYTE) == MPI_UNDEFINED);
        for (long i = 0; i < COUNT; i++) CHECK(values[i] == i), values[i] = -i;
    }
    MPI_Bcast(values, COUNT, MPI_LONG, 1, WORLD);
    for (long i = 0; i < COUNT; i++) CHECK(values[i] == -i);
    free(values);
}
