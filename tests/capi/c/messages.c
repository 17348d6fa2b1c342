/* Tags, sends and the queue. */
#include "rules.h"

HOLDS(runs_of_words_mix_with_every_way_of_reading) {
    enum { COUNT = 60 };
    double word;
    int count, bytes, status;
    void *tag, *payload;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT; i++) bsp_send(next, NULL, &(double){i}, sizeof word);
        bsp_send(next, NULL, &me, INT);
        bsp_sync();
        for (int i = 0; i < (round ? COUNT / 2 - 2 : COUNT); i++) {
            if (i % 7 == 3) {
                bsp_qsize(&count, &bytes);
                CHECK(count == COUNT + 1 - i && bytes == 8 * (COUNT - i) + INT);
            }
            if (i % 11 == 5) bsp_get_tag(&status, NULL), CHECK(status == 8);
            if (i % 13 == 9) {
                CHECK(bsp_hpmove(&tag, &payload) == 8 && *(double *)payload == i);
            } else {
                bsp_move(&word, sizeof word);
                CHECK(word == i);
            }
        }
        if (round == 0) bsp_get_tag(&status, NULL), CHECK(status == INT);
    }
    bsp_send(next, NULL, &(double){-1}, sizeof word);
    bsp_sync();
    bsp_move(&word, sizeof word);
    CHECK(word == -1 && queued() == 0);
}

static int x, status;

static int set_tag_size(int size) {
    bsp_set_tagsize(&size);
    return size;
}

static void use_tags(int size) {
    set_tag_size(size);
    bsp_sync();
}

/* Leaves one message in every queue, with the sender's pid as tag and 4 bytes of payload. */
static void receive_one(void) {
    use_tags(INT);
    bsp_send(next, &me, "abc", 4);
    bsp_sync();
}

HOLDS(a_message_is_copied_at_the_call_and_lasts_one_superstep) {
    int value = 10 + me;
    bsp_send(next, NULL, &value, INT);
    bsp_send(next, NULL, &value, INT);
    value = -1;
    CHECK(queued() == 0);
    bsp_sync();
    bsp_move(&x, INT);
    CHECK(x == 10 + previous && queued() == 1);
    bsp_sync();
    CHECK(queued() == 0);
}

HOLDS(messages_arrive_by_source_then_by_issue) {
    for (int value = 10 * me; value < 10 * me + 3; value++)
        for (int to = last; to >= 0; to--) bsp_send(to, NULL, &value, INT);
    bsp_sync();
    for (int i = 0; i < 3 * procs; i++) {
        bsp_move(&x, INT);
        CHECK(x == i / 3 * 10 + i % 3);
    }
    CHECK(queued() == 0);
}

HOLDS(an_empty_message_counts_and_null_may_stand_for_nothing) {
    for (int i = 0; i < 3; i++) bsp_send(next, NULL, NULL, 0);
    bsp_sync();
    CHECK(queued() == 3);
    status = 9;
    bsp_get_tag(&status, NULL);
    CHECK(status == 0);
    bsp_move(NULL, 0);
    bsp_move(NULL, 8);
    CHECK(bsp_hpmove(NULL, NULL) == 0 && queued() == 0);
}

HOLDS(the_tag_size_starts_at_zero_and_changes_at_the_sync) {
    int tag = 5, seen = -1;
    CHECK(set_tag_size(INT) == 0);
    bsp_send(next, &tag, NULL, 0);
    bsp_sync();
    bsp_get_tag(&status, &seen);
    CHECK(status == 0 && seen == -1);
    bsp_send(next, &tag, NULL, 0);
    bsp_sync();
    bsp_get_tag(&status, &seen);
    CHECK(seen == 5);
}

HOLDS(set_tagsize_hands_back_the_previous_argument) {
    CHECK(set_tag_size(3) == 0 && set_tag_size(8) == 3 && set_tag_size(2) == 8);
    bsp_sync();
    CHECK(set_tag_size(0) == 2);
}

HOLDS(queued_messages_keep_their_tag_size) {
    char tag[] = "--------", payload[4];
    use_tags(2);
    set_tag_size(8);
    bsp_send(next, "abcdefgh", "xyz", 4);
    bsp_sync();
    bsp_get_tag(&status, tag);
    bsp_move(payload, 4);
    CHECK(status == 4 && strcmp(tag, "ab------") == 0 && strcmp(payload, "xyz") == 0);
}

HOLDS(qsize_gives_what_remains_without_tags) {
    int count, bytes;
    use_tags(INT);
    bsp_send(next, &me, "12345", 5);
    bsp_send(next, &me, "123", 3);
    bsp_push_reg(NULL, 0);
    bsp_sync();
    bsp_qsize(&count, &bytes);
    CHECK(count == 2 && bytes == 8);
    bsp_move(&x, 1);
    bsp_qsize(NULL, &bytes);
    bsp_qsize(&count, NULL);
    bsp_qsize(NULL, NULL);
    CHECK(count == 1 && bytes == 3);
}

HOLDS(get_tag_consumes_nothing_and_spares_the_tag_when_there_is_none) {
    receive_one();
    for (int i = 0; i < 2; i++) {
        x = -1;
        bsp_get_tag(&status, &x);
        CHECK(status == 4 && x == previous);
    }
    bsp_move(NULL, 0);
    x = 77;
    bsp_get_tag(&status, &x);
    CHECK(status == -1 && x == 77);
}

HOLDS(move_truncates_and_removes_the_whole_message) {
    char into[] = "------";
    bsp_send(next, NULL, "abcde", 5);
    bsp_send(next, NULL, "XY", 2);
    bsp_sync();
    bsp_move(into, 3);
    CHECK(strcmp(into, "abc---") == 0);
    bsp_move(into, 6);
    CHECK(strcmp(into, "XYc---") == 0);
}

HOLDS(hpmove_gives_aligned_pointers_that_last_until_the_sync) {
    enum { COUNT = 200 };
    static char text[COUNT + 3], echo[COUNT];
    void *tags[COUNT], *payloads[COUNT], *none = &x;
    for (int i = 0; i < COUNT + 3; i++) text[i] = (char)i;
    bsp_push_reg(echo, COUNT);
    use_tags(3);
    for (int i = 0; i < COUNT; i++) bsp_send(next, text + i, text, i);
    bsp_sync();
    for (int i = 0; i < COUNT; i++) {
        CHECK(bsp_hpmove(&tags[i], &payloads[i]) == i);
        bsp_send(me, text, text, COUNT);
    }
    CHECK(bsp_hpmove(&none, &none) == -1 && none == &x);
    for (int i = 0; i < COUNT; i++) {
        CHECK(((uintptr_t)tags[i] | (uintptr_t)payloads[i]) % _Alignof(max_align_t) == 0);
        CHECK(memcmp(tags[i], text + i, 3) == 0 && memcmp(payloads[i], text, i) == 0);
    }
    bsp_hpput(next, payloads[COUNT - 1], echo, 0, COUNT - 1);
    bsp_sync();
    CHECK(memcmp(echo, text, COUNT - 1) == 0);
}

#define REFUSED(name, primitive, cause, ...) \
    ABORTS(name, 1, #primitive, cause) {     \
        receive_one();                       \
        if (me == 1) primitive(__VA_ARGS__); \
        bsp_sync();                          \
    }

REFUSED(an_empty_message_to_no_process, bsp_send, "pid 3 is out of range", procs, &x, NULL, 0)
REFUSED(a_message_to_a_negative_process, bsp_send, "pid -1 is out of range", -1, &x, &x, INT)
REFUSED(a_message_of_a_negative_size, bsp_send, "nbytes is negative", 0, &x, &x, -1)
REFUSED(a_message_with_a_null_tag, bsp_send, "tag is NULL", 0, NULL, &x, INT)
REFUSED(a_message_with_a_null_payload, bsp_send, "payload is NULL", 0, &x, NULL, INT)
REFUSED(a_negative_tag_size, bsp_set_tagsize, "is negative", &(int){-1})
REFUSED(a_null_tag_size, bsp_set_tagsize, "is NULL", NULL)
REFUSED(get_tag_with_a_null_status, bsp_get_tag, "status is NULL", NULL, &x)
REFUSED(get_tag_into_null, bsp_get_tag, "tag is NULL", &status, NULL)
REFUSED(move_of_a_negative_size, bsp_move, "is negative", &x, -1)
REFUSED(move_into_null, bsp_move, "payload is NULL", NULL, INT)
REFUSED(hpmove_with_nowhere_for_the_tag, bsp_hpmove, "tag is NULL", NULL, &(void *){0})
REFUSED(hpmove_with_nowhere_for_the_payload, bsp_hpmove, "payload is NULL", &(void *){0}, NULL)

ABORTS(move_from_an_empty_queue, 2, "bsp_move", "queue is empty") {
    if (me == 2) bsp_move(&x, INT);
    bsp_sync();
}

ABORTS(different_tag_sizes, ANY_PROCESS, "bsp_set_tagsize", "disagree") { use_tags(me == 1 ? 8 : 4); }

ABORTS(different_tag_sizes_before_the_last, ANY_PROCESS, "bsp_set_tagsize", "disagree") {
    set_tag_size(me);
    use_tags(4);
}

ABORTS(different_numbers_of_tag_size_calls, ANY_PROCESS, "bsp_set_tagsize", "disagree") {
    if (me == 1) set_tag_size(0);
    bsp_sync();
}
