/* The other file of old_style.c. */
#include <math.h>

int shared_with_the_other_file;

set_it() { return shared_with_the_other_file = sqrt(shared_with_the_other_file + 81.0); }
