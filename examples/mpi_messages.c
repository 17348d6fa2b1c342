/* A program that is driven by messages: it frees each send's request at once, and only polls with
 * MPI_Iprobe. Every rank asks the others to sum arrays, some far too long to be buffered.
 *
 *   bspcc -O2 mpi_messages.c -o messages && bsprun -n 16 ./messages
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUESTION, ANSWER, DONE };
enum { QUESTIONS = 40, LONGEST = 400000 };

/* Nobody learns when the send ends, so its buffer must stay as it is until MPI_Finalize. */
static void post(const long *data, int count, int to, int tag) {
    MPI_Request request;
    MPI_Isend(data, count, MPI_LONG, to, tag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
}

int main(int argc, char **argv) {
    int rank, ranks, answers = 0, answered = 0, done = 0, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long *numbers = malloc(LONGEST * sizeof(long)), *inbox = malloc(LONGEST * sizeof(long));
    long (*replies)[2] = malloc(QUESTIONS * ranks * sizeof *replies);
    for (long i = 0; i < LONGEST; i++) numbers[i] = i;
    for (int i = 0; i < QUESTIONS; i++) post(numbers, i % 20 ? i : LONGEST, (rank + 1 + i) % ranks, QUESTION);

    while (done < ranks) {
        int has_come, count;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &status);
        if (!has_come) continue;
        MPI_Get_count(&status, MPI_LONG, &count);
        MPI_Recv(inbox, count, MPI_LONG, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (status.MPI_TAG == QUESTION) {
            long *reply = replies[answered++];
            reply[0] = count, reply[1] = 0;
            for (int i = 0; i < count; i++) reply[1] += inbox[i];
            post(reply, 2, status.MPI_SOURCE, ANSWER);
        } else if (status.MPI_TAG == ANSWER) {
            wrong += inbox[1] != inbox[0] * (inbox[0] - 1) / 2;
            if (++answers < QUESTIONS) continue;
            for (int other = 0; other < ranks; other++) post(NULL, 0, other, DONE);
        } else {
            done++;
        }
    }

    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks, %d wrong\n", ranks, wrong);
    MPI_Finalize();
    free(numbers), free(inbox), free(replies);
    return wrong > 0;
}
