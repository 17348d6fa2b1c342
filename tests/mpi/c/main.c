#include "check.h"

int rank, ranks, next, previous;

static struct {
    const char *group, *name;
    void (*run)(void);
} cases[100];
static int case_count;

void add_case(const char *group, const char *name, void (*run)(void)) {
    cases[case_count].group = group;
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void fail(const char *file, int line, const char *text) {
    fprintf(stderr, "rank %d, %s:%d: not so: %s\n", rank, file, line, text);
    MPI_Abort(WORLD, 9);
}

int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

int draw(int below) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)(state >> 33) % below;
}

int *ints(int count, int first) {
    int *values = malloc((count + 1) * sizeof(int));
    for (int i = 0; i < count; i++) values[i] = first < 0 ? -1 : first + i;
    return values;
}

MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

MPI_Datatype spaced_int(void) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    return committed(type);
}

int main(int argc, char **argv) {
    int provided, found = 0;
    if (!strcmp(argv[1], "before_init")) MPI_Barrier(WORLD);
    MPI_Init_thread(&argc, &argv, argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    for (int i = 0; i < case_count; i++) {
        if (strcmp(argv[1], cases[i].group) && strcmp(argv[1], cases[i].name)) continue;
        cases[i].run();
        MPI_Barrier(WORLD);
        found++;
    }
    MPI_Finalize();
    if (!strcmp(argv[1], "after_finalize")) MPI_Barrier(WORLD);
    if (rank == 0 && found > 0) printf("passed on %d\n", ranks);
    return 0;
}
