/* BSPlib on Superstep. Build with `bspcc`, run with `bsprun`.
 *
 * A call that breaks a rule below ends the whole job, with a message that names the primitive, the
 * process and the cause. One thread of a process at a time may communicate.
 */
#ifndef SUPERSTEP_BSP_H
#define SUPERSTEP_BSP_H

/* Programs written for other BSPlibs count on getting these from here. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GNUC__
#define SUPERSTEP_NORETURN __attribute__((__noreturn__))
#else
#define SUPERSTEP_NORETURN
#endif

/* Stops GCC's warning about an uninitialised area, which the call names but does not read. */
#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__clang__)
#define SUPERSTEP_NAMES(argument) __attribute__((__access__(__none__, argument)))
#else
#define SUPERSTEP_NAMES(argument)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int bsp_pid_t;
typedef int bsp_nprocs_t;
typedef int bsp_size_t;

/* ---- Life cycle ---- */

/* Lets process 0 go on alone, while every other runs `spmd`, which begins and ends. */
void bsp_init(void (*spmd)(void), int argc, char **argv);
/* Begins with at most process 0's `maxprocs` processes. The rest exit. */
void bsp_begin(int maxprocs);
/* Delivers nothing. Only process 0 goes on. */
void bsp_end(void);
/* Prints a message as printf would and ends the job, from any one process at any time. */
void bsp_abort(const char *format, ...) SUPERSTEP_NORETURN;
void bsp_abort_va(const char *format, va_list arguments) SUPERSTEP_NORETURN;

/* The number of processes: those launched before bsp_begin, and those that began after it. */
int bsp_nprocs(void);
int bsp_pid(void);
/* Seconds since bsp_begin, on this process's clock. */
double bsp_time(void);

/* Ends the superstep: pushes take effect, gets read, gets write, puts write, pops take effect. */
void bsp_sync(void);

/* ---- Remote memory ---- */

/* All processes push in the same order; the sizes may differ. (NULL, 0) takes no part. */
void bsp_push_reg(const void *address, int size) SUPERSTEP_NAMES(1);
/* Removes the newest registration of `address`. NULL stands for the one that the others pop. */
void bsp_pop_reg(const void *address) SUPERSTEP_NAMES(1);

/* Copies `src` now. It lands at the next sync, in the area of `pid` that `dst` names here. */
void bsp_put(int pid, const void *src, void *dst, int offset, int nbytes);
/* At the next sync, reads the area of `pid` that `src` names here into `dst`. */
void bsp_get(int pid, const void *src, int offset, void *dst, int nbytes) SUPERSTEP_NAMES(2);
/* The same with no copy at the call: leave both ends alone until the sync returns. */
void bsp_hpput(int pid, const void *src, void *dst, int offset, int nbytes);
void bsp_hpget(int pid, const void *src, int offset, void *dst, int nbytes) SUPERSTEP_NAMES(2);

/* ---- Messages ---- */

/* Sets the tag size from the next sync on, and hands back the previous call's. All call it alike. */
void bsp_set_tagsize(int *tag_nbytes);
/* Copies a message now. It is in the queue of `pid` during the next superstep. */
void bsp_send(int pid, const void *tag, const void *payload, int nbytes);
/* The messages that remain in the queue, and their payload bytes. */
void bsp_qsize(int *nmessages, int *accum_nbytes);
/* The first message's payload length and tag. `*status` is -1 if there is none. */
void bsp_get_tag(int *status, void *tag);
/* Removes the first message, and copies up to `reception_nbytes` of its payload. */
void bsp_move(void *payload, int reception_nbytes);
/* Removes the first message and returns its length, or -1. The pointers last until the sync. */
int bsp_hpmove(void **tag, void **payload);

/* ---- From the Oxford toolset ---- */

/* Older names of bsp_push_reg, bsp_pop_reg, bsp_set_tagsize and bsp_qsize. */
void bsp_pushregister(const void *address, int size) SUPERSTEP_NAMES(1);
void bsp_popregister(const void *address) SUPERSTEP_NAMES(1);
void bsp_set_tag_size(int *tag_nbytes);
void bsp_bsmp_info(int *nmessages, int *accum_nbytes);

/* Seconds since the last call of bsp_dtime, and processor seconds since bsp_begin. */
double bsp_dtime(void);
double bsp_cputime(void);

/* The machine's parameters, which any one process may ask for. A word is 32 bits. */
double bsp_s(void);  /* flop/s */
double bsp_l(void);  /* flops that an empty superstep takes */
double bsp_g(void);  /* flops that a word takes to deliver */
int bsp_nhalf(void); /* words in a message that reaches half the bandwidth */

/* Ends the superstep, and copies the root's `src` to every `dst`. See bsp_level1.h. */
void bsp_bcast(int root, void *src, void *dst, int nbytes);

/* ---- Superstep's own ---- */

/* Names the supersteps that end from now on in a profile. NULL removes the name. */
void superstep_label(const char *label);

/* On a simulated network, computes for so long. In a real job it does nothing. */
void superstep_compute(double seconds);

/* How bspcc builds its pacing and profiling flags into a program. Not for programs to use. */
#ifdef SUPERSTEP_DEFAULTS
void superstep_defaults(const char *settings);
__attribute__((__constructor__)) static void superstep_apply_defaults(void) {
    superstep_defaults(SUPERSTEP_DEFAULTS);
}
#endif

#ifdef __cplusplus
}
#endif

#endif
