/* Puts and gets. */
#include "rules.h"

static int x, y, row[8];

HOLDS(put_copies_its_source_at_the_call) {
    int value = 10 + me;
    share(&x, INT);
    bsp_put(next, &value, &x, 0, INT);
    value = -1;
    CHECK(x == 0);
    bsp_sync();
    CHECK(x == 10 + previous);
}

HOLDS(get_reads_the_value_as_computation_ends) {
    share(&x, INT);
    bsp_get(next, &x, 0, &y, INT);
    x = 20 + me;
    CHECK(y == 0);
    bsp_sync();
    CHECK(y == 20 + next);
}

HOLDS(gets_read_before_puts_write) {
    int value = -1;
    x = 30 + me;
    share(&x, INT);
    bsp_put(next, &value, &x, 0, INT);
    bsp_get(next, &x, 0, &y, INT);
    bsp_sync();
    CHECK(y == 30 + next && x == -1);
}

HOLDS(every_get_reads_before_any_writes) {
    x = 40 + me;
    share(&x, INT);
    bsp_get(next, &x, 0, &x, INT);
    bsp_get(me, &x, 0, &y, INT);
    bsp_sync();
    CHECK(x == 40 + next && y == 40 + me);
}

HOLDS(puts_write_after_gets) {
    int value = 50 + me;
    y = 7;
    bsp_push_reg(&y, INT);
    share(&x, INT);
    bsp_put(next, &value, &x, 0, INT);
    bsp_get(next, &y, 0, &x, INT);
    bsp_sync();
    CHECK(x == 50 + previous);
}

HOLDS(puts_and_gets_to_oneself_wait_for_the_sync) {
    int value = 5;
    x = 1;
    share(&x, INT);
    bsp_put(me, &value, &x, 0, INT);
    bsp_get(me, &x, 0, &y, INT);
    CHECK(x == 1 && y == 0);
    x = 2;
    bsp_sync();
    CHECK(x == 5 && y == 2);
}

HOLDS(source_and_destination_may_be_one_area) {
    for (int i = 0; i < 8; i++) row[i] = i;
    share(row, sizeof row);
    bsp_put(me, row, row, INT, 7 * INT);
    bsp_sync();
    for (int i = 1; i < 8; i++) CHECK(row[i] == i - 1);
    bsp_get(me, row, INT, row, 7 * INT);
    bsp_sync();
    for (int i = 0; i < 7; i++) CHECK(row[i] == i);
}

HOLDS(the_last_put_of_the_highest_process_wins) {
    share(&x, INT);
    for (int value = 100 * me; value < 100 * me + 3; value++)
        for (int to = 0; to < procs; to++) bsp_put(to, &value, &x, 0, INT);
    bsp_sync();
    CHECK(x == 100 * last + 2);
}

HOLDS(the_last_get_from_the_highest_process_wins) {
    for (int i = 0; i < 8; i++) row[i] = 100 * me + i;
    share(row, sizeof row);
    for (int from = last; from >= 0; from--) {
        bsp_get(from, row, 5 * INT, &x, INT);
        bsp_get(from, row, 2 * INT, &x, INT);
    }
    bsp_sync();
    CHECK(x == 100 * last + 2);
}

HOLDS(zero_bytes_are_no_operation_whatever_the_rest) {
    bsp_put(-7, NULL, NULL, -1, 0);
    bsp_hpput(procs, NULL, &x, 99, 0);
    bsp_get(procs, &x, -1, NULL, 0);
    bsp_hpget(-1, NULL, 99, NULL, 0);
    bsp_sync();
}

HOLDS(bounds_are_those_of_the_remote_area) {
    int value = 60 + me;
    row[7] = me == 0 ? 77 : 0;
    share(row, me == 0 ? (int)sizeof row : INT);
    if (me == last) bsp_put(0, &value, row, 6 * INT, INT);
    bsp_get(0, row, 7 * INT, &x, INT);
    bsp_sync();
    CHECK(x == 77 && row[6] == (me == 0 ? 60 + last : 0));
}

HOLDS(the_hp_forms_deliver_by_the_sync) {
    enum { WORDS = 300000 };
    int *own = malloc(3 * WORDS * INT), *put = own + WORDS, *got = put + WORDS;
    for (int i = 0; i < WORDS; i++) own[i] = i * procs + me;
    bsp_push_reg(own, WORDS * INT);
    share(put, WORDS * INT);
    bsp_hpput(next, own + 1, put, INT, (WORDS - 1) * INT);
    bsp_hpput(next, own, put, 0, INT);
    bsp_hpget(next, own, INT, got + 1, (WORDS - 1) * INT);
    bsp_hpget(next, own, 0, got, INT);
    bsp_sync();
    for (int i = 0; i < WORDS; i++) CHECK(put[i] == i * procs + previous && got[i] == i * procs + next);
    free(own);
}

HOLDS(a_long_get_may_land_in_the_area_that_others_read) {
    enum { WORDS = 1 << 20 };
    int *area = malloc(WORDS * INT);
    for (int i = 0; i < WORDS; i++) area[i] = i * procs + me;
    share(area, WORDS * INT);
    bsp_get(next, area, 0, area, WORDS * INT);
    bsp_sync();
    for (int i = 0; i < WORDS; i++) CHECK(area[i] == i * procs + next);
    free(area);
}

/* Process 1 makes the call, with `x` registered everywhere and `y` nowhere. */
#define REFUSED(name, primitive, cause, ...) \
    ABORTS(name, 1, #primitive, cause) {     \
        share(&x, INT);                      \
        if (me == 1) primitive(__VA_ARGS__); \
        bsp_sync();                          \
    }

REFUSED(put_to_a_process_past_the_last, bsp_put, "pid 3 is out of range", procs, &y, &x, 0, INT)
REFUSED(put_to_a_negative_process, bsp_put, "pid -1 is out of range", -1, &y, &x, 0, INT)
REFUSED(put_of_a_negative_size, bsp_put, "nbytes is negative", 0, &y, &x, 0, -1)
REFUSED(put_at_a_negative_offset, bsp_put, "offset is negative", 0, &y, &x, -1, 1)
REFUSED(put_to_an_unregistered_area, bsp_put, "not registered", 0, &x, &y, 0, INT)
REFUSED(put_to_the_middle_of_an_area, bsp_put, "not registered", 0, &y, (char *)&x + 1, 0, 1)
REFUSED(put_from_null, bsp_put, "src is NULL", 0, NULL, &x, 0, INT)
REFUSED(put_to_null, bsp_put, "NULL", 0, &y, NULL, 0, INT)
REFUSED(hpput_to_a_process_past_the_last, bsp_hpput, "out of range", procs, &y, &x, 0, INT)
REFUSED(hpput_from_null, bsp_hpput, "src is NULL", 0, NULL, &x, 0, INT)
REFUSED(hpput_to_an_unregistered_area, bsp_hpput, "not registered", 0, &x, &y, 0, INT)
REFUSED(get_from_a_process_past_the_last, bsp_get, "out of range", procs, &x, 0, &y, INT)
REFUSED(get_of_a_negative_size, bsp_get, "nbytes is negative", 0, &x, 0, &y, -4)
REFUSED(get_at_a_negative_offset, bsp_get, "offset is negative", 0, &x, -1, &y, 1)
REFUSED(get_from_an_unregistered_area, bsp_get, "not registered", 0, &y, 0, &x, INT)
REFUSED(get_into_null, bsp_get, "dst is NULL", 0, &x, 0, NULL, INT)
REFUSED(get_from_null, bsp_get, "NULL", 0, NULL, 0, &y, INT)
REFUSED(hpget_into_null, bsp_hpget, "dst is NULL", 0, &x, 0, NULL, INT)
REFUSED(hpget_from_an_unregistered_area, bsp_hpget, "not registered", 0, &y, 0, &x, INT)

/* The area is long enough on process 1, which makes the call, and 4 bytes long elsewhere. */
#define OUT_OF_BOUNDS(name, primitive, ...)          \
    ABORTS(name, 1, #primitive, "has 4 bytes") {     \
        share(row, me == 1 ? (int)sizeof row : INT); \
        if (me == 1) primitive(__VA_ARGS__);         \
        bsp_sync();                                  \
    }

OUT_OF_BOUNDS(put_past_the_remote_end, bsp_put, 0, &x, row, 1, INT)
OUT_OF_BOUNDS(put_at_the_largest_offset, bsp_put, 0, &x, row, INT32_MAX, INT)
OUT_OF_BOUNDS(hpput_past_the_remote_end, bsp_hpput, 2, &x, row, INT, 1)
OUT_OF_BOUNDS(get_past_the_remote_end, bsp_get, 0, row, 1, &x, INT)
OUT_OF_BOUNDS(hpget_past_the_remote_end, bsp_hpget, 2, row, INT, &x, 1)
