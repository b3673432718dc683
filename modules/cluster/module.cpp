// `_cluster`: a link to NATS and its mailboxes, as Python objects. None of these calls waits. The protocol is in
// modules/lib/_skerry/cluster/, and cbor.cpp adds the encoding.
#include "eval/object/codecs/codecs.hpp"
#include "modules/cluster/link.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py::cluster {
namespace {

// A link crosses to another interpreter as its bell. This is the deleter of that pointer, so the link is closed when
// the last interpreter or message lets go of it.
struct Ownership {
    void operator()(channels::Channel* /*bell*/) {
        link->close();
        link.reset();
    }

    std::shared_ptr<Link> link;
};

struct LinkObject : Object {
    std::shared_ptr<channels::Channel> bell;
    std::shared_ptr<Link> link;
};

struct MailboxObject : Object {
    ~MailboxObject() {
        if (mailbox != nullptr && !is_withdrawn) mailbox->link->unsubscribe(mailbox, false);
    }

    std::shared_ptr<Mailbox> mailbox;
    interp::Charge charge;
    bool is_withdrawn = false;
};

struct Repetition : Object {
    std::shared_ptr<const Letter> letter;
};

New<> wrap_link(Context& cx, std::shared_ptr<channels::Channel> bell) {
    const Ownership* const ownership = std::get_deleter<Ownership>(bell);
    if (ownership == nullptr) return raise<ValueError>(cx, "the channel is not the bell of a link");
    Ref<LinkObject> made = TRY(make<LinkObject>(cx));
    made->link = ownership->link;
    made->bell = std::move(bell);
    return made;
}

New<> open_link(Context& cx, Tuple& urls, std::int64_t milliseconds, const char* jwt, const char* seed, bool uses_tls,
                Bytes& authorities, Bytes& certificate, Bytes& key, const char* hostname) {
    TRY(load_libnats(cx));
    LinkSettings settings;
    for (const Value url : urls) {
        if (!is<Str>(url)) return raise<TypeError>(cx, "a URL must be a str, not {}", type_name(url));
        settings.urls.push_back(lossless_utf8(url.as<Str>()));
    }
    if (settings.urls.empty()) return raise<ValueError>(cx, "a link needs a URL");
    settings.connect_milliseconds = milliseconds;
    settings.user_jwt = jwt;
    settings.user_seed = seed;
    settings.uses_tls = uses_tls;
    settings.authorities_file = authorities.view();
    settings.certificate_file = certificate.view();
    settings.key_file = key.view();
    settings.hostname = hostname;
    const auto link = std::make_shared<Link>(std::move(settings));
    std::shared_ptr<channels::Channel> bell(&link->bell, Ownership{link});
    if (!link->start()) return raise<RuntimeError>(cx, "cannot start a thread for the connection");
    return wrap_link(cx, std::move(bell));
}

New<> open_mailbox(Context& cx, LinkObject& self, const char* name) {
    constexpr std::size_t size_of_subscription = 2048;
    Ref<MailboxObject> made = TRY(make<MailboxObject>(cx));
    if (!made->charge.add(cx.heap, sizeof(Mailbox) + size_of_subscription)) return raise_no_memory(cx);
    made->mailbox = std::make_shared<Mailbox>(self.link, name);
    self.link->subscribe(made->mailbox);
    return made;
}

bool publish(Context& /*cx*/, LinkObject& self, std::string_view subject, Bytes& body, MailboxObject* answer_to,
             std::string_view version, std::string_view identity) {
    Letter letter;
    letter.subject = subject;
    letter.body = body.view();
    letter.version = version;
    letter.identity = identity;
    return self.link->publish(std::move(letter), answer_to != nullptr ? answer_to->mailbox.get() : nullptr);
}

New<> repeat(Context& cx, LinkObject& self, std::string_view subject, Bytes& body) {
    Ref<Repetition> made = TRY(make<Repetition>(cx));
    const auto letter = std::make_shared<Letter>();
    letter->subject = subject;
    letter->body = body.view();
    made->letter = letter;
    self.link->repeat(made->letter);
    return made;
}

New<> take_letter(Context& cx, MailboxObject& self) {
    const std::optional<Letter> letter = self.mailbox->take();
    if (!letter) return none;
    const Ref<Str> status = TRY(decode_latin1(cx, letter->status));
    const Ref<Str> reply = TRY(decode_latin1(cx, letter->reply));
    const Ref<Str> version = TRY(decode_latin1(cx, letter->version));
    const Ref<Bytes> body = TRY(make_bytes(cx, letter->body));
    return tuple_of(cx, status, reply, version, body);
}

void withdraw(Context& /*cx*/, MailboxObject& self) {
    const bool was_withdrawn = std::exchange(self.is_withdrawn, true);
    if (!was_withdrawn) self.mailbox->link->unsubscribe(self.mailbox, true);
}

void define_link(TypeBuilder& type) {
    type.method("mailbox(name, /)", open_mailbox);
    type.method("publish(subject, body, answer_to=None, version='', identity='', /)\nFalse if the link is not up.",
                publish);
    type.method("repeat(subject, body, /)\nPublishes it once a second, until the result is stopped or dropped.",
                repeat);
    type.method("close()", [](Context&, LinkObject& self) { self.link->close(); });
    type.property("bell", [](Context& cx, LinkObject& self) { return wrap_channel(cx, self.bell); });
    type.property("is_up", [](Context&, LinkObject& self) { return self.link->state() == Link::State::up; });
    type.property("is_closed", [](Context&, LinkObject& self) { return self.link->state() == Link::State::closed; });
    type.property("largest_payload", [](Context&, LinkObject& self) { return self.link->largest_payload(); });
    type.property("complaint",
                  [](Context& cx, LinkObject& self) { return decode_utf8(cx, self.link->complaint(), "replace"); });
}

void define_mailbox(TypeBuilder& type) {
    type.method("take()\nThe next letter as (status, reply, version, body), or None.", take_letter);
    type.method("withdraw()\nUnsubscribes. The bell is closed once what was on its way has arrived.", withdraw);
    type.property("subject", [](Context&, MailboxObject& self) { return self.mailbox->subject(); });
    type.property("bell", [](Context& cx, MailboxObject& self) {
        return wrap_channel(cx, {self.mailbox, &self.mailbox->bell});
    });
}

void define_repetition(TypeBuilder& type) {
    type.method("stop()", [](Context&, Repetition& self) { self.letter.reset(); });
}

void define_module(ModuleBuilder& module) {
    module.function(
        "open_link(urls, milliseconds, jwt, seed, uses_tls, authorities, certificate, key, hostname, /)\n"
        "Begins to connect. The link's bell rings if that succeeds, and is closed if not.",
        open_link);
    module.function("link_of(bell, /)", [](Context& cx, ChannelObject& bell) { return wrap_link(cx, bell.channel); });
}

const BuiltinType<LinkObject> link_type{"_cluster.Link", define_link};
const BuiltinType<MailboxObject> mailbox_type{"_cluster.Mailbox", define_mailbox};
const BuiltinType<Repetition> repetition_type{"_cluster.Repetition", define_repetition};
const BuiltinModule cluster_module{"_cluster", define_module};

}  // namespace
}  // namespace skerry::py::cluster
