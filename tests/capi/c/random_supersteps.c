/* Random supersteps. Every process also plays all of them in turn, and compares its own part. */
#include "rules.h"

enum { BYTES = 200000, MOST = 8, CALLS = 12, SUPERSTEPS = 30 };
enum kind { PUT, GET, SEND };

struct call {
    enum kind kind;
    int peer, remote, local, length;
};

static unsigned char area[BYTES], model[MOST][BYTES], before[MOST][BYTES];
static struct call calls[MOST][CALLS];

static int below(int limit) {
    static uint64_t state = 2024;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (unsigned)limit);
}

/* Short calls crowd into the first bytes, so that they overlap and adjoin. */
static struct call random_call(void) {
    int span = below(4) ? 24 : BYTES;
    struct call call = {.kind = below(3)};
    call.peer = below(procs);
    call.length = below(span / 2);
    call.remote = below(span - call.length);
    call.local = below(span - call.length);
    return call;
}

static void issue(struct call call) {
    if (call.kind == PUT) bsp_put(call.peer, area + call.local, area, call.remote, call.length);
    if (call.kind == GET) bsp_get(call.peer, area, call.remote, area + call.local, call.length);
    if (call.kind == SEND) bsp_send(call.peer, NULL, area + call.local, call.length);
}

static void play(int pid) {
    for (int from = 0; from < procs; from++)
        for (struct call *call = calls[pid]; call < calls[pid] + CALLS; call++)
            if (call->kind == GET && call->peer == from)
                memcpy(model[pid] + call->local, before[from] + call->remote, call->length);
    for (int from = 0; from < procs; from++)
        for (struct call *call = calls[from]; call < calls[from] + CALLS; call++) {
            void *tag, *payload;
            if (call->peer != pid) continue;
            if (call->kind == PUT) memcpy(model[pid] + call->remote, before[from] + call->local, call->length);
            if (call->kind != SEND || pid != me) continue;
            CHECK(bsp_hpmove(&tag, &payload) == call->length);
            CHECK(memcmp(payload, before[from] + call->local, call->length) == 0);
        }
}

HOLDS(random_supersteps_match_a_sequential_model) {
    CHECK(procs <= MOST);
    for (int pid = 0; pid < procs; pid++)
        for (int i = 0; i < BYTES; i++) model[pid][i] = (unsigned char)below(256);
    share(area, BYTES);
    memcpy(area, model[me], BYTES);
    for (int superstep = 0; superstep < SUPERSTEPS; superstep++) {
        for (int i = 0; i < procs * CALLS; i++) calls[i / CALLS][i % CALLS] = random_call();
        for (int i = 0; i < CALLS; i++) issue(calls[me][i]);
        bsp_sync();
        memcpy(before, model, procs * sizeof *model);
        for (int pid = 0; pid < procs; pid++) play(pid);
        CHECK(memcmp(area, model[me], BYTES) == 0 && queued() == 0);
    }
}
