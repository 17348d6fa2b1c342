/* How a rule of BSPlib is written down as a test. main.c runs the one that its argument names. */
#ifndef RULES_H
#define RULES_H

#include <bsp_level1.h>

/* Set between bsp_begin and bsp_end. `previous` and `next` are neighbours in a ring. */
extern int me, procs, previous, next, last;

enum { ANY_PROCESS = -1, WHOLE_PROGRAM = -2, HOLDS_UP = -3 };

void add_rule(const char *file, const char *name, void (*body)(void), int kind, const char *primitive,
              const char *cause);
void check_failed(const char *file, int line, const char *condition);

#define RULE(name, kind, primitive, cause)                      \
    static void name(void);                                     \
    __attribute__((constructor)) static void add_##name(void) { \
        add_rule(__FILE__, #name, name, kind, primitive, cause); \
    }                                                           \
    static void name(void)

/* Runs between bsp_begin and bsp_end, and succeeds. */
#define HOLDS(name) RULE(name, HOLDS_UP, "", "")
/* The same, but ends the job with a message that names the process, the primitive and the cause. */
#define ABORTS(name, pid, primitive, cause) RULE(name, pid, primitive, cause)
/* Is the whole of main. A test in life_cycle.rs says what must come of it. */
#define PROGRAM(name) RULE(name, WHOLE_PROGRAM, "", "")

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define INT ((int)sizeof(int))

/* Pushes an area and lets that take effect. */
void share(const void *address, int size);
/* The number of messages in the queue. */
int queued(void);

#endif
