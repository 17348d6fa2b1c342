/* Runs the rule that the argument names. Without one, lists them all, a tab between fields. */
#include "rules.h"

#include <unistd.h>

int me, procs, previous, next, last;

static struct rule {
    const char *file, *name;
    void (*body)(void);
    int kind;
    const char *primitive, *cause;
} rules[256], *end = rules;

void add_rule(const char *file, const char *name, void (*body)(void), int kind, const char *primitive,
              const char *cause) {
    CHECK(end < rules + sizeof rules / sizeof *rules);
    *end++ = (struct rule){file, name, body, kind, primitive, cause};
}

void check_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "CHECK FAILED on process %d: %s:%d: %s\n", me, file, line, condition);
    _exit(99);
}

void share(const void *address, int size) {
    bsp_push_reg(address, size);
    bsp_sync();
}

int queued(void) {
    int count = -1;
    bsp_qsize(&count, NULL);
    return count;
}

static void run(const struct rule *rule) {
    bsp_begin(bsp_nprocs());
    me = bsp_pid();
    procs = bsp_nprocs();
    last = procs - 1;
    previous = (me + last) % procs;
    next = (me + 1) % procs;
    rule->body();
    bsp_end();
    puts("reached the end");
}

int main(int argc, char **argv) {
    for (const struct rule *rule = rules; rule < end; rule++) {
        if (argc < 2) {
            printf("%s\t%s\t%d\t%s\t%s\n", rule->file, rule->name, rule->kind, rule->primitive, rule->cause);
        } else if (strcmp(argv[1], rule->name) == 0) {
            rule->kind == WHOLE_PROGRAM ? rule->body() : run(rule);
            return 0;
        }
    }
    CHECK(argc < 2);
    return 0;
}
