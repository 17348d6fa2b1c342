#include "check.h"

/* A type of ints beside the index of each, worked out without the library. No two are the same. */
typedef struct {
    MPI_Datatype type;
    int count, extent, *indices;
} Drawn;

static Drawn draw_type(int depth) {
    if (depth == 0) {
        Drawn basic = {MPI_INT, 1, 1, ints(1, 0)};
        MPI_Type_dup(MPI_INT, &basic.type);
        return basic;
    }
    Drawn old = draw_type(depth - 1), new = {MPI_DATATYPE_NULL, 0, 0, NULL};
    int kind = draw(5), blocks = 1 + draw(4), length = 1 + draw(3), stride = length + draw(3);
    int lengths[4], starts[4], is_reversed = kind >= 2 && kind != 4 && draw(2);
    MPI_Aint offsets[4];
    MPI_Datatype types[4], bare;
    new.indices = ints(blocks * length * old.count, 0);
    for (int i = 0; i < blocks; i++) {
        lengths[i] = kind == 2 || kind == 3 ? 1 + draw(length) : length;
        starts[i] = (is_reversed ? blocks - 1 - i : i) * stride;
        offsets[i] = starts[i] * old.extent * sizeof(int);
        types[i] = old.type;
        for (int j = 0; j < lengths[i] * old.count; j++)
            new.indices[new.count++] = (starts[i] + j / old.count) * old.extent + old.indices[j % old.count];
    }
    int sizes[] = {blocks, stride}, subsizes[] = {blocks, length}, corner[] = {0, 0};
    if (kind == 0) MPI_Type_vector(blocks, length, stride, old.type, &bare);
    if (kind == 1) MPI_Type_create_hindexed_block(blocks, length, offsets, old.type, &bare);
    if (kind == 2) MPI_Type_indexed(blocks, lengths, starts, old.type, &bare);
    if (kind == 3) MPI_Type_create_struct(blocks, lengths, offsets, types, &bare);
    if (kind == 4) MPI_Type_create_subarray(2, sizes, subsizes, corner, MPI_ORDER_C, old.type, &bare);
    new.extent = blocks * stride * old.extent + draw(2);
    MPI_Type_create_resized(bare, 0, new.extent * sizeof(int), &new.type);
    MPI_Type_free(&bare), MPI_Type_free(&old.type), free(old.indices);
    return new;
}

static int index_in(Drawn drawn, int element) {
    return element / drawn.count * drawn.extent + drawn.indices[element % drawn.count];
}

CASE(standard, the_two_ends_may_describe_the_same_ints_with_different_types) {
    for (int round = 0; round < 60; round++) {
        Drawn from = draw_type(draw(4)), to = draw_type(draw(4));
        /* Some are many pieces long, and one is beyond what a receiver buffers. */
        int wanted = round == 0 ? 600000 : round % 6 ? 50 : 30000;
        int sent = wanted / from.count + 1, elements = sent * from.count, room = elements / to.count + 1, received;
        int *out = ints(sent * from.extent, 0), *in = ints(room * to.extent, -1), written = 0;
        MPI_Request request;
        MPI_Status status;
        MPI_Type_commit(&from.type), MPI_Type_commit(&to.type);
        MPI_Isend(out, sent, from.type, next, 0, WORLD, &request);
        MPI_Type_free(&from.type);
        if (round % 4 == 1) MPI_Probe(previous, 0, WORLD, &status);
        MPI_Recv(in, room, to.type, previous, 0, WORLD, &status);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Get_elements(&status, to.type, &received);
        for (int i = 0; i < elements; i++) CHECK(in[index_in(to, i)] == index_in(from, i));
        for (int i = 0; i < room * to.extent; i++) written += in[i] != -1;
        CHECK(received == elements && written == elements);
        MPI_Type_free(&to.type), free(from.indices), free(to.indices), free(out), free(in);
    }
}

CASE(standard, a_struct_has_the_extent_that_c_gives_it_and_can_be_decoded) {
    struct { double mass; char kind[3]; } out[2] = {{1.5, "ab"}, {2.5, "cd"}}, in[2];
    int lengths[] = {1, 3}, integers[3], counts[3], combiner, size, position = 0;
    MPI_Aint offsets[] = {0, 8}, addresses[2], lower, extent;
    MPI_Datatype types[] = {MPI_DOUBLE, MPI_CHAR}, parts[2], type;
    char packed[22];
    MPI_Type_create_struct(2, lengths, offsets, types, &type);
    MPI_Type_commit(&type);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_size(type, &size);
    CHECK(lower == 0 && extent == sizeof out[0] && size == 11);
    MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    MPI_Type_get_contents(type, 3, 2, 2, integers, addresses, parts);
    CHECK(combiner == MPI_COMBINER_STRUCT && counts[0] == 3 && integers[2] == 3 && addresses[1] == 8 && parts[1] == MPI_CHAR);
    MPI_Pack(out, 2, type, packed, sizeof packed, &position, WORLD);
    CHECK(position == 22);
    position = 0;
    MPI_Unpack(packed, sizeof packed, &position, in, 2, type, WORLD);
    CHECK(in[1].mass == 2.5 && !strcmp(in[1].kind, "cd"));
    MPI_Type_free(&type);
}

CASE(standard, a_distributed_array_deals_out_each_element_once) {
    int sizes[] = {7, 10}, kinds[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    int arguments[] = {MPI_DISTRIBUTE_DFLT_DARG, 2}, grid[] = {2, 3}, *array = ints(70, 0), own[70];
    for (int process = 0; process < 6; process++) {
        int position = 0, found = 0;
        MPI_Datatype type;
        MPI_Type_create_darray(6, process, 2, sizes, kinds, arguments, grid, MPI_ORDER_C, MPI_INT, &type);
        MPI_Pack(array, 1, committed(type), own, sizeof own, &position, WORLD);
        for (int i = 0; i < 70; i++)
            if (i / 10 / 4 * 3 + i % 10 / 2 % 3 == process) CHECK(own[found++] == i);
        CHECK(position == found * (int)sizeof(int));
        MPI_Type_free(&type);
    }
    free(array);
}
