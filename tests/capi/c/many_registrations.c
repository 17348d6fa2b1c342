/* Pushes SCALING_COUNT areas, uses them and pops them. Lengths differ between processes, and some
 * processes push NULL. Each process prints how many sockets it has opened meanwhile. */
#include <bsp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int sockets(void) {
    struct stat file;
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode);
    return count;
}

int main(void) {
    bsp_begin(bsp_nprocs());
    int count = atoi(getenv("SCALING_COUNT")), me = bsp_pid(), before = sockets();
    int takes_part = me % 3 != 2;
    int(*cells)[2] = calloc(count + 1, sizeof *cells);

    for (int i = 0; i < count; i++)
        bsp_push_reg(takes_part ? cells[i] : NULL, takes_part * (1 + me % 2) * sizeof(int));
    bsp_sync();
    for (int i = 0; i < count; i++) {
        if (takes_part) bsp_put(me, &i, cells[i], 0, sizeof i);
        bsp_pop_reg(takes_part ? cells[i * 7 % count] : NULL);
    }
    bsp_sync();
    for (int i = 0; i < count; i++)
        if (cells[i][0] != takes_part * i) bsp_abort("cell %d is wrong", i);

    printf("%d\n", sockets() - before);
    free(cells);
    bsp_end();
    return 0;
}
