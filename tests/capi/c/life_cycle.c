/* Beginning, ending and aborting. */
#include "rules.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int x, wanted = -12345, *only_on_zero;

static void greet(void) {
    bsp_begin(wanted);
    bsp_sync();
    printf("%d of %d\n", bsp_pid(), bsp_nprocs());
    bsp_end();
}

PROGRAM(interactive) {
    bsp_init(greet, 0, NULL);
    printf("How many of %d? ", bsp_nprocs());
    if (scanf("%d", &wanted) != 1) exit(wanted = 7);
    greet();
    printf("after the end: %d\n", bsp_nprocs());
}

PROGRAM(process_zero_returns_before_it_begins) {
    bsp_init(greet, 0, NULL);
    puts("nothing to do");
}

PROGRAM(process_zero_exits_without_any_call) {
    if (strcmp(getenv("BSP_RANK"), "0") != 0) greet();
}

PROGRAM(nprocs_without_a_begin) { printf("%d launched\n", bsp_nprocs()); }

PROGRAM(the_others_flush_their_streams_and_stop_at_the_end) {
    static char buffer[BUFSIZ];
    bsp_begin(bsp_nprocs());
    FILE *stream = fdopen(dup(1), "w");
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    fprintf(stream, "buffered on %d\n", bsp_pid());
    bsp_end();
    printf("only %d goes on\n", bsp_pid());
    exit(5);
}

PROGRAM(one_never_comes_to_the_sync) {
    bsp_begin(bsp_nprocs());
    puts("begun");
    if (bsp_pid() == 1) pause();
    bsp_sync();
}

PROGRAM(the_end_delivers_nothing) {
    int one = 1, size = 4;
    bsp_begin(bsp_nprocs());
    share(&x, INT);
    bsp_put(0, &one, &x, 0, INT);
    bsp_get(1, &x, 0, &one, INT);
    if (bsp_pid() == 1) bsp_pop_reg(&x), bsp_set_tagsize(&size), bsp_push_reg(&size, INT);
    bsp_end();
    printf("%d %d\n", x, one);
}

PROGRAM(time_starts_at_the_begin) {
    bsp_nprocs();
    struct timeval before, after;
    usleep(50000);
    gettimeofday(&before, NULL);
    bsp_begin(1);
    usleep(10000);
    double time = bsp_time();
    gettimeofday(&after, NULL);
    CHECK(time >= 0.01 && time <= after.tv_sec - before.tv_sec + (after.tv_usec - before.tv_usec + 2) * 1e-6);
    bsp_end();
}

PROGRAM(abort_before_the_begin) {
    bsp_init(greet, 0, NULL);
    bsp_abort("no input file %s\n", "data.txt");
}

PROGRAM(abort_without_any_other_call) { bsp_abort("usage: %s N", "sieve"); }

PROGRAM(abort_after_the_end) {
    wanted = 2;
    greet();
    bsp_abort("too late by %.1f\n", 1.5);
}

PROGRAM(sync_before_the_begin) { bsp_sync(); }

PROGRAM(put_before_the_begin) { bsp_put(0, &x, &x, 0, INT); }

PROGRAM(end_before_the_begin) { bsp_end(); }

PROGRAM(init_without_a_function) { bsp_init(NULL, 0, NULL); }

PROGRAM(send_after_the_end) {
    wanted = 2;
    greet();
    bsp_send(0, NULL, NULL, 0);
}

PROGRAM(begin_after_the_end) {
    wanted = 2;
    greet();
    greet();
}

static void do_nothing(void) {}

PROGRAM(spmd_that_never_begins) {
    bsp_init(do_nothing, 0, NULL);
    wanted = 3;
    greet();
}

static void read_a_global(void) {
    bsp_begin(bsp_nprocs());
    x = *only_on_zero;
    bsp_end();
}

PROGRAM(globals_are_not_shared) {
    bsp_init(read_a_global, 0, NULL);
    only_on_zero = &x;
    read_a_global();
}

static int rounds;

static void sync_for_a_global(void) {
    bsp_begin(bsp_nprocs());
    for (int round = 0; round < rounds; round++) bsp_sync();
    bsp_end();
}

static void put_by_a_global(void) {
    bsp_begin(bsp_nprocs());
    bsp_push_reg(&x, rounds);
    bsp_sync();
    if (bsp_pid() == 0) bsp_put(1, &x, &x, 0, 1);
    bsp_sync();
    bsp_end();
}

PROGRAM(a_global_decides_the_syncs) {
    bsp_init(sync_for_a_global, 0, NULL);
    rounds = 2;
    sync_for_a_global();
}

PROGRAM(a_global_decides_a_size) {
    bsp_init(put_by_a_global, 0, NULL);
    rounds = 2;
    put_by_a_global();
}

PROGRAM(output_survives_an_abort_elsewhere) {
    bsp_begin(bsp_nprocs());
    printf("process %d was here\n", bsp_pid());
    bsp_sync();
    bsp_sync();
    if (bsp_pid() == 1) bsp_abort("stop\n");
    for (;;) sleep(1);
}

PROGRAM(exit_with_a_status_before_the_end) {
    bsp_begin(bsp_nprocs());
    if (bsp_pid() == 1) exit(3);
    bsp_sync();
    bsp_end();
}

ABORTS(abort_needs_no_sync, 2, "bsp_abort", "pivot 17 is -0.50") {
    if (me == 2) bsp_abort("pivot %d is %.2f\n", 17, -0.5);
    for (;;) sleep(1);
}

static void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bsp_abort_va(format, arguments);
}

ABORTS(abort_with_a_va_list, 0, "bsp_abort", "100% of x") {
    if (me == 0) give_up("%d%% of %s", 100, "x");
    bsp_sync();
}

ABORTS(a_second_begin, 1, "bsp_begin", "only once") {
    if (me == 1) bsp_begin(procs);
    bsp_sync();
}

ABORTS(init_after_the_begin, 1, "bsp_init", "before bsp_begin") {
    if (me == 1) bsp_init(do_nothing, 0, NULL);
    bsp_sync();
}

ABORTS(exit_without_an_end, 1, "bsp_end", "exit") {
    if (me == 1) exit(0);
    bsp_sync();
}

ABORTS(process_zero_exits_without_an_end, 0, "bsp_end", "exit") {
    if (me == 0) exit(0);
}

ABORTS(one_ends_while_the_others_sync, ANY_PROCESS, "bsp_end", "bsp_sync") {
    if (me != 1) bsp_sync();
}

ABORTS(one_syncs_while_the_others_end, ANY_PROCESS, "bsp_end", "bsp_sync") {
    if (me == 2) bsp_sync();
}

HOLDS(a_forked_child_may_exit) {
    int status = -1;
    if (fork() == 0) exit(0);
    CHECK(wait(&status) > 0 && status == 0);
    bsp_sync();
}

static void ignore(int number) { (void)number; }

HOLDS(signals_interrupt_no_sync) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int i = 0; i < 20; i++) {
        if (me == i % procs) usleep(2000);
        bsp_sync();
    }
}
