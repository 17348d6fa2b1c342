#include "check.h"

CASE(returned, bad_arguments_give_their_classes_and_leave_the_job_sound) {
    int value = 0, two[2] = {1, 2}, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm freed, stale, world = WORLD;
    MPI_Datatype uncommitted, deep = MPI_INT;
    MPI_Request request = 12345;
    MPI_Status status;
    MPI_Win window;
    MPI_File file;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &freed), stale = freed, MPI_Comm_free(&freed);
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, ranks, 0, WORLD), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Send(two, 1, uncommitted, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Bsend(two, 2, MPI_INT, next, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Barrier(stale), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_free(&world), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Bcast(&value, 1, MPI_INT, -9, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Allreduce(two, &value, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(two, two, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Wait(&request, &status), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cart_rank(WORLD, two, &value), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Type_create_hvector(1 << 30, 1, 1L << 61, MPI_INT, &deep), MPI_ERR_ARG);
    for (int round = 0; round < 2000; round++) {
        /* Half of them have the top bits of a handle of some kind. */
        int rubbish = (int)((unsigned)draw(64) << 26 | (round % 2 ? 200 + draw(9) : draw(1 << 26) | 1 << 20));
        CHECK_CLASS(MPI_Comm_size(rubbish, &value), MPI_ERR_COMM);
        CHECK_CLASS(MPI_Type_size(rubbish, &value), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Group_size(rubbish, &value), MPI_ERR_GROUP);
        CHECK_CLASS(MPI_Op_commutative(rubbish, &value), MPI_ERR_OP);
        CHECK_CLASS(MPI_Win_fence(0, rubbish), MPI_ERR_WIN);
        CHECK_CLASS(MPI_Info_get_nkeys(rubbish, &value), MPI_ERR_INFO);
        CHECK_CLASS(MPI_Test(&rubbish, &value, &status), MPI_ERR_REQUEST);
    }
    for (length = 0; MPI_Type_create_resized(deep, 0, 4, &deep) == MPI_SUCCESS; length++) {}
    CHECK(length == 2048);

    MPI_Win_create(two, sizeof two, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(0, window);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 0, 2, 1, MPI_INT, window), MPI_ERR_RMA_RANGE);
    MPI_Win_free(&window);
    MPI_Error_string(MPI_File_open(WORLD, "x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), text, &length);
    CHECK(strstr(text, "MPI_ERR_UNSUPPORTED_OPERATION") && strstr(text, "MPI_File_open"));

    MPI_Send(two, 2, MPI_INT, next, 0, WORLD);
    MPI_Irecv(&value, 1, MPI_INT, previous, 0, WORLD, &request);
    CHECK_CLASS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK(status.MPI_ERROR == MPI_ERR_TRUNCATE && value == 1);
}

CASE(lenient, buffers_that_overlap_give_what_was_meant) {
    int *all = ints(ranks, -1), *counts = ints(ranks, 0), *places = ints(ranks, 0), sum = rank;
    all[rank] = rank;
    MPI_Allgather(&all[rank], 1, MPI_INT, all, 1, MPI_INT, WORLD);
    MPI_Allreduce(&sum, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(all[ranks - 1] == ranks - 1 && sum == ranks * (ranks - 1) / 2);
    for (int i = 0; i < ranks; i++) counts[i] = 1, places[i] = 0;
    MPI_Allgatherv(&rank, 1, MPI_INT, all, counts, places, MPI_INT, WORLD);
    CHECK(all[0] == ranks - 1);
}

/* The tests find the lines below by the words in their comments. */

static char data[8 << 20];

CASE(fatal, both_receive) { MPI_Recv(data, 1, MPI_INT, next, 7, WORLD, MPI_STATUS_IGNORE); /* both_receive */ }

CASE(fatal, both_send_too_much) { MPI_Send(data, sizeof data, MPI_CHAR, next, 0, WORLD); /* both_send */ }

CASE(fatal, wait_in_vain) {
    MPI_Request request;
    MPI_Irecv(data, 1, MPI_INT, next, 7, WORLD, &request); /* in_vain */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

CASE(fatal, different_collectives) {
    if (rank == 0) MPI_Bcast(data, 3, MPI_INT, 0, WORLD); /* the_bcast */
    else MPI_Allreduce(MPI_IN_PLACE, data, 3, MPI_INT, MPI_SUM, WORLD); /* the_allreduce */
}

CASE(fatal, different_types) { MPI_Allreduce(MPI_IN_PLACE, data, 3, rank ? MPI_INT : MPI_FLOAT, MPI_SUM, WORLD); }

CASE(fatal, truncation) {
    if (rank == 0) MPI_Send(data, 10, MPI_INT, 1, 5, WORLD);
    else MPI_Recv(data, 4, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE); /* too_short */
}

CASE(fatal, bad_rank) { MPI_Send(data, 1, MPI_INT, 5, 0, WORLD); /* bad_rank */ }

CASE(fatal, no_finalize) {
    if (rank == 1) exit(0);
}

CASE(fatal, aborts_with_zero) {
    if (rank == 1) MPI_Abort(WORLD, 0);
}

CASE(fatal, aborts) {
    if (rank == 1) MPI_Abort(WORLD, 42);
}
