/* The ring exercise's broadcasts and some more patterns, for SimGrid's smpicc and for ours.
 *
 *   smpi_patterns NAME BYTES CHUNK      prints the simulated seconds until the last rank is done
 *
 * Nothing precedes the pattern, so all ranks begin it at time zero. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size, bytes, chunk, is_timed = 1;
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

/* Each rank sends all its bytes to the one that is `chunk` ahead. */
static void shift(void) {
  MPI_Sendrecv(data, bytes, MPI_BYTE, (rank + chunk) % size, 0, data + bytes, bytes, MPI_BYTE,
               (rank + size - chunk % size) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Each rank sends a block to every other, all at once. */
static void exchange(void) {
  MPI_Request *requests = malloc(2 * size * sizeof *requests);
  int block = bytes / size, count = 0;
  for (int peer = 0; peer < size; peer++) {
    if (peer == rank) continue;
    MPI_Irecv(data + bytes + peer * block, block, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    MPI_Isend(data + peer * block, block, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[count++]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  free(requests);
}

/* Rank 0 sends to ranks 1 and 2 at once, and only the arrival at rank 1 is timed. */
static void race(void) {
  MPI_Request sends[2];
  for (int to = 1; to <= 2 && rank == 0; to++) MPI_Isend(data, bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD, &sends[to - 1]);
  if (rank == 0) MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
  if (rank == 1 || rank == 2) receive(0, 0);
  is_timed = rank == 1;
}

static void allreduce(void) { MPI_Allreduce(data, data + bytes, bytes, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD); }

int main(int argc, char **argv) {
  static const struct { const char *name; void (*run)(void); int chunked; } algorithms[] = {
      {"naive_bcast", naive, 0},
      {"ring_bcast", blocking_ring, 0},
      {"pipelined_ring_bcast", blocking_ring, 1},
      {"asynchronous_pipelined_ring_bcast", asynchronous_ring, 1},
      {"asynchronous_pipelined_bintree_bcast", asynchronous_bintree, 1},
      {"shift", shift, 1},
      {"exchange", exchange, 0},
      {"race", race, 0},
      {"allreduce", allreduce, 0},
  };
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (size_t i = 0; argc == 4 && i < sizeof algorithms / sizeof *algorithms; i++) {
    if (strcmp(argv[1], algorithms[i].name) != 0) continue;
    bytes = atoi(argv[2]);
    chunk = algorithms[i].chunked ? atoi(argv[3]) : bytes;
    data = calloc(2, bytes);
    algorithms[i].run();
    double own = is_timed ? MPI_Wtime() : 0, last;
    /* Wait until all are done, so that the reduction's traffic slows nobody. */
    sleep(1000);
    MPI_Reduce(&own, &last, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%.9f\n", last);
    free(data);
    return MPI_Finalize();
  }
  fputs("usage: smpi_patterns NAME BYTES CHUNK\n", stderr);
  return 2;
}
