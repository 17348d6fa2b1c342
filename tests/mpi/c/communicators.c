#include "check.h"

static int sum_of_ranks(MPI_Comm comm) {
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static int sum_with_parity(int parity) {
    int sum = 0;
    for (int i = parity; i < ranks; i += 2) sum += i;
    return sum;
}

CASE(standard, groups_and_splits_order_their_ranks) {
    int own, result, evens[][3] = {{(ranks - 1) / 2 * 2, 0, -2}};
    MPI_Comm half, made, host;
    MPI_Group all, even;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &own);
    CHECK(own == (ranks - 1 - rank) / 2 && sum_of_ranks(half) == sum_with_parity(rank % 2));
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, evens, &even);
    for (int way = 0; way < 2; way++) {
        made = MPI_COMM_NULL;
        if (way == 0) MPI_Comm_create(WORLD, even, &made);
        if (way == 1 && rank % 2 == 0) MPI_Comm_create_group(WORLD, even, 5, &made);
        CHECK((made == MPI_COMM_NULL) == rank % 2);
        if (made == MPI_COMM_NULL) continue;
        MPI_Comm_compare(made, half, &result);
        CHECK(result == MPI_CONGRUENT && sum_of_ranks(made) == sum_with_parity(0));
        MPI_Comm_free(&made);
    }
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    CHECK(sum_of_ranks(host) >= rank);
    MPI_Comm_free(&half), MPI_Comm_free(&host), MPI_Group_free(&all), MPI_Group_free(&even);
}

CASE(standard, an_intercommunicator_joins_two_groups) {
    if (ranks == 1) return;
    int side = rank % 2, others, value = rank, *all = ints(ranks, -1), merged_rank;
    int root = side == 1 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Comm half, inter, merged;
    MPI_Status status;
    MPI_Comm_split(WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - side, 8, &inter);
    MPI_Comm_remote_size(inter, &others);
    CHECK(others == (ranks + side) / 2 && sum_of_ranks(inter) == sum_with_parity(1 - side));
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, inter);
    for (int i = 0; i < others; i++) CHECK(all[i] == 2 * i + 1 - side);
    MPI_Bcast(&value, 1, MPI_INT, root, inter);
    CHECK(value == (side ? 0 : rank));
    MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, root, inter);
    CHECK(rank > 0 || value == sum_with_parity(1));
    if (rank / 2 < others) {
        MPI_Sendrecv(&rank, 1, MPI_INT, rank / 2, 0, &value, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
        CHECK(value == (rank ^ 1) && status.MPI_SOURCE == rank / 2);
    }
    MPI_Intercomm_merge(inter, !side, &merged);
    MPI_Comm_rank(merged, &merged_rank);
    CHECK(merged_rank == rank / 2 + (side ? 0 : others));
    MPI_Comm_free(&half), MPI_Comm_free(&inter), MPI_Comm_free(&merged), free(all);
}

static int count_deletion(MPI_Comm comm, int keyval, void *value, void *extra) {
    (void)comm, (void)keyval, (void)extra;
    ++*(int *)value;
    return MPI_SUCCESS;
}

CASE(standard, a_duplicate_has_the_attributes_but_not_the_messages) {
    int keyval, deletions = 0, *found, flag, value;
    MPI_Comm copy;
    MPI_Request requests[2];
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &keyval, NULL);
    MPI_Comm_set_attr(WORLD, keyval, &deletions);
    MPI_Comm_idup(WORLD, &copy, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Comm_get_attr(copy, keyval, &found, &flag);
    CHECK(flag && found == &deletions);
    MPI_Isend(&ranks, 1, MPI_INT, next, 0, WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, next, 0, copy, &requests[1]);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
    CHECK(value == previous);
    MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&copy), MPI_Comm_delete_attr(WORLD, keyval), MPI_Comm_free_keyval(&keyval);
    CHECK(deletions == 2);
}

CASE(standard, neighbours_exchange_along_a_line_and_a_graph) {
    int is_periodic = 0, out[] = {10 * rank, 10 * rank + 1}, in[] = {-1, -1}, one = 1, weight = 4, source, found;
    MPI_Comm line, graph;
    MPI_Cart_create(WORLD, 1, &ranks, &is_periodic, 0, &line);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, line);
    CHECK(in[0] == (rank > 0 ? 10 * previous + 1 : -1) && in[1] == (next > 0 ? 10 * next : -1));
    /* Each rank names an edge of another's. */
    MPI_Dist_graph_create(WORLD, 1, &previous, &one, &rank, &weight, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors(graph, 1, &source, &found, 1, &in[0], &in[1]);
    CHECK(source == previous && found == 4 && in[0] == next);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &found, 1, MPI_INT, graph);
    CHECK(found == previous);
    MPI_Comm_free(&line), MPI_Comm_free(&graph);
}

CASE(standard, ranks_that_fetch_and_add_get_different_tickets) {
    int *counters, one = 1, unclaimed = -1, ticket, owner, sums[2];
    MPI_Win window;
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &counters, &window);
    counters[0] = 0, counters[1] = -1;
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Compare_and_swap(&rank, &unclaimed, &owner, MPI_INT, 0, 1, window);
    MPI_Win_fence(0, window);
    int own[] = {1 << ticket, owner == -1};
    MPI_Allreduce(own, sums, 2, MPI_INT, MPI_SUM, WORLD);
    CHECK(sums[0] == (1 << ranks) - 1 && sums[1] == 1 && (rank > 0 || counters[0] == ranks));
    MPI_Win_free(&window);
}

CASE(standard, a_fence_ends_puts_gets_and_accumulates_with_gaps) {
    enum { N = 5000 };
    int *memory, *out = ints(N, rank), *in = ints(2 * N, -1);
    MPI_Datatype spaced = spaced_int();
    MPI_Win window;
    MPI_Win_allocate(2 * N * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    memset(memory, 0, 2 * N * sizeof(int));
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, N, MPI_INT, next, 0, N, spaced, window);
    MPI_Accumulate(out, N, MPI_INT, 0, 1, N, spaced, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < N; i++) CHECK(memory[2 * i] == previous + i);
    MPI_Get(in, N, spaced, 0, 1, N, spaced, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    for (int i = 0; i < N; i++) CHECK(in[2 * i] == ranks * i + ranks * (ranks - 1) / 2 && in[2 * i + 1] == -1);
    MPI_Win_free(&window), MPI_Type_free(&spaced), free(out), free(in);
}

CASE(standard, the_data_of_an_access_need_not_fill_the_side_that_receives) {
    int *memory, *near = ints(8, -1), *far = ints(8, -1), two[2] = {-5, -6};
    MPI_Win window;
    MPI_Datatype sparse, spaced = spaced_int();
    MPI_Type_vector(3, 1, 300, MPI_INT, &sparse);
    MPI_Win_allocate(1000 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    for (int i = 0; i < 1000; i++) memory[i] = i;
    MPI_Win_fence(0, window);
    MPI_Put(two, 2, MPI_INT, next, 900, 4, MPI_INT, window);
    MPI_Get(near, 4, spaced, next, 7, 3, spaced, window);
    MPI_Get(far, 4, spaced, next, 1, 1, committed(sparse), window);
    MPI_Win_fence(0, window);
    CHECK(memory[901] == -6 && memory[902] == 902);
    CHECK(near[0] == 7 && near[1] == -1 && near[4] == 11 && near[6] == -1);
    CHECK(far[0] == 1 && far[4] == 601 && far[6] == -1);
    MPI_Win_free(&window);
    MPI_Type_free(&sparse), MPI_Type_free(&spaced);
    free(near), free(far);
}
