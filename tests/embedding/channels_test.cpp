#include <poll.h>

#include "fixture.hpp"

namespace {
bool is_readable(const skerry::AnyChannel& channel, int patience = 0) {
    pollfd wanted{channel.descriptor(), POLLIN, 0};
    return poll(&wanted, 1, patience) == 1;
}
}  // namespace

TEST_CASE("a channel's try, timed and closing forms") {
    const Channel<int> channel(1);
    CHECK(channel.try_send(1));
    CHECK_FALSE(channel.try_send(2));
    CHECK_FALSE(channel.send_for(2, 1ms));
    CHECK(channel.try_recv() == 1);
    CHECK_FALSE(channel.recv_for(1ms));
    channel.send(3);
    channel.close();
    CHECK_THAT(failure_of([&] { channel.send(4); }), Contains("ChannelClosed"));
    CHECK(channel.recv() == 3);
    CHECK_FALSE(channel.recv());
}

TEST_CASE("select mixes sends and receives") {
    const Channel<int> idle;
    const Channel<int> room(1);
    CHECK(skerry::select({idle, {room, 5}}).index == 1);
    CHECK(skerry::select({idle, room}).message->as<int>() == 5);
    CHECK_FALSE(skerry::select({idle, room}, 1ms));
    idle.close();
    CHECK_FALSE(skerry::select({idle, room}).message);
}

TEST_CASE("the descriptor is readable while a receive would not wait") {
    const Interpreter python = Runtime().create();
    python.exec("def give(channel): channel.send(7)");
    for (const auto& channel : {Channel<int>(), Channel<int>(2), Channel<int>(2, "", false)}) {
        CHECK_FALSE(is_readable(channel));
        std::future<void> sent = python.spawn<void>("give", channel);
        CHECK(is_readable(channel, -1));
        CHECK(channel.try_recv() == 7);
        sent.get();
        CHECK_FALSE(is_readable(channel));
        channel.close();
        CHECK(is_readable(channel));
    }
}

TEST_CASE("the host receives plain data of any shape, and refuses the rest") {
    const Interpreter python = Runtime().create();
    const Channel<> channel(9);
    python.set("out", channel);
    python.exec(
        "row = ['é' * 20000, b'x' * 20000, {2**60}]\nloop = []\nloop.append(loop)\n"
        "for message in [row, row], len, loop, 1: out.send(message)");
    const Value rows = *channel.recv();
    CHECK((rows.as<Value::List>()[1] == python.get("row")));
    CHECK_THAT(failure_of([&] { channel.recv(); }), Contains("not plain data"));
    CHECK_THAT(failure_of([&] { channel.recv(); }), Contains("cycle"));
    CHECK(channel.recv()->as<int>() == 1);
    CHECK_THAT(failure_of([&] { channel.send(python.eval<Object>("len")); }), Contains("NotShareableError"));
}

TEST_CASE("a host function that waits on a channel parks only its task") {
    const Runtime runtime;
    runtime.add(Module("host").def("take", [](const Channel<int>& channel) { return channel.recv(); }));
    const Interpreter python = runtime.create();
    python.exec(
        "import csp, host\nchannel = csp.Channel()\ntakers = [csp.go(host.take, channel) for _ in range(3)]\n"
        "for task in [csp.go(channel.send, n) for n in range(3)]: task.join()");
    CHECK(python.eval<std::vector<int>>("[taker.join() for taker in takers]") == std::vector{0, 1, 2});
}
