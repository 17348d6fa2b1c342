/* Programs that use their own threads, signals and standard streams. The first argument picks one. */

#define _GNU_SOURCE
#include <bsp.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
    if (!(condition)) bsp_abort("line %d: %s", __LINE__, #condition)

enum { MOST_PROCESSES = 64, BLOCK = 20000 };

/* Long enough a block for every pair of processes to open a link of its own. */
static void exchange(void) {
    static int inbox[MOST_PROCESSES][BLOCK], own[BLOCK];
    bsp_push_reg(inbox, sizeof inbox);
    bsp_sync();
    for (int to = 0; to < bsp_nprocs(); to++) {
        own[BLOCK - 1] = 1000 * bsp_pid() + to;
        bsp_put(to, own, inbox, bsp_pid() * (int)sizeof own, sizeof own);
    }
    bsp_sync();
    for (int from = 0; from < bsp_nprocs(); from++)
        REQUIRE(inbox[from][BLOCK - 1] == 1000 * from + bsp_pid());
    bsp_pop_reg(inbox);
    bsp_sync();
}

static void *sleep_and_return(void *unused) {
    usleep(700000);
    return unused;
}

static void *sleep_and_end(void *unused) {
    usleep(1500000);
    exchange();
    bsp_end();
    printf("ended\n");
    return unused;
}

static void in_a_thread(void *(*body)(void *)) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, NULL) == 0);
}

static void the_last_process_exits_its_thread(void) {
    bsp_begin(bsp_nprocs());
    if (bsp_pid() == bsp_nprocs() - 1) pthread_exit(NULL);
    bsp_sync();
    bsp_end();
}

static void a_second_thread_ends_last(void) {
    bsp_begin(bsp_nprocs());
    in_a_thread(sleep_and_return);
    pthread_exit(NULL);
}

static void a_second_thread_calls_bsp_end(void) {
    bsp_begin(bsp_nprocs());
    in_a_thread(sleep_and_end);
    pthread_exit(NULL);
}

static void main_exits_its_thread_after_the_end(void) {
    bsp_begin(bsp_nprocs());
    exchange();
    bsp_end();
    printf("ended\n");
    pthread_exit(NULL);
}

static void signals_are_waited_for(void) {
    int signals[] = {SIGUSR1, SIGTERM, SIGALRM, SIGINT, SIGABRT, SIGRTMIN + 1};
    bsp_begin(bsp_nprocs());
    exchange();
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        sigset_t set;
        int received = 0;
        sigemptyset(&set);
        sigaddset(&set, signals[index]);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        kill(getpid(), signals[index]);
        REQUIRE(sigwait(&set, &received) == 0 && received == signals[index]);
    }
    bsp_end();
}

static unsigned long long blocked_signals(int thread) {
    char text[256];
    unsigned long long mask = 0;
    snprintf(text, sizeof text, "/proc/self/task/%d/status", thread);
    FILE *status = fopen(text, "r");
    while (status && fgets(text, sizeof text, status)) sscanf(text, "SigBlk: %llx", &mask);
    if (status) fclose(status);
    return mask;
}

static void only_the_librarys_threads_block_signals(void) {
    unsigned long long before = blocked_signals(getpid());
    int others = 0;
    bsp_begin(bsp_nprocs());
    exchange();
    /* A thread that is starting has all signals blocked for a moment. */
    usleep(300000);
    REQUIRE(blocked_signals(getpid()) == before);
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads));) {
        int thread = atoi(entry->d_name);
        if (thread == 0 || thread == getpid()) continue;
        unsigned long long mask = blocked_signals(thread);
        REQUIRE(mask >> (SIGHUP - 1) & mask >> (SIGCHLD - 1) & 1);
        REQUIRE(~mask >> (SIGSEGV - 1) & ~mask >> (SIGFPE - 1) & 1);
        others++;
    }
    REQUIRE(others > 0);
    bsp_end();
}

static void close_standard_streams(void) {
    for (int descriptor = 0; descriptor < 3; descriptor++) close(descriptor);
}

static void *print_for_ever(void *unused) {
    /* A write that succeeds has gone to a descriptor of the library's. */
    for (int descriptor = 0;; descriptor = (descriptor + 1) % 3) {
        if (write(descriptor, "8 bytes\n", 8) >= 0) _exit(42);
        usleep(1);
    }
    return unused;
}

static void exchange_with_closed_streams(void) {
    exchange();
    usleep(100000);
    for (int descriptor = 0; descriptor < 3; descriptor++) REQUIRE(fcntl(descriptor, F_GETFD) < 0);
    bsp_end();
}

static void streams_are_closed_before_the_begin(void) {
    close_standard_streams();
    in_a_thread(print_for_ever);
    bsp_begin(bsp_nprocs());
    exchange_with_closed_streams();
}

static void streams_are_closed_after_the_begin(void) {
    bsp_begin(bsp_nprocs());
    close_standard_streams();
    in_a_thread(print_for_ever);
    exchange_with_closed_streams();
}

#define CASE(name) \
    if (strcmp(argv[1], #name) == 0) return name(), 0

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    CASE(the_last_process_exits_its_thread);
    CASE(a_second_thread_ends_last);
    CASE(a_second_thread_calls_bsp_end);
    CASE(main_exits_its_thread_after_the_end);
    CASE(signals_are_waited_for);
    CASE(only_the_librarys_threads_block_signals);
    CASE(streams_are_closed_before_the_begin);
    CASE(streams_are_closed_after_the_begin);
    return 2;
}
