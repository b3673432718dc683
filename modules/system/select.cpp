// `select`. Each call looks without blocking, and otherwise parks its task in the thread's poller and looks again.
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

constexpr interp::Duration second_look_after = 50 * interp::millisecond;
// The units of timeouts, in seconds.
constexpr double poll_unit = 1e-3;
constexpr double epoll_unit = 1;

// A hang-up or an error is reported unasked, and lasts. Where it does not count, as among select's exceptional
// conditions, it would end every wait at once. So such a descriptor is not watched, but looked at now and then.
Status wait_for_quiet_ones(Context& cx, const Vector<pollfd>& wanted, interp::Instant deadline) {
    Vector<pollfd> quiet;
    for (const pollfd& entry : wanted) {
        if (entry.revents == 0) TRY(quiet.push(cx, entry));
    }
    if (quiet.size() < wanted.size()) deadline = smaller(deadline, interp::now() + second_look_after);
    TRY(wait_for_descriptors(cx, quiet.data(), quiet.size(), deadline));
    return ok;
}

// Polls until `is_ready(entry)` holds for some entry, or the deadline.
template <class IsReady>
Status poll_until(Context& cx, Vector<pollfd>& wanted, interp::Instant deadline, IsReady is_ready) {
    while (true) {
        TRY(system_call(cx, [&] { return poll(wanted.data(), wanted.size(), 0); }));
        for (const pollfd& entry : wanted) {
            if (is_ready(entry)) return ok;
        }
        if (interp::now() >= deadline) return ok;
        TRY(wait_for_quiet_ones(cx, wanted, deadline));
    }
}

// A negative timeout is none.
Result<interp::Instant> poll_deadline(Context& cx, Value timeout, double seconds_in_unit) {
    if (timeout.is_none()) return interp::never;
    if (!is_float(timeout) && !has_index(timeout)) return raise<TypeError>(cx, "timeout must be an integer or None");
    const double seconds = TRY(to_double(cx, timeout)) * seconds_in_unit;
    const double milliseconds = __builtin_fabs(seconds) * 1000;
    if (milliseconds > INT_MAX) return raise<OverflowError>(cx, "timeout is too large");
    if (seconds < 0) return interp::never;
    const Ref<> length = TRY(make_float(cx, seconds));
    return deadline_after(cx, length);
}

// The event that is asked for on behalf of each of select's three lists.
constexpr short events_of_group[] = {POLLIN, POLLOUT, POLLPRI};

Size group_of(const pollfd& entry) {
    if (entry.events == POLLIN) return 0;
    return entry.events == POLLOUT ? 1 : 2;
}

// As select(2) sees it: an error makes a descriptor readable and writable, and a hang-up makes it readable.
bool is_selected(const pollfd& entry) {
    int counted = entry.events | POLLNVAL;
    if (entry.events == POLLIN) counted |= POLLHUP | POLLERR;
    if (entry.events == POLLOUT) counted |= POLLERR;
    return (entry.revents & counted) != 0;
}

// `files` are the objects that `polled` stands for, in the same order.
New<> sort_selected(Context& cx, const Vector<pollfd>& polled, const Vector<Ref<>>& files) {
    Ref<Tuple> lists = TRY(pack(cx, make<List>(cx), make<List>(cx), make<List>(cx)));
    for (Size index = 0; index < polled.size(); ++index) {
        const pollfd& entry = polled[index];
        if ((entry.revents & POLLNVAL) != 0) return raise_os_error(cx, EBADF);
        if (!is_selected(entry)) continue;
        List& list = (*lists)[group_of(entry)].as<List>();
        TRY(list.append(cx, files[index]));
    }
    return lists;
}

New<> select(Context& cx, Value readers, Value writers, Value exceptional, Value timeout) {
    if (!timeout.is_none() && !is_float(timeout) && !has_index(timeout))
        return raise<TypeError>(cx, "timeout must be a float or None");
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    const Value groups[] = {readers, writers, exceptional};
    Vector<Ref<>> files;
    Vector<pollfd> wanted;
    for (Size group = 0; group < std::ssize(groups); ++group) {
        if (!is_iterable(groups[group])) return raise<TypeError>(cx, "arguments 1-3 must be sequences");
        TRY(for_each(cx, groups[group], [&](const Ref<>& file) -> Status {
            const int descriptor = TRY(descriptor_of(cx, file));
            TRY(wanted.push(cx, {descriptor, events_of_group[group], 0}));
            return files.push(cx, file);
        }));
    }
    TRY(poll_until(cx, wanted, deadline, [](const pollfd& entry) { return is_selected(entry); }));
    return sort_selected(cx, wanted, files);
}

struct Poll : Object {
    Ref<Dict> events;  // by descriptor; both are small ints
};

New<> create_poll(Context& cx) {
    Ref<Poll> made = TRY(make<Poll>(cx));
    made->events = TRY(make<Dict>(cx));
    return made;
}

Status poll_register(Context& cx, Poll& self, Value file, Size events) {
    if (events < 0) return raise<ValueError>(cx, "value must be positive");
    if (events > USHRT_MAX) return raise<OverflowError>(cx, "Python int too large for C unsigned short");
    const int descriptor = TRY(descriptor_of(cx, file));
    return self.events->set(cx, Value::small(descriptor), Value::small(events));
}

Status poll_modify(Context& cx, Poll& self, Value file, Size events) {
    const int descriptor = TRY(descriptor_of(cx, file));
    const bool is_registered = !TRY(self.events->get(cx, Value::small(descriptor))).empty();
    if (!is_registered) return raise_os_error(cx, ENOENT);
    return poll_register(cx, self, file, events);
}

Status poll_unregister(Context& cx, Poll& self, Value file) {
    const int descriptor = TRY(descriptor_of(cx, file));
    const Ref<> removed = TRY(self.events->remove(cx, Value::small(descriptor)));
    if (removed.empty()) return raise_key_error(cx, Value::small(descriptor));
    return ok;
}

New<> poll_wait(Context& cx, Poll& self, Value timeout) {
    const interp::Instant deadline = TRY(poll_deadline(cx, timeout, poll_unit));
    Vector<pollfd> wanted;
    Size position = 0;
    while (const Dict::Entry* entry = self.events->next(position)) {
        const auto descriptor = static_cast<int>(entry->key.as_small());
        const auto events = static_cast<short>(entry->value.as_small());
        TRY(wanted.push(cx, {descriptor, events, 0}));
    }
    TRY(poll_until(cx, wanted, deadline, [](const pollfd& entry) { return entry.revents != 0; }));
    Ref<List> ready = TRY(make<List>(cx));
    for (const pollfd& entry : wanted) {
        if (entry.revents == 0) continue;
        const Ref<Tuple> pair = TRY(pack(cx, entry.fd, entry.revents));
        TRY(ready->append(cx, pair));
    }
    return ready;
}

void define_poll(TypeBuilder& type) {
    type.method("register(fd, eventmask=7, /)", poll_register);
    type.method("modify(fd, eventmask, /)", poll_modify);
    type.method("unregister(fd, /)", poll_unregister);
    type.method("poll(timeout=None, /)", poll_wait);
}

struct Epoll : Object {
    ~Epoll() { close(); }
    void close() {
        if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
    }
    Result<int> open_descriptor(Context& cx) const {
        if (descriptor < 0) return raise<ValueError>(cx, "I/O operation on closed epoll object");
        return descriptor;
    }

    int descriptor = -1;
};

New<> create_epoll(Context& cx, Type& type, int size_hint, int flags) {
    if (size_hint != -1 && size_hint <= 0) return raise<ValueError>(cx, "negative sizehint");
    if (flags != 0 && flags != EPOLL_CLOEXEC) return raise<OSError>(cx, "invalid flags");
    Ref<Epoll> made = TRY(make_as<Epoll>(cx, type));
    made->descriptor = static_cast<int>(TRY(number_from<epoll_create1>(cx, EPOLL_CLOEXEC)));
    return made;
}

New<> adopt_epoll(Context& cx, Type& type, int descriptor) {
    Ref<Epoll> made = TRY(make_as<Epoll>(cx, type));
    made->descriptor = descriptor;
    return made;
}

New<> enter_epoll(Context& cx, Epoll& self) {
    TRY(self.open_descriptor(cx));
    return self;
}

template <int operation>
Status control(Context& cx, Epoll& self, Value file, std::uint32_t events) {
    const int descriptor = TRY(descriptor_of(cx, file));
    const int own = TRY(self.open_descriptor(cx));
    epoll_event event{events, {.fd = descriptor}};
    return check_system_result(cx, epoll_ctl(own, operation, descriptor, &event));
}

Status epoll_unregister(Context& cx, Epoll& self, Value file) { return control<EPOLL_CTL_DEL>(cx, self, file, 0); }

// Fills `events` up to its capacity. An epoll descriptor is itself readable while it has events to give.
Status wait_for_events(Context& cx, Epoll& self, Vector<epoll_event>& events, interp::Instant deadline) {
    const int own = TRY(self.open_descriptor(cx));
    const auto room = static_cast<int>(events.capacity());
    DescriptorWait arrival(own, POLLIN);
    while (true) {
        // Another task may have closed it meanwhile.
        TRY(self.open_descriptor(cx));
        const Size count = TRY(number_from<epoll_wait>(cx, own, events.data(), room, 0));
        events.set_size(count);
        if (count > 0 || deadline == interp::at_once) return ok;
        const DescriptorWait::Outcome outcome = TRY(arrival.wait(cx, deadline));
        if (outcome != DescriptorWait::Outcome::may_be_ready) return ok;
    }
}

New<> epoll_poll(Context& cx, Epoll& self, Value timeout, int most) {
    const interp::Instant deadline = TRY(poll_deadline(cx, timeout, epoll_unit));
    if (most < 1 && most != -1) return raise<ValueError>(cx, "maxevents must be greater than 0, got {}", most);
    Vector<epoll_event> events;
    TRY(events.reserve(cx, most == -1 ? FD_SETSIZE - 1 : most));
    TRY(wait_for_events(cx, self, events, deadline));
    Ref<List> ready = TRY(make<List>(cx));
    for (const epoll_event& event : events) {
        // The struct is packed, so its fields are copied and not referred to.
        const Ref<Tuple> pair = TRY(pack(cx, +event.data.fd, +event.events));
        TRY(ready->append(cx, pair));
    }
    return ready;
}

void define_epoll(TypeBuilder& type) {
    type.constructor("(sizehint=-1, flags=0)", create_epoll);
    type.method("close()", [](Context&, Epoll& self) { self.close(); });
    type.property("closed", [](Context&, Epoll& self) { return self.descriptor < 0; });
    type.method("fileno()", [](Context& cx, Epoll& self) { return self.open_descriptor(cx); });
    type.method("__enter__()", enter_epoll);
    type.method("__exit__(*args)", [](Context&, Epoll& self, Values) { self.close(); });
    type.class_method("fromfd(fd, /)", adopt_epoll);
    type.method("register(fd, eventmask=7)", control<EPOLL_CTL_ADD>);
    type.method("modify(fd, eventmask)", control<EPOLL_CTL_MOD>);
    type.method("unregister(fd)", epoll_unregister);
    type.method("poll(timeout=None, maxevents=-1)", epoll_poll);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Epoll>();
    module.constant("error", Value(type_for<OSError>));
    SKERRY_CONSTANTS(module, PIPE_BUF, POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL, POLLRDNORM, POLLRDBAND,
                     POLLWRNORM, POLLWRBAND, POLLMSG, POLLRDHUP, EPOLLIN, EPOLLOUT, EPOLLPRI, EPOLLERR, EPOLLHUP,
                     EPOLLRDHUP, EPOLLET, EPOLLONESHOT, EPOLLEXCLUSIVE, EPOLLRDNORM, EPOLLRDBAND, EPOLLWRNORM,
                     EPOLLWRBAND, EPOLLMSG, EPOLL_CLOEXEC);
    module.function("poll()", create_poll);
    module.function("select(rlist, wlist, xlist, timeout=None, /)", select);
}

const BuiltinType<Poll> poll_type{"select.poll", define_poll};
const BuiltinType<Epoll> epoll_type{"select.epoll", define_epoll};
const BuiltinModule select_module{"select", define_module};

}  // namespace
}  // namespace skerry::py
