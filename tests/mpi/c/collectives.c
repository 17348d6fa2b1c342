#include "check.h"

static int is_blocking;
static MPI_Request request;

/* A collective, or its non-blocking form and a wait. */
#define EITHER(blocking, non_blocking, ...) \
    (is_blocking ? blocking(__VA_ARGS__) : (non_blocking(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)))

/* Blocks of `n` are sent as plain ints and received with `gap` between them, or the reverse. */
static void move_blocks(int n, MPI_Datatype type, int step) {
    int root = ranks - 1, all = n * ranks, *own = ints(all, rank * all), *in = ints(step * all, -1);
    int is_root = rank == root, *counts = ints(ranks, 0), *places = ints(ranks, 0);
    for (int i = 0; i < ranks; i++) counts[i] = n, places[i] = (ranks - 1 - i) * n;

    /* Other ranks pass rubbish for what only the root reads. */
    EITHER(MPI_Gather, MPI_Igather, own, n, MPI_INT, is_root ? in : NULL, is_root ? n : -7, is_root ? type : 77, root, WORLD);
    for (int i = 0; is_root && i < all; i++) CHECK(in[step * i] == i / n * all + i % n);
    EITHER(MPI_Bcast, MPI_Ibcast, is_root ? in : own, all, is_root ? type : MPI_INT, root, WORLD);
    for (int i = 0; !is_root && i < all; i++) CHECK(own[i] == i / n * all + i % n);
    EITHER(MPI_Scatterv, MPI_Iscatterv, in, is_root ? counts : NULL, is_root ? places : NULL, type, own, n, MPI_INT, root, WORLD);
    for (int i = 0; i < n; i++) CHECK(own[i] == (root - rank) * all + i);
    EITHER(MPI_Scatter, MPI_Iscatter, in, n, type, own, n, MPI_INT, root, WORLD);
    for (int i = 0; i < n; i++) CHECK(own[i] == rank * all + i);

    for (int i = 0; i < all; i++) own[i] = rank * all + i;
    EITHER(MPI_Allgatherv, MPI_Iallgatherv, own, n, MPI_INT, in, counts, places, type, WORLD);
    for (int i = 0; i < all; i++) CHECK(in[step * i] == (root - i / n) * all + i % n);
    EITHER(MPI_Alltoall, MPI_Ialltoall, own, n, MPI_INT, in, n, type, WORLD);
    for (int i = 0; i < all; i++) CHECK(in[step * i] == i / n * all + rank * n + i % n);
    EITHER(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, n, type, WORLD);
    for (int i = 0; i < all; i++) CHECK(in[step * i] == i / n * all + i);
    EITHER(MPI_Alltoallv, MPI_Ialltoallv, own, counts, places, MPI_INT, in, counts, places, type, WORLD);
    for (int i = 0; i < all; i++) CHECK(in[step * i] == (root - i / n) * all + places[rank] + i % n);
    EITHER(MPI_Gatherv, MPI_Igatherv, own, n, MPI_INT, in, counts, places, type, 0, WORLD);
    for (int i = 0; rank == 0 && i < all; i++) CHECK(in[step * i] == (root - i / n) * all + i % n);

    MPI_Datatype *types = malloc(ranks * sizeof *types);
    for (int i = 0; i < ranks; i++) types[i] = type, places[i] = i * n * step * sizeof(int);
    for (int i = 0; i < all; i++) in[step * i] = own[i];
    EITHER(MPI_Alltoallw, MPI_Ialltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, counts, places, types, WORLD);
    for (int i = 0; i < all; i++) CHECK(in[step * i] == i / n * all + rank * n + i % n && (step == 1 || in[2 * i + 1] == -1));
    free(own), free(in), free(counts), free(places), free(types);
}

CASE(standard, collectives_move_blocks_between_any_types) {
    MPI_Datatype spaced = spaced_int();
    for (is_blocking = 0; is_blocking < 2; is_blocking++)
        for (int n = 1; n < 10000; n *= 9000) move_blocks(n, MPI_INT, 1), move_blocks(n, spaced, 2);
    MPI_Type_free(&spaced);
}

/* The map x -> a x + b, with a gap that no call may touch. Composing them does not commute. */
typedef struct {
    unsigned a, gap, b;
} Map;

static void compose(void *first, void *second, int *count, MPI_Datatype *type) {
    Map *left = first, *right = second;
    (void)type;
    for (int i = 0; i < *count; i++) right[i].b += right[i].a * left[i].b, right[i].a *= left[i].a;
}

static Map map_of(int owner, int i) { return (Map){2 * owner + 3, 7, owner + i}; }

static int is_composed(Map found, int owners, int i) {
    unsigned x = 5;
    for (int owner = 0; owner < owners; owner++) x = map_of(owner, i).a * x + map_of(owner, i).b;
    return found.a * 5 + found.b == x && found.gap == 7;
}

CASE(standard, an_operator_of_the_programs_is_applied_in_rank_order) {
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(compose, 0, &op);
    for (int round = 0; round < 4; round++) {
        int n = round < 2 ? 1 : 3000, all = n * ranks;
        Map *own = malloc(all * sizeof *own), *result = malloc(all * sizeof *own);
        is_blocking = round % 2;
        for (int i = 0; i < all; i++) result[i] = own[i] = map_of(rank, i);
        EITHER(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, result, all, type, op, WORLD);
        for (int i = 0; i < all; i++) CHECK(is_composed(result[i], ranks, i));
        EITHER(MPI_Scan, MPI_Iscan, own, result, all, type, op, WORLD);
        for (int i = 0; i < all; i++) CHECK(is_composed(result[i], rank + 1, i));
        EITHER(MPI_Reduce, MPI_Ireduce, own, rank == ranks / 2 ? result : NULL, all, type, op, ranks / 2, WORLD);
        for (int i = 0; rank == ranks / 2 && i < all; i++) CHECK(is_composed(result[i], ranks, i));
        EITHER(MPI_Exscan, MPI_Iexscan, own, result, all, type, op, WORLD);
        for (int i = 0; rank > 0 && i < all; i++) CHECK(is_composed(result[i], rank, i));
        EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, own, result, n, type, op, WORLD);
        for (int i = 0; i < n; i++) CHECK(is_composed(result[i], ranks, rank * n + i));
        free(own), free(result);
    }
    MPI_Op_free(&op), MPI_Type_free(&type);
}

CASE(standard, predefined_operators_know_their_types) {
    struct { double value; int index; } best = {rank / 2, rank};
    long double wide = 1 + rank * 0x1p-60L;
    double turn[] = {0, 1};
    unsigned char bits = 1 << rank % 8, all_bits = 0;
    int *counts = ints(ranks, 0), total = ranks * (ranks - 1) / 2, *terms = ints(total, 0), *sums = ints(rank, -1);
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_MAX, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_BYTE, MPI_BXOR, WORLD);
    MPI_Reduce_scatter(terms, sums, counts, MPI_INT, MPI_SUM, WORLD);
    for (int i = 0; i < ranks; i++) all_bits ^= 1 << i % 8;
    CHECK(best.index == (ranks - 1) / 2 * 2 && bits == all_bits && wide == 1 + (ranks - 1) * 0x1p-60L);
    CHECK(turn[ranks % 2] == (ranks % 4 < 2 ? 1 : -1) && turn[1 - ranks % 2] == 0);
    for (int i = 0; i < rank; i++) CHECK(sums[i] == ranks * (rank * (rank - 1) / 2 + i));
    free(counts), free(terms), free(sums);
}

/* The standard wants equal counts, but programs pass the size of their buffer. */
CASE(lenient, a_receive_count_of_a_rooted_v_call_is_an_upper_limit) {
    int *counts = ints(ranks, 1), *rooms = ints(ranks, 5), *starts = ints(ranks, 0);
    int *all = ints(100 * ranks, 0), *own = ints(100, -1), *back = ints(100 * ranks, -1);
    for (int i = 0; i < ranks; i++) starts[i] *= 100;
    MPI_Scatterv(all, counts, starts, MPI_INT, own, 50, spaced_int(), 0, WORLD);
    CHECK(own[2 * rank] == 101 * rank && own[2 * rank + 2] == -1);
    MPI_Gatherv(own, rank + 1, spaced_int(), back, rooms, starts, MPI_INT, 0, WORLD);
    for (int i = 0; i < ranks && rank == 0; i++) CHECK(back[101 * i] == 101 * i && back[101 * i + 1] == -1);
}

CASE(returned, a_rank_whose_own_counts_differ_gets_an_error_from_a_collective) {
    int *out = ints(8 * ranks, 0), *in = ints(8 * ranks, -1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Allgather(out, 4, MPI_INT, in, 2, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Alltoall(out, 2, MPI_INT, in, 4, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Gather(out, 4, MPI_INT, in, 2, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Scatter(out, 2, MPI_INT, in, 4, MPI_INT, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
}
