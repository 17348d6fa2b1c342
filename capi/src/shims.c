/* The entry points that stable Rust cannot define: the variadic ones, and weak symbols.
 *
 * Every name beyond BSPlib's twenty is weak, because programs written for a library that lacks one
 * define it themselves.
 */
#define _GNU_SOURCE
#include <bsp_level1.h>
#include <time.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

typedef void operation(void *result, void *left, void *right, int *nbytes);

void superstep_abort(const char *message) SUPERSTEP_NORETURN;
double superstep_dtime(void), superstep_cputime(void);
double superstep_s(void), superstep_l(void), superstep_g(void);
int superstep_nhalf(void);
unsigned superstep_sleep(unsigned seconds);
int superstep_usleep(unsigned microseconds);
int superstep_nanosleep(const struct timespec *time, struct timespec *rest);
void superstep_bcast(int root, void *src, void *dst, int nbytes);
void superstep_gather(int root, void *src, void *dst, int nbytes);
void superstep_scatter(int root, void *src, void *dst, int nbytes);
void superstep_exchange(void *src, void *dst, int nbytes);
void superstep_fold(operation *op, void *src, void *dst, int nbytes);
void superstep_scan(operation *op, void *src, void *dst, int nbytes);

SUPERSTEP_NORETURN static void abort_with(const char *format, va_list arguments) {
    char *message;
    superstep_abort(format && vasprintf(&message, format, arguments) >= 0 ? message : format);
}

void bsp_abort(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    abort_with(format, arguments);
}

WEAK void bsp_abort_va(const char *format, va_list arguments) { abort_with(format, arguments); }

WEAK void bsp_pushregister(const void *address, int size) { bsp_push_reg(address, size); }
WEAK void bsp_popregister(const void *address) { bsp_pop_reg(address); }
WEAK void bsp_set_tag_size(int *tag_nbytes) { bsp_set_tagsize(tag_nbytes); }
WEAK void bsp_bsmp_info(int *nmessages, int *accum_nbytes) { bsp_qsize(nmessages, accum_nbytes); }

WEAK double bsp_dtime(void) { return superstep_dtime(); }
WEAK double bsp_cputime(void) { return superstep_cputime(); }
WEAK double bsp_s(void) { return superstep_s(); }
WEAK double bsp_l(void) { return superstep_l(); }
WEAK double bsp_g(void) { return superstep_g(); }
WEAK int bsp_nhalf(void) { return superstep_nhalf(); }

WEAK void bsp_bcast(int root, void *src, void *dst, int nbytes) { superstep_bcast(root, src, dst, nbytes); }
WEAK void bsp_gather(int root, void *src, void *dst, int nbytes) { superstep_gather(root, src, dst, nbytes); }
WEAK void bsp_scatter(int root, void *src, void *dst, int nbytes) { superstep_scatter(root, src, dst, nbytes); }
WEAK void bsp_exchange(void *src, void *dst, int nbytes) { superstep_exchange(src, dst, nbytes); }
WEAK void bsp_fold(operation *op, void *src, void *dst, int nbytes) { superstep_fold(op, src, dst, nbytes); }
WEAK void bsp_scan(operation *op, void *src, void *dst, int nbytes) { superstep_scan(op, src, dst, nbytes); }

WEAK unsigned sleep(unsigned seconds) { return superstep_sleep(seconds); }
WEAK int usleep(useconds_t microseconds) { return superstep_usleep(microseconds); }
WEAK int nanosleep(const struct timespec *time, struct timespec *rest) { return superstep_nanosleep(time, rest); }
