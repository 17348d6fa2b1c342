/* What the files of the test program share. Its first argument names the case to run. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(holds) ((holds) ? (void)0 : fail(__FILE__, __LINE__, #holds))
#define CHECK_CLASS(call, class) CHECK(class_of(call) == (class))
/* Defines a case. Those in the group "standard" hold for any MPI, and that name runs them all. */
#define CASE(group, name)                                                       \
    static void name(void);                                                     \
    __attribute__((constructor)) static void add_##name(void) { add_case(#group, #name, name); } \
    static void name(void)

extern int rank, ranks, next, previous;

void add_case(const char *group, const char *name, void (*run)(void));
void fail(const char *file, int line, const char *text);
int class_of(int code);
/* The same sequence on every rank. */
int draw(int below);
/* `count` ints from `first` up, or all -1 if that is negative. */
int *ints(int count, int first);
MPI_Datatype committed(MPI_Datatype type);
/* One int with a gap of one after it. */
MPI_Datatype spaced_int(void);
