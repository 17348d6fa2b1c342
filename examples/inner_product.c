/* The sum of the first n squares, as the inner product of (1, 2, ..., n) with itself.
 *
 *   bspcc -O2 inner_product.c -o inner_product && bsprun -npes 4 ./inner_product 1000
 */
#include <bsp.h>

/* Set by main, which runs on process 0 alone. The other processes have to be told. */
static int n;

static void spmd(void) {
    bsp_begin(bsp_nprocs());
    int p = bsp_nprocs(), me = bsp_pid();
    double *parts = calloc(p, sizeof *parts);
    bsp_push_reg(parts, p * sizeof *parts);
    bsp_bcast(0, &n, &n, sizeof n);

    double part = 0;
    for (double i = me + 1; i <= n; i += p) part += i * i;
    for (int to = 0; to < p; to++) bsp_put(to, &part, parts, me * sizeof part, sizeof part);
    bsp_sync();

    double sum = 0;
    for (int from = 0; from < p; from++) sum += parts[from];
    printf("process %d of %d: %.0f\n", me, p, sum);
    bsp_pop_reg(parts);
    free(parts);
    bsp_end();
}

int main(int argc, char **argv) {
    bsp_init(spmd, argc, argv);
    if (argc != 2 || (n = atoi(argv[1])) < 1) bsp_abort("usage: %s N, with N above 0\n", argv[0]);
    spmd();
    return 0;
}
