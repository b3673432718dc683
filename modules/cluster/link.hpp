// A connection to NATS, through libnats. It knows nothing of JetStream, and touches no Python object.
//
// Any call of libnats may block: it writes to the socket, and connects, under one lock. So each link has a thread,
// which connects and then makes the calls that are queued for it. A caller makes a call itself only if that cannot
// block, which spares most messages a change of thread.
//
// News reaches a task through a *bell*: a local channel of capacity 1 that carries only None. So a task waits for the
// network as it does for any channel, and bytes from the network never enter a parcel.
#pragma once

#include <nats/nats.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "channels/channel.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py::cluster {

class Link;

Status load_libnats(Context& cx);

// An empty string stands for what is not given. The URLs hold any password, so they must appear in no error.
struct LinkSettings {
    std::vector<std::string> urls;
    std::string user_jwt;  // with the next, from a .creds file
    std::string user_seed;
    bool uses_tls = false;
    std::string authorities_file;
    std::string certificate_file;
    std::string key_file;
    std::string hostname;
    std::int64_t connect_milliseconds = 0;  // for each server
};

// A message on its way out or in. The last three are headers, and empty if absent.
struct Letter {
    std::string subject;
    std::string reply;
    std::string body;
    std::string version;
    std::string identity;  // by which the server knows a duplicate
    std::string status;    // of a notice from the server, such as "503"
};

// A subscription to subjects of its own. Each request has a new one, and only answers to the latest are given out:
// while replicas have no leader, several of them answer one request.
class Mailbox {
public:
    Mailbox(std::shared_ptr<Link> owner, const std::string& name) : link(std::move(owner)), prefix_(name + ".") {
        bell.name = "answers from NATS";
    }
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox();

    std::optional<Letter> take();
    [[nodiscard]] std::string subject() const { return prefix_ + std::to_string(requests_); }

    const std::shared_ptr<Link> link;
    channels::Channel bell{1};  // closed once no more can arrive

private:
    friend class Link;
    void deliver(Letter letter);

    const std::string prefix_;
    std::uint64_t requests_ = 0;                    // used only by its interpreter
    natsSubscription* subscription_ = nullptr;      // used only by the link's calls
    std::atomic<std::uint64_t> written_ahead_ = 0;  // the link's count of bytes, just after the latest request
    std::mutex mutex_;                              // guards the letters
    std::deque<Letter> letters_;
};

class Link : public std::enable_shared_from_this<Link> {
public:
    enum class State : std::uint8_t { connecting, up, down, closed };

    explicit Link(LinkSettings settings) : settings_(std::move(settings)) {}

    // Starts the thread. False if the system has none to give.
    bool start();
    // What is queued is still sent, if the server takes it.
    void close();

    void subscribe(const std::shared_ptr<Mailbox>& mailbox);
    // With `drains`, what the server has sent by the time that it hears of this is still delivered.
    void unsubscribe(std::shared_ptr<Mailbox> mailbox, bool drains);
    // False if the link is not up, and then nothing is sent, now or later.
    bool publish(Letter letter, Mailbox* answer_to);
    // Publishes it once a second for as long as someone holds it, whatever the interpreters are busy with.
    void repeat(const std::shared_ptr<const Letter>& letter);

    [[nodiscard]] State state() const { return state_; }
    [[nodiscard]] std::int64_t largest_payload() const { return largest_payload_; }
    // The latest error of the library or the server.
    std::string complaint();

    channels::Channel bell{1};  // rings when it has first connected, and is closed when its thread has finished

private:
    using Call = std::function<void()>;

    void run();
    natsStatus configure(natsOptions* options);
    bool connect();
    void serve();
    std::vector<Call> wait_for_calls();
    void disconnect();
    void submit(Call call, std::size_t size);
    void write(const Letter& letter);
    void note_connected(natsConnection* connection);
    void note_state(State state);
    void note_complaint(const char* text);

    LinkSettings settings_;                 // never changed
    natsConnection* connection_ = nullptr;  // set before the state is first `up`
    std::atomic<State> state_ = State::connecting;
    std::atomic<std::int64_t> largest_payload_ = 0;
    std::atomic<std::uint64_t> written_ = 0;  // roughly, the bytes of all calls so far
    std::atomic<std::uint64_t> read_ = 0;     // how many of those the server is known to have read

    // Guards the rest. A caller holds it through a call that it makes itself, which keeps the calls in order.
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Call> calls_;
    bool is_making_calls_ = false;
    bool is_released_ = false;  // libnats will call back no more
    std::vector<std::weak_ptr<const Letter>> repeated_;
    std::chrono::steady_clock::time_point next_repeat_;
    std::string complaint_;
};

}  // namespace skerry::py::cluster
