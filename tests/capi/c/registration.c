/* Pushes and pops. */
#include "rules.h"

static int x, y, z, row[4];

/* Puts a value of this process's into the next one's area, and says whether `there` received. */
static int reaches(void *area, int offset, const int *there) {
    static int round;
    int value = ++round * 1000 + me;
    bsp_put(next, &value, area, offset, INT);
    bsp_sync();
    return *there == round * 1000 + previous;
}

HOLDS(pushes_match_by_order_of_call) {
    int *first = me % 2 ? &x : &y, *second = me % 2 ? &y : &x;
    bsp_push_reg(first, INT);
    share(second, INT);
    CHECK(reaches(first, 0, first) && *second == 0);
    CHECK(reaches(second, 0, second));
}

ABORTS(a_put_before_the_push_takes_effect, 1, "bsp_put", "from the next bsp_sync") {
    bsp_push_reg(&x, INT);
    if (me == 1) bsp_put(0, &y, &x, 0, INT);
    bsp_sync();
}

ABORTS(a_get_before_the_push_takes_effect, 1, "bsp_get", "from the next bsp_sync") {
    bsp_push_reg(&x, INT);
    if (me == 1) bsp_get(0, &x, 0, &y, INT);
    bsp_sync();
}

HOLDS(a_popped_area_serves_until_the_sync) {
    y = 5 + me;
    bsp_push_reg(&y, INT);
    share(&x, INT);
    bsp_pop_reg(&x);
    bsp_pop_reg(&y);
    bsp_get(next, &y, 0, &z, INT);
    CHECK(reaches(&x, 0, &x) && z == 5 + next);
}

ABORTS(a_put_after_the_pop_takes_effect, 1, "bsp_put", "not registered") {
    share(&x, INT);
    bsp_pop_reg(&x);
    bsp_sync();
    if (me == 1) bsp_put(0, &y, &x, 0, INT);
    bsp_sync();
}

HOLDS(a_second_push_hides_the_first_until_it_is_popped) {
    int *newer = me == 0 ? &x : &y;
    share(&x, INT);
    bsp_push_reg(newer, INT);
    CHECK(reaches(&x, 0, &x));
    CHECK(reaches(newer, 0, newer));
    bsp_pop_reg(newer);
    CHECK(reaches(newer, 0, newer));
    CHECK(reaches(&x, 0, &x));
}

ABORTS(a_second_push_hides_the_size_too, 1, "bsp_put", "has 4 bytes") {
    share(row, sizeof row);
    share(row, INT);
    if (me == 1) bsp_put(0, &x, row, INT, INT);
    bsp_sync();
}

HOLDS(a_pop_uncovers_the_older_size) {
    share(row, sizeof row);
    share(row, INT);
    bsp_pop_reg(row);
    bsp_sync();
    CHECK(reaches(row, 3 * INT, &row[3]));
}

HOLDS(addresses_are_popped_in_any_order) {
    bsp_push_reg(&x, INT);
    bsp_push_reg(&y, INT);
    share(&z, INT);
    bsp_pop_reg(&x);
    bsp_sync();
    share(row, sizeof row);
    CHECK(reaches(&y, 0, &y) && reaches(&z, 0, &z) && reaches(row, INT, &row[1]));
    bsp_pop_reg(me == 0 ? &y : row);
    bsp_pop_reg(me == 0 ? row : &y);
    bsp_sync();
    share(&x, INT);
    CHECK(reaches(&z, 0, &z) && reaches(&x, 0, &x));
}

HOLDS(push_and_pop_in_one_superstep_even_twice) {
    share(row, sizeof row);
    bsp_push_reg(row, 1);
    bsp_pop_reg(row);
    bsp_push_reg(row, 1);
    bsp_push_reg(row, 2);
    bsp_pop_reg(row);
    bsp_pop_reg(row);
    bsp_sync();
    CHECK(reaches(row, 3 * INT, &row[3]));
}

/* As after realloc, which moves the block on some processes only. */
HOLDS(pop_then_push_keeps_the_new_registration) {
    int *old = me == 0 ? row : &x;
    share(old, INT);
    bsp_pop_reg(old);
    share(row, sizeof row);
    CHECK(reaches(row, 3 * INT, &row[3]));
}

ABORTS(a_pop_of_an_unknown_address, 1, "bsp_pop_reg", "not registered") {
    share(&x, INT);
    bsp_pop_reg(me == 1 ? &y : &x);
    bsp_sync();
}

ABORTS(more_pops_than_pushes, ANY_PROCESS, "bsp_pop_reg", "not registered") {
    share(&x, INT);
    bsp_pop_reg(&x);
    bsp_pop_reg(&x);
    bsp_sync();
}

HOLDS(null_takes_no_part) {
    int value = 9;
    share(me == 0 ? NULL : &x, me == 0 ? 0 : INT);
    if (me == 1) bsp_put(last, &value, &x, 0, INT);
    bsp_sync();
    CHECK(x == (me == last && me > 0 ? 9 : 0));
}

ABORTS(null_is_no_target, 1, "bsp_put", "has 0 bytes") {
    share(me == 0 ? NULL : &x, me == 0 ? 0 : INT);
    if (me == 1) bsp_put(0, &y, &x, 0, INT);
    bsp_sync();
}

ABORTS(null_names_no_area, 0, "bsp_get", "takes no part") {
    share(me == 0 ? NULL : &x, me == 0 ? 0 : INT);
    if (me == 0) bsp_get(1, NULL, 0, &y, INT);
    bsp_sync();
}

ABORTS(a_push_of_null_with_a_size, 1, "bsp_push_reg", "address is NULL") { share(me == 1 ? NULL : &x, INT); }

ABORTS(a_push_of_a_negative_size, 1, "bsp_push_reg", "size is negative") { share(&x, me == 1 ? -1 : INT); }

HOLDS(an_empty_area_can_put_and_get) {
    row[1] = 40 + me;
    share(row, me == 0 && procs > 1 ? 0 : (int)sizeof row);
    if (me == 0) bsp_put(last, &row[1], row, 0, INT), bsp_get(last, row, INT, &x, INT);
    bsp_sync();
    CHECK(me != last || row[0] == 40);
    CHECK(me != 0 || x == 40 + last);
}

/* Process 0's newest NULL is not the one that the others pop. */
HOLDS(a_pop_of_null_matches_what_the_others_pop) {
    share(me == 0 ? NULL : &x, 0);
    share(me == 0 ? NULL : &y, me == 0 ? 0 : INT);
    bsp_pop_reg(me == 0 ? NULL : &x);
    bsp_sync();
    share(&z, INT);
    CHECK(reaches(&z, 0, &z));
    if (me > 0) bsp_put(me, &z, &y, 0, INT);
    bsp_pop_reg(me == 0 ? NULL : &y);
    bsp_sync();
    CHECK(me == 0 || y == z);
}

HOLDS(all_pop_null_and_remove_what_is_null_everywhere) {
    bsp_push_reg(NULL, 0);
    bsp_push_reg(NULL, 0);
    share(me == last ? &x : NULL, me == last ? INT : 0);
    bsp_pop_reg(NULL);
    bsp_pop_reg(NULL);
    bsp_push_reg(NULL, 0);
    bsp_pop_reg(NULL);
    bsp_sync();
    y = 3;
    if (me == last) bsp_put(me, &y, &x, 0, INT);
    bsp_sync();
    CHECK(me != last || x == 3);
}

ABORTS(all_pop_null_and_none_is_null_everywhere, ANY_PROCESS, "bsp_pop_reg", "NULL on all") {
    share(me == 0 ? &x : NULL, 0);
    bsp_pop_reg(NULL);
    bsp_sync();
}

ABORTS(all_pop_null_once_too_often, ANY_PROCESS, "bsp_pop_reg", "NULL on all") {
    share(NULL, 0);
    bsp_pop_reg(NULL);
    bsp_sync();
    bsp_pop_reg(NULL);
    bsp_sync();
}

ABORTS(different_numbers_of_pushes, ANY_PROCESS, "bsp_push_reg", "disagree") {
    if (me == 1) bsp_push_reg(&x, INT);
    bsp_sync();
}

ABORTS(different_numbers_of_pops, ANY_PROCESS, "bsp_pop_reg", "disagree") {
    share(&x, INT);
    if (me == 1) bsp_pop_reg(&x);
    bsp_sync();
}

ABORTS(pops_of_different_registrations, ANY_PROCESS, "bsp_pop_reg", "process 2 pops that of bsp_push_reg call number 2") {
    bsp_push_reg(&x, INT);
    share(&y, INT);
    bsp_pop_reg(me == 2 ? &y : &x);
    bsp_sync();
}

HOLDS(areas_may_overlap_and_be_uninitialised) {
    int *block = malloc(4 * INT);
    bsp_push_reg(block, 4 * INT);
    share(block + 1, 2 * INT);
    CHECK(reaches(block + 1, INT, block + 2) && reaches(block, 2 * INT, block + 2));
    free(block);
}

HOLDS(ten_thousand_areas) {
    static int cells[10000];
    for (int i = 0; i < 10000; i++) bsp_push_reg(&cells[i], INT);
    bsp_sync();
    for (int i = 0; i < 10000; i += 2) bsp_pop_reg(&cells[i]);
    bsp_sync();
    for (int i = 1; i < 10000; i += 2) bsp_put(next, &i, &cells[i], 0, INT);
    bsp_sync();
    for (int i = 0; i < 10000; i++) CHECK(cells[i] == (i % 2 ? i : 0));
}
