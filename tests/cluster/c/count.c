/* count TEXTS RESULTS: each rank counts the words of two files, with a thread for each. */
#include <bsp.h>
#include <omp.h>
#include <stdio.h>
#include <sys/stat.h>

long count_words(const char *path);

int main(int argc, char **argv) {
    bsp_begin(bsp_nprocs());
    if (argc != 3) bsp_abort("usage: count TEXTS RESULTS\n");
    long words = 0, totals[64];
    int rank = bsp_pid(), threads = 0;
#pragma omp parallel for reduction(+ : words) reduction(max : threads)
    for (int text = 2 * rank; text < 2 * rank + 2; text++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%d.txt", argv[1], text);
        words += count_words(path);
        threads = omp_get_num_threads();
    }

    char path[4096];
    mkdir(argv[2], 0777);
    snprintf(path, sizeof path, "%s/%d", argv[2], rank);
    FILE *result = fopen(path, "w");
    if (!result) bsp_abort("cannot write %s\n", path);
    fprintf(result, "%ld words by %d threads\n", words, threads);
    fclose(result);

    bsp_push_reg(totals, sizeof totals);
    bsp_sync();
    bsp_put(0, &words, totals, rank * sizeof words, sizeof words);
    bsp_sync();
    if (rank == 0) {
        for (int other = 1; other < bsp_nprocs(); other++) words += totals[other];
        printf("%ld words\n", words);
    }
    bsp_end();
}
