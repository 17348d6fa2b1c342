/* The ring exercise's broadcasts under SimGrid's SMPI, for bench/simgrid.
 *
 *   smpi_bcast NAME BYTES CHUNK      prints the simulated seconds until the last rank is done
 *
 * Nothing precedes the broadcast, so all ranks begin it at time zero. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size, bytes, chunk;
static char *data;

static int length_at(int offset) { return bytes - offset < chunk ? bytes - offset : chunk; }

static void receive(int from, int offset) {
  MPI_Recv(data + offset, length_at(offset), MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_blocking(int to, int offset) {
  MPI_Ssend(data + offset, length_at(offset), MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

static void naive(void) {
  if (rank > 0) receive(0, 0);
  else for (int to = 1; to < size; to++) send_blocking(to, 0);
}

static void blocking_ring(void) {
  for (int offset = 0; offset < bytes; offset += chunk) {
    if (rank > 0) receive(rank - 1, offset);
    if (rank + 1 < size) send_blocking(rank + 1, offset);
  }
}

/* Receives each chunk while the one before goes to all the children. */
static void relay(int parent, const int *children, int count) {
  MPI_Request sends[32];
  int sending = 0;
  for (int offset = 0; offset < bytes; offset += chunk) {
    if (rank > 0) receive(parent, offset);
    MPI_Waitall(sending, sends, MPI_STATUSES_IGNORE);
    for (sending = 0; sending < count; sending++)
      MPI_Isend(data + offset, length_at(offset), MPI_BYTE, children[sending], 0, MPI_COMM_WORLD,
                &sends[sending]);
  }
  MPI_Waitall(sending, sends, MPI_STATUSES_IGNORE);
}

static void asynchronous_ring(void) {
  int next = rank + 1;
  relay(rank - 1, &next, next < size);
}

static void asynchronous_bintree(void) {
  int parent = 0, children[32], count = 0;
  for (int low = 0, high = size; high - low > 1;) {
    int middle = low + (high - low) / 2;
    if (rank == low) children[count++] = middle;
    if (rank == middle) parent = low;
    if (rank < middle) high = middle;
    else low = middle;
  }
  relay(parent, children, count);
}

int main(int argc, char **argv) {
  static const struct { const char *name; void (*run)(void); int chunked; } algorithms[] = {
      {"naive_bcast", naive, 0},
      {"ring_bcast", blocking_ring, 0},
      {"pipelined_ring_bcast", blocking_ring, 1},
      {"asynchronous_pipelined_ring_bcast", asynchronous_ring, 1},
      {"asynchronous_pipelined_bintree_bcast", asynchronous_bintree, 1},
  };
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (size_t i = 0; argc == 4 && i < sizeof algorithms / sizeof *algorithms; i++) {
    if (strcmp(argv[1], algorithms[i].name) != 0) continue;
    bytes = atoi(argv[2]);
    chunk = algorithms[i].chunked ? atoi(argv[3]) : bytes;
    data = SMPI_SHARED_MALLOC(bytes);
    algorithms[i].run();
    double own = MPI_Wtime(), last;
    /* Wait until all are done, so that the reduction's traffic slows nobody. */
    sleep(1000);
    MPI_Reduce(&own, &last, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%.9f\n", last);
    SMPI_SHARED_FREE(data);
    return MPI_Finalize();
  }
  fputs("usage: smpi_bcast NAME BYTES CHUNK\n", stderr);
  return 2;
}
