/* Channels and select. */
#include <poll.h>

#include "checks.h"

static void a_task_serves_the_host(void) {
    skerry_value* jobs = new_channel(0);
    skerry_value* answers = new_channel(SKERRY_UNBOUNDED);
    skerry_value* answer;
    run("def serve(jobs, answers):\n with answers:\n  for n in jobs: answers.send('*' * n)");
    SUCCEEDS(
        skerry_spawn(python, "serve", VALUES(skerry_value_copy(jobs), skerry_value_copy(answers)), SKERRY_COPY, NULL));
    SUCCEEDS(skerry_channel_send(jobs, skerry_int(2), SKERRY_FOREVER, NULL));
    SUCCEEDS(skerry_channel_close(jobs));
    SUCCEEDS(skerry_channel_recv(answers, SKERRY_FOREVER, NULL, &answer));
    SAME(answer, skerry_str("**"));
    SUCCEEDS(skerry_channel_recv(answers, SKERRY_FOREVER, NULL, &answer));
    CHECK(answer == NULL);
    FAILS(skerry_channel_send(jobs, skerry_int(3), SKERRY_FOREVER, NULL), "ChannelClosed", "closed");
    skerry_value_free(jobs);
    skerry_value_free(answers);
}

static void none_a_timeout_and_the_end_differ(void) {
    skerry_value* channel = new_channel(1);
    skerry_value* message;
    bool timed_out = false;
    bool is_closed = true;
    size_t size = 0;
    SUCCEEDS(skerry_channel_recv(channel, 0.001, &timed_out, &message));
    CHECK(timed_out && message == NULL);
    SUCCEEDS(skerry_channel_send(channel, skerry_none(), 0, &timed_out));
    CHECK(!timed_out);
    FAILS(skerry_channel_send(channel, skerry_str("full"), -1, NULL), "TimeoutError", "timed out");
    SUCCEEDS(skerry_channel_size(channel, &size));
    SUCCEEDS(skerry_channel_closed(channel, &is_closed));
    CHECK(size == 1 && !is_closed);
    SUCCEEDS(skerry_channel_close(channel));
    FAILS(skerry_channel_recv(channel, 0, NULL, NULL), "ValueError", "is NULL");
    SUCCEEDS(skerry_channel_recv(channel, 0, &timed_out, &message));
    SAME(message, skerry_none());
    SUCCEEDS(skerry_channel_recv(channel, 0, &timed_out, &message));
    CHECK(!timed_out && message == NULL);
    skerry_value_free(channel);
}

static void select_performs_one_case(void) {
    skerry_value* idle = new_channel(0);
    skerry_value* roomy = new_channel(1);
    skerry_value* message;
    const skerry_case sending[] = {{idle, NULL}, {roomy, idle}};
    const skerry_case receiving[] = {{roomy, NULL}, {idle, NULL}};
    size_t index;
    bool timed_out;
    SUCCEEDS(skerry_select(sending, 2, SKERRY_FOREVER, NULL, &index, &message));
    CHECK(index == 1 && message == NULL);
    SUCCEEDS(skerry_select(sending, 2, 0, &timed_out, &index, &message));
    CHECK(timed_out && index == 2);
    SUCCEEDS(skerry_select(receiving, 2, SKERRY_FOREVER, NULL, &index, &message));
    CHECK(index == 0);
    SAME(message, idle);
    FAILS(skerry_select(NULL, 0, SKERRY_FOREVER, NULL, &index, &message), "ValueError", "for ever");
    skerry_value_free(roomy);
}

static void a_channel_can_be_polled(void) {
    skerry_value* channel;
    struct pollfd watched = {-1, POLLIN, 0};
    SUCCEEDS(skerry_channel_new(4, "events", SKERRY_UNORDERED, &channel));
    SUCCEEDS(skerry_channel_descriptor(channel, &watched.fd));
    CHECK(poll(&watched, 1, 0) == 0);
    SUCCEEDS(skerry_set(python, "events", skerry_value_copy(channel)));
    run("events.send(1)");
    CHECK(poll(&watched, 1, 0) == 1);
    skerry_value_free(channel);
}

static void only_data_and_channels_are_sent(void) {
    skerry_value* channel = new_channel(1);
    skerry_value* message;
    FAILS(skerry_channel_send(channel, live("[]"), 0, NULL), "NotShareableError", "");
    FAILS(skerry_channel_close(skerry_none()), "TypeError", "expected a channel, not None");
    FAILS(skerry_channel_new(0, NULL, SKERRY_UNORDERED, &message), "ValueError", "capacity");
    SUCCEEDS(skerry_set(python, "channel", skerry_value_copy(channel)));
    run("channel.send(lambda: 1)");
    FAILS(skerry_channel_recv(channel, 0, NULL, &message), "ReceiveError", "");
    skerry_value_free(channel);
}

const test channel_tests[] = {a_task_serves_the_host,  none_a_timeout_and_the_end_differ, select_performs_one_case,
                              a_channel_can_be_polled, only_data_and_channels_are_sent,   NULL};
