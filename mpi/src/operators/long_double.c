/* Arithmetic on long double, which Rust lacks. All pointers are aligned. */

void superstep_long_double_add(long double *left, const long double *right) { *left += *right; }

void superstep_long_double_subtract(long double *left, const long double *right) { *left -= *right; }

void superstep_long_double_multiply(long double *left, const long double *right) { *left *= *right; }

/* -1, 0 or 1, and 2 if they are unordered. */
int superstep_long_double_compare(const long double *left, const long double *right) {
    return *left < *right ? -1 : *left == *right ? 0 : *left > *right ? 1 : 2;
}
