/* bsp_level1.h, and the rest of what Oxford's toolset added. */
#include "rules.h"

static int x, y, row[8], other[8];

/* Composes maps t -> a*t + b, a pair of words each: associative, but not commutative. */
static void compose(void *result, void *left, void *right, int *nbytes) {
    unsigned *out = result, *f = left, *g = right;
    CHECK(((uintptr_t)result | (uintptr_t)left | (uintptr_t)right) % _Alignof(max_align_t) == 0);
    CHECK(*nbytes == y && left != right);
    memset(result, 0xff, *nbytes); /* Ruins an operand that aliases it. */
    for (int i = 0; i < *nbytes / INT; i += 2) out[i] = f[i] * g[i], out[i + 1] = f[i + 1] * g[i] + g[i + 1];
}

static unsigned operand(int pid, int i) { return 2u * (pid + 1) * (i + 3) + 1; }

typedef void combining(void (*)(void *, void *, void *, int *), void *, void *, int);

/* Checks the composition over processes 0 to `through`, in place and not, short and long. */
static void check_combination(combining *combine, int through) {
    for (int words = 2; words <= 200000; words += 199998)
        for (int in_place = 0; in_place < 2; in_place++) {
            unsigned *block = malloc((2 * words + 1) * INT), *src = block + 1, *dst = in_place ? src : src + words;
            for (int i = 0; i < words; i++) src[i] = operand(me, i);
            combine(compose, src, dst, y = words * INT);
            for (int i = 0; i < words; i += 2) {
                unsigned a = 1, b = 0;
                for (int pid = 0; pid <= through; pid++) a *= operand(pid, i), b = b * operand(pid, i) + operand(pid, i + 1);
                CHECK(dst[i] == a && dst[i + 1] == b && (in_place || src[i] == operand(me, i)));
            }
            free(block);
        }
}

HOLDS(fold_combines_in_process_order_for_everybody) { check_combination(bsp_fold, last); }

HOLDS(scan_is_inclusive_and_in_process_order) { check_combination(bsp_scan, me); }

HOLDS(bcast_reaches_everybody_from_any_root) {
    share(&y, INT);
    for (int root = 0; root < procs; root++) {
        x = 100 + me;
        bsp_bcast(root, me == root ? &x : NULL, &y, INT);
        CHECK(y == 100 + root && x == 100 + me);
        bsp_bcast(root, &x, &x, INT);
        CHECK(x == 100 + root);
    }
}

HOLDS(gather_and_scatter_deal_blocks_in_process_order) {
    x = 10 + me;
    bsp_gather(last, &x, me == last ? row : NULL, INT);
    for (int i = 0; me == last && i < procs; i++) CHECK(row[i] == 10 + i);
    bsp_scatter(last, me == last ? row : NULL, &y, INT);
    CHECK(y == 10 + me);
    other[0] = 20 + me;
    bsp_gather(last, other, other, INT);
    bsp_scatter(last, other, other + 1, INT);
    CHECK(other[1] == 20 + me);
}

HOLDS(exchange_transposes_blocks) {
    for (int i = 0; i < procs; i++) row[i] = 10 * me + i;
    bsp_exchange(row, other, INT);
    for (int i = 0; i < procs; i++) CHECK(other[i] == 10 * i + me);
    bsp_exchange(other, other, INT);
    CHECK(memcmp(row, other, sizeof row) == 0);
}

HOLDS(each_collective_ends_the_superstep_and_drops_the_queue) {
    share(&x, INT);
    for (int which = 0; which < 6; which++) {
        bsp_send(next, NULL, NULL, 0);
        bsp_sync();
        bsp_send(next, NULL, NULL, 0);
        x = -1;
        bsp_put(next, &which, &x, 0, INT);
        if (which == 0) bsp_bcast(0, NULL, NULL, 0);
        if (which == 1) bsp_gather(0, NULL, NULL, 0);
        if (which == 2) bsp_scatter(0, NULL, NULL, 0);
        if (which == 3) bsp_exchange(NULL, NULL, 0);
        if (which == 4) bsp_fold(compose, NULL, NULL, 0);
        if (which == 5) bsp_scan(compose, NULL, NULL, 0);
        CHECK(x == which && queued() == 0);
    }
}

HOLDS(the_older_names_work) {
    int size = INT, count, bytes;
    bsp_pushregister(&x, INT);
    bsp_set_tag_size(&size);
    bsp_sync();
    bsp_put(next, &me, &x, 0, INT);
    bsp_send(next, &me, "ab", 2);
    bsp_popregister(&x);
    bsp_sync();
    bsp_bsmp_info(&count, &bytes);
    bsp_get_tag(&size, &y);
    CHECK(x == previous && y == previous && count == 1 && bytes == 2);
}

HOLDS(one_process_alone_may_ask_for_the_machine_and_the_time) {
    if (me != last) return;
    CHECK(bsp_s() > 1e6 && bsp_s() < 1e13 && bsp_g() > 0 && bsp_l() > bsp_g() && bsp_nhalf() > 0);
    double start = bsp_time(), processor = bsp_cputime();
    bsp_dtime();
    while (bsp_cputime() < processor + 0.02) continue;
    double lap = bsp_dtime(), middle = bsp_time(), second_lap = bsp_dtime();
    CHECK(start >= 0 && lap >= 0.005 && lap <= middle - start && lap + second_lap <= bsp_time() - start);
}

ABORTS(a_root_out_of_range, ANY_PROCESS, "bsp_bcast", "root 3 is out of range") { bsp_bcast(procs, &x, &x, INT); }

ABORTS(different_roots, ANY_PROCESS, "bsp_bcast", "root") { bsp_bcast(me == 1, &x, &x, INT); }

ABORTS(different_sizes, ANY_PROCESS, "bsp_exchange", "of 2 ") { bsp_exchange(row, other, me == 1 ? 2 : 4); }

ABORTS(a_collective_of_a_negative_size, ANY_PROCESS, "bsp_scatter", "negative") { bsp_scatter(0, row, &x, -1); }

ABORTS(a_gather_into_null, 0, "bsp_gather", "dst is NULL") { bsp_gather(0, &x, NULL, INT); }

ABORTS(a_fold_without_an_operation, ANY_PROCESS, "bsp_fold", "op is NULL") { bsp_fold(NULL, &x, &y, INT); }

ABORTS(a_collective_against_a_sync, ANY_PROCESS, "bsp_bcast", "bsp_sync") {
    me == 1 ? bsp_sync() : bsp_bcast(0, &x, &x, INT);
}

static void communicate(void *result, void *left, void *right, int *nbytes) {
    (void)left, (void)right;
    bsp_send(0, NULL, result, *nbytes);
}

ABORTS(an_operation_that_communicates, ANY_PROCESS, "bsp_send", "another primitive") {
    bsp_fold(communicate, &x, &y, INT);
}
