/* What programs expect of the headers. Valid as C89 and as C++, and includes nothing else. */
#include <bsp.h>

/* Textbook programs define these names themselves. */
static int bsp_p;
int bsp_sum(int left, int right) { return left + right; }
void bsp_broadcast(int *value) { bsp_bcast(0, value, value, (bsp_size_t)sizeof *value); }

/* So do those that were written for a library without bsp_level1.h. */
#ifndef __cplusplus
int bsp_scan(int value) { return value + 1; }
#else
#include <bsp_level1.h>
#endif

static void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bsp_abort_va(format, arguments);
}

int main(void) {
    bsp_pid_t pid;
    bsp_nprocs_t count;
    bsp_size_t size = 0;
    int *are_ints[3];
    int32_t *value = (int32_t *)malloc(sizeof *value);
    ptrdiff_t length = (ptrdiff_t)strlen("dialect");
    are_ints[0] = &pid, are_ints[1] = &count, are_ints[2] = &size;

    bsp_begin(bsp_nprocs());
    pid = bsp_pid();
    bsp_p = count = bsp_nprocs();
    *value = pid == 0 ? (int32_t)length : 0;
    bsp_broadcast(value);
    if (*value != 7) fail("process %d has %d\n", *are_ints[0], *value);
    free(value);
    bsp_end();
    printf("%d\n", bsp_sum(bsp_p, 40));
    return 0;
}
