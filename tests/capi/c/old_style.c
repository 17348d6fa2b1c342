/* C as it was written in 1998, which newer compilers refuse unless told otherwise. */
#include "bsp.h"

int shared_with_the_other_file;

void main() {
    long tag_size = 4;
    bsp_begin(bsp_nprocs());
    bsp_set_tagsize(&tag_size);
    set_it();
    if (bsp_pid() == 0) printf("%d\n", shared_with_the_other_file);
    bsp_end();
}
