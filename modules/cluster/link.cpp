#include "modules/cluster/link.hpp"

#include <pthread.h>

#include <csignal>
#include <thread>

#include "modules/support/shared_library.hpp"

namespace skerry::py::cluster {
namespace {

constinit SharedLibrary libnats{SKERRY_SONAME, "libnats3.4"};
#define NATS(name) SKERRY_FUNCTION_OF(libnats, name)

constexpr const char* version_header = "Skerry-Version";
constexpr const char* identity_header = "Nats-Msg-Id";
constexpr const char* status_header = "Status";

// A socket takes this much without blocking, even if the server has stopped reading.
constexpr std::uint64_t room_in_socket = 16384;
constexpr std::size_t size_of_framing = 128;

// A server that is silent for four seconds is given up for another.
constexpr std::int64_t ping_milliseconds = 1000;
constexpr int most_unanswered_pings = 3;
constexpr std::int64_t write_milliseconds = 4000;
constexpr std::int64_t reconnect_milliseconds = 100;
constexpr std::int64_t drain_milliseconds = 2000;
constexpr int without_limit = -1;
constexpr std::chrono::seconds repeat_interval{1};

void ring(channels::Channel& bell) {
    channels::Message message{none.bits(), nullptr};
    bell.try_send(message);
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

const char* null_if_empty(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

std::string header_of(natsMsg* message, const char* name) {
    const char* value = nullptr;
    const natsStatus status = NATS(natsMsgHeader_Get)(message, name, &value);
    return status == NATS_OK ? text_of(value) : "";
}

Letter read_letter(natsMsg* message) {
    Letter letter;
    letter.subject = text_of(NATS(natsMsg_GetSubject)(message));
    letter.reply = text_of(NATS(natsMsg_GetReply)(message));
    letter.version = header_of(message, version_header);
    letter.status = header_of(message, status_header);
    const int size = NATS(natsMsg_GetDataLength)(message);
    if (size > 0) letter.body.assign(NATS(natsMsg_GetData)(message), size);
    return letter;
}

// These two stand in for the library's reading of a .creds file, which fails on CRLF. It frees what they give.
natsStatus give_jwt(char** copy, char** /*complaint*/, void* jwt) {
    *copy = strdup(static_cast<const char*>(jwt));
    return *copy != nullptr ? NATS_OK : NATS_NO_MEMORY;
}

natsStatus sign_nonce(char** /*complaint*/, unsigned char** signature, int* size, const char* nonce, void* seed) {
    return NATS(nats_Sign)(static_cast<const char*>(seed), nonce, signature, size);
}

Link& link_of(void* closure) { return *static_cast<Link*>(closure); }

// libnats holds a mailbox from its subscription until its last callback.
using MailboxHold = std::shared_ptr<Mailbox>;

}  // namespace

Status load_libnats(Context& cx) { return libnats.open<ImportError>(cx); }

Mailbox::~Mailbox() {
    if (subscription_ != nullptr) NATS(natsSubscription_Destroy)(subscription_);
}

std::optional<Letter> Mailbox::take() {
    const std::lock_guard lock(mutex_);
    while (!letters_.empty()) {
        Letter first = std::move(letters_.front());
        letters_.pop_front();
        // A message from a stream keeps the subject on which it was stored.
        const bool is_stale = first.subject.starts_with(prefix_) && first.subject != subject();
        if (!is_stale) return first;
    }
    return std::nullopt;
}

void Mailbox::deliver(Letter letter) {
    {
        const std::lock_guard lock(mutex_);
        letters_.push_back(std::move(letter));
    }
    ring(bell);
}

bool Link::start() {
    // The new thread inherits this mask, and those of libnats inherit it in turn. So they take no signal of the host's.
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    bool has_started = true;
    try {
        std::thread([self = shared_from_this()] { self->run(); }).detach();
    } catch (const std::exception&) {
        has_started = false;
    }
    pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    return has_started;
}

void Link::run() {
    if (connect()) {
        serve();
        disconnect();
    }
    close();
    bell.close();
}

natsStatus Link::configure(natsOptions* options) {
    const natsConnectionHandler on_loss = [](natsConnection*, void* link) { link_of(link).note_state(State::down); };
    const natsConnectionHandler on_return = [](natsConnection* connection, void* link) {
        link_of(link).note_connected(connection);
    };
    const natsConnectionHandler on_end = [](natsConnection*, void* closure) {
        Link& link = link_of(closure);
        const std::lock_guard lock(link.mutex_);
        link.state_ = State::closed;
        link.is_released_ = true;
        link.changed_.notify_one();
    };
    const natsErrHandler on_error = [](natsConnection* connection, natsSubscription*, natsStatus, void* link) {
        const char* text = nullptr;
        NATS(natsConnection_GetLastError)(connection, &text);
        link_of(link).note_complaint(text);
    };
    std::vector<const char*> urls;
    for (const std::string& url : settings_.urls) urls.push_back(url.c_str());

    natsStatus first_failure = NATS_OK;
    const auto set = [&](auto setter, auto... arguments) {
        if (first_failure == NATS_OK) first_failure = setter(options, arguments...);
    };
    set(NATS(natsOptions_SetServers), urls.data(), static_cast<int>(urls.size()));
    set(NATS(natsOptions_SetName), "skerry");
    set(NATS(natsOptions_SetTimeout), settings_.connect_milliseconds);
    set(NATS(natsOptions_SetSendAsap), true);
    set(NATS(natsOptions_UseGlobalMessageDelivery), true);
    set(NATS(natsOptions_SetMaxReconnect), without_limit);
    set(NATS(natsOptions_SetReconnectWait), reconnect_milliseconds);
    set(NATS(natsOptions_SetPingInterval), ping_milliseconds);
    set(NATS(natsOptions_SetMaxPingsOut), most_unanswered_pings);
    set(NATS(natsOptions_SetWriteDeadline), write_milliseconds);
    set(NATS(natsOptions_SetDisconnectedCB), on_loss, this);
    set(NATS(natsOptions_SetReconnectedCB), on_return, this);
    set(NATS(natsOptions_SetClosedCB), on_end, this);
    set(NATS(natsOptions_SetErrorHandler), on_error, this);
    if (!settings_.user_jwt.empty()) {
        set(NATS(natsOptions_SetUserCredentialsCallbacks), give_jwt, settings_.user_jwt.data(), sign_nonce,
            settings_.user_seed.data());
    }
    if (settings_.uses_tls) set(NATS(natsOptions_SetSecure), true);
    if (const char* file = null_if_empty(settings_.authorities_file))
        set(NATS(natsOptions_LoadCATrustedCertificates), file);
    if (const char* file = null_if_empty(settings_.certificate_file))
        set(NATS(natsOptions_LoadCertificatesChain), file, settings_.key_file.c_str());
    if (const char* name = null_if_empty(settings_.hostname)) set(NATS(natsOptions_SetExpectedHostname), name);
    return first_failure;
}

bool Link::connect() {
    natsOptions* options = nullptr;
    natsStatus status = NATS(natsOptions_Create)(&options);
    if (status == NATS_OK) status = configure(options);
    if (status == NATS_OK) status = NATS(natsConnection_Connect)(&connection_, options);
    if (status != NATS_OK) {
        const char* const detail = NATS(nats_GetLastError)(nullptr);
        note_complaint(text_of(detail).empty() ? NATS(natsStatus_GetText)(status) : detail);
    }
    NATS(natsOptions_Destroy)(options);
    if (status != NATS_OK) return false;
    note_connected(connection_);
    ring(bell);
    return true;
}

void Link::serve() {
    while (true) {
        const std::vector<Call> calls = wait_for_calls();
        if (calls.empty()) return;
        for (const Call& call : calls) call();
    }
}

// None once the link is closed and has made them all.
std::vector<Link::Call> Link::wait_for_calls() {
    std::unique_lock lock(mutex_);
    is_making_calls_ = false;
    while (true) {
        const auto now = std::chrono::steady_clock::now();
        if (now >= next_repeat_) {
            next_repeat_ = now + repeat_interval;
            for (const std::weak_ptr<const Letter>& entry : repeated_) {
                const std::shared_ptr<const Letter> letter = entry.lock();
                if (letter == nullptr || state_ != State::up) continue;
                written_ += size_of_framing + letter->subject.size();
                calls_.emplace_back([this, letter] { write(*letter); });
            }
        }
        if (!calls_.empty() || state_ == State::closed) break;
        changed_.wait_until(lock, next_repeat_);
    }
    is_making_calls_ = true;
    return std::exchange(calls_, {});
}

void Link::disconnect() {
    NATS(natsConnection_Close)(connection_);
    {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return is_released_; });
    }
    NATS(natsConnection_Destroy)(connection_);
}

void Link::close() { note_state(State::closed); }

void Link::note_connected(natsConnection* connection) {
    largest_payload_ = NATS(natsConnection_GetMaxPayload)(connection);
    note_state(State::up);
}

void Link::note_state(State state) {
    const std::lock_guard lock(mutex_);
    if (state_ != State::closed) state_ = state;
    changed_.notify_one();
}

void Link::note_complaint(const char* text) {
    const std::lock_guard lock(mutex_);
    complaint_ = text_of(text);
}

std::string Link::complaint() {
    const std::lock_guard lock(mutex_);
    return complaint_;
}

// The call is dropped if the link is closed. libnats itself then ends the subscriptions.
void Link::submit(Call call, std::size_t size) {
    const std::lock_guard lock(mutex_);
    if (state_ == State::closed || state_ == State::connecting) return;
    written_ += size + size_of_framing;
    const bool is_next = calls_.empty() && !is_making_calls_;
    const bool cannot_block = state_ == State::up && written_ - read_ < room_in_socket;
    if (is_next && cannot_block) {
        call();
        return;
    }
    calls_.push_back(std::move(call));
    changed_.notify_one();
}

// A failure here is a lost message, which the protocol must survive in any case.
void Link::write(const Letter& letter) {
    natsMsg* message = nullptr;
    natsStatus status = NATS(natsMsg_Create)(&message, letter.subject.c_str(), null_if_empty(letter.reply),
                                             letter.body.data(), static_cast<int>(letter.body.size()));
    if (status == NATS_OK && !letter.version.empty())
        status = NATS(natsMsgHeader_Set)(message, version_header, letter.version.c_str());
    if (status == NATS_OK && !letter.identity.empty())
        status = NATS(natsMsgHeader_Set)(message, identity_header, letter.identity.c_str());
    if (status == NATS_OK) NATS(natsConnection_PublishMsg)(connection_, message);
    NATS(natsMsg_Destroy)(message);
}

bool Link::publish(Letter letter, Mailbox* answer_to) {
    if (state_ != State::up) return false;
    if (answer_to != nullptr) {
        ++answer_to->requests_;
        letter.reply = answer_to->subject();
    }
    const std::size_t size = letter.subject.size() + letter.reply.size() + letter.body.size();
    // The server reads in order, so an answer will show that it has read all that comes before this request.
    if (answer_to != nullptr) answer_to->written_ahead_ = written_ + size;
    submit([this, queued = std::move(letter)] { write(queued); }, size);
    return true;
}

void Link::repeat(const std::shared_ptr<const Letter>& letter) {
    const std::lock_guard lock(mutex_);
    if (repeated_.size() == repeated_.capacity()) {
        std::erase_if(repeated_, [](const std::weak_ptr<const Letter>& entry) { return entry.expired(); });
        repeated_.reserve(2 * repeated_.size() + 1);
    }
    repeated_.push_back(letter);
}

void Link::subscribe(const std::shared_ptr<Mailbox>& mailbox) {
    const natsMsgHandler on_message = [](natsConnection*, natsSubscription*, natsMsg* message, void* hold) {
        Mailbox& receiver = **static_cast<MailboxHold*>(hold);
        const std::uint64_t known_read = receiver.written_ahead_;
        if (known_read > receiver.link->read_) receiver.link->read_ = known_read;
        try {
            receiver.deliver(read_letter(message));
        } catch (const std::bad_alloc&) {
            // It is lost, as it might have been on the way.
        }
        NATS(natsMsg_Destroy)(message);
    };
    const natsOnCompleteCB on_end = [](void* closure) {
        const std::unique_ptr<MailboxHold> hold(static_cast<MailboxHold*>(closure));
        (*hold)->bell.close();
    };
    const auto call = [this, mailbox, on_message, on_end] {
        auto* const hold = new MailboxHold(mailbox);
        natsSubscription*& subscription = mailbox->subscription_;
        const std::string subjects = mailbox->prefix_ + "*";
        natsStatus status =
            NATS(natsConnection_Subscribe)(&subscription, connection_, subjects.c_str(), on_message, hold);
        if (status == NATS_OK) status = NATS(natsSubscription_SetOnCompleteCB)(subscription, on_end, hold);
        if (status != NATS_OK) on_end(hold);
    };
    submit(call, mailbox->prefix_.size());
}

void Link::unsubscribe(std::shared_ptr<Mailbox> mailbox, bool drains) {
    const auto call = [ending = std::move(mailbox), drains] {
        if (ending->subscription_ == nullptr) return;
        const bool is_draining =
            drains && NATS(natsSubscription_DrainTimeout)(ending->subscription_, drain_milliseconds) == NATS_OK;
        if (!is_draining) NATS(natsSubscription_Unsubscribe)(ending->subscription_);
    };
    submit(call, 0);
}

}  // namespace skerry::py::cluster
