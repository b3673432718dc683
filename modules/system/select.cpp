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
    if (__builtin_fabs(seconds) * 1000 > INT_MAX) return raise<OverflowError>(cx, "timeout is too large");
    return seconds < 0 ? Result<interp::Instant>(interp::never) : deadline_after(cx, TRY(make_float(cx, seconds)));
}

New<> select(Context& cx, Value readers, Value writers, Value exceptional, Value timeout) {
    if (!timeout.is_none() && !is_float(timeout) && !has_index(timeout))
        return raise<TypeError>(cx, "timeout must be a float or None");
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    constexpr short events[] = {POLLIN, POLLOUT, POLLPRI};
    const Value groups[] = {readers, writers, exceptional};
    Vector<Ref<>> files;
    Vector<pollfd> wanted;
    for (int group = 0; group < 3; ++group) {
        if (!is_iterable(groups[group])) return raise<TypeError>(cx, "arguments 1-3 must be sequences");
        TRY(for_each(cx, groups[group], [&](const Ref<>& file) -> Status {
            TRY(wanted.push(cx, {TRY(descriptor_of(cx, file)), events[group], 0}));
            return files.push(cx, file);
        }));
    }
    const auto is_ready = [](const pollfd& entry) {
        const int also = entry.events == POLLIN ? POLLHUP | POLLERR : entry.events == POLLOUT ? POLLERR : 0;
        return (entry.revents & (entry.events | also | POLLNVAL)) != 0;
    };
    TRY(poll_until(cx, wanted, deadline, is_ready));
    Ref<Tuple> result = TRY(pack(cx, make<List>(cx), make<List>(cx), make<List>(cx)));
    for (Size index = 0; index < wanted.size(); ++index) {
        const pollfd& entry = wanted[index];
        if ((entry.revents & POLLNVAL) != 0) return raise_os_error(cx, EBADF);
        const int group = entry.events == POLLIN ? 0 : entry.events == POLLOUT ? 1 : 2;
        if (is_ready(entry)) TRY((*result)[group].as<List>().append(cx, files[index]));
    }
    return result;
}

struct Poll : Object {
    Ref<Dict> events;  // by descriptor; both are small ints
};

Status poll_register(Context& cx, Poll& self, Value file, Size events) {
    if (events < 0) return raise<ValueError>(cx, "value must be positive");
    if (events > USHRT_MAX) return raise<OverflowError>(cx, "Python int too large for C unsigned short");
    return self.events->set(cx, Value::small(TRY(descriptor_of(cx, file))), Value::small(events));
}

New<> poll_wait(Context& cx, Poll& self, Value timeout) {
    const interp::Instant deadline = TRY(poll_deadline(cx, timeout, 1e-3));
    Vector<pollfd> wanted;
    for (Size position = 0; const Dict::Entry* entry = self.events->next(position);)
        TRY(wanted.push(cx, {static_cast<int>(entry->key.as_small()), static_cast<short>(entry->value.as_small()), 0}));
    TRY(poll_until(cx, wanted, deadline, [](const pollfd& entry) { return entry.revents != 0; }));
    Ref<List> ready = TRY(make<List>(cx));
    for (const pollfd& entry : wanted) {
        if (entry.revents != 0) TRY(ready->append(cx, TRY(pack(cx, entry.fd, entry.revents))));
    }
    return ready;
}

void define_poll(TypeBuilder& type) {
    type.method("register(fd, eventmask=7, /)", poll_register);
    type.method("modify(fd, eventmask, /)", [](Context& cx, Poll& self, Value file, Size events) -> Status {
        if (TRY(self.events->get(cx, Value::small(TRY(descriptor_of(cx, file))))).empty())
            return raise_os_error(cx, ENOENT);
        return poll_register(cx, self, file, events);
    });
    type.method("unregister(fd, /)", [](Context& cx, Poll& self, Value file) -> Status {
        const Value key = Value::small(TRY(descriptor_of(cx, file)));
        return TRY(self.events->remove(cx, key)).empty() ? raise_key_error(cx, key) : ok;
    });
    type.method("poll(timeout=None, /)", poll_wait);
}

struct Epoll : Object {
    ~Epoll() { close(); }
    void close() {
        if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
    }
    Result<int> open_descriptor(Context& cx) const {
        return descriptor >= 0 ? Result<int>(descriptor)
                               : raise<ValueError>(cx, "I/O operation on closed epoll object");
    }

    int descriptor = -1;
};

New<> create_epoll(Context& cx, Type& type, int size_hint, int flags) {
    if (size_hint != -1 && size_hint <= 0) return raise<ValueError>(cx, "negative sizehint");
    if (flags != 0 && flags != EPOLL_CLOEXEC) return raise<OSError>(cx, "invalid flags");
    Ref<Epoll> made = TRY(make_as<Epoll>(cx, type));
    made->descriptor = static_cast<int>(TRY(system_call(cx, [] { return epoll_create1(EPOLL_CLOEXEC); })));
    return made;
}

template <int operation>
Status control(Context& cx, Epoll& self, Value file, std::uint32_t events) {
    epoll_event event{events, {.fd = TRY(descriptor_of(cx, file))}};
    const int own = TRY(self.open_descriptor(cx));
    return epoll_ctl(own, operation, event.data.fd, &event) == 0 ? ok : raise_os_error(cx, errno);
}

New<> epoll_poll(Context& cx, Epoll& self, Value timeout, int most) {
    const interp::Instant deadline = TRY(poll_deadline(cx, timeout, 1));
    if (most < 1 && most != -1) return raise<ValueError>(cx, "maxevents must be greater than 0, got {}", most);
    Vector<epoll_event> events;
    TRY(events.reserve(cx, most == -1 ? FD_SETSIZE - 1 : most));
    const int own = TRY(self.open_descriptor(cx));
    const auto room = static_cast<int>(events.capacity());
    DescriptorWait arrival(own, POLLIN);
    do {
        TRY(self.open_descriptor(cx));
        events.set_size(TRY(system_call(cx, [&] { return epoll_wait(own, events.data(), room, 0); })));
    } while (events.empty() && deadline != interp::at_once &&
             TRY(arrival.wait(cx, deadline)) == DescriptorWait::Outcome::may_be_ready);
    Ref<List> ready = TRY(make<List>(cx));
    for (const epoll_event& event : events) TRY(ready->append(cx, TRY(pack(cx, +event.data.fd, +event.events))));
    return ready;
}

void define_epoll(TypeBuilder& type) {
    type.constructor("(sizehint=-1, flags=0)", create_epoll);
    type.method("close()", [](Context&, Epoll& self) { self.close(); });
    type.property("closed", [](Context&, Epoll& self) { return self.descriptor < 0; });
    type.method("fileno()", [](Context& cx, Epoll& self) { return self.open_descriptor(cx); });
    type.method("__enter__()", [](Context& cx, Epoll& self) -> New<> { return TRY(self.open_descriptor(cx)), self; });
    type.method("__exit__(*args)", [](Context&, Epoll& self, Values) { self.close(); });
    type.class_method("fromfd(fd, /)", [](Context& cx, Type& kind, int descriptor) -> New<> {
        Ref<Epoll> made = TRY(make_as<Epoll>(cx, kind));
        made->descriptor = descriptor;
        return made;
    });
    type.method("register(fd, eventmask=7)", control<EPOLL_CTL_ADD>);
    type.method("modify(fd, eventmask)", control<EPOLL_CTL_MOD>);
    type.method("unregister(fd)",
                [](Context& cx, Epoll& self, Value file) { return control<EPOLL_CTL_DEL>(cx, self, file, 0); });
    type.method("poll(timeout=None, maxevents=-1)", epoll_poll);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Epoll>();
    module.constant("error", Value(type_for<OSError>));
    SKERRY_CONSTANTS(module, PIPE_BUF, POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL, POLLRDNORM, POLLRDBAND,
                     POLLWRNORM, POLLWRBAND, POLLMSG, POLLRDHUP, EPOLLIN, EPOLLOUT, EPOLLPRI, EPOLLERR, EPOLLHUP,
                     EPOLLRDHUP, EPOLLET, EPOLLONESHOT, EPOLLEXCLUSIVE, EPOLLRDNORM, EPOLLRDBAND, EPOLLWRNORM,
                     EPOLLWRBAND, EPOLLMSG, EPOLL_CLOEXEC);
    module.function("poll()", [](Context& cx) -> New<> {
        Ref<Poll> made = TRY(make<Poll>(cx));
        made->events = TRY(make<Dict>(cx));
        return made;
    });
    module.function("select(rlist, wlist, xlist, timeout=None, /)", select);
}

const BuiltinType<Poll> poll_type{"select.poll", define_poll};
const BuiltinType<Epoll> epoll_type{"select.epoll", define_epoll};
const BuiltinModule select_module{"select", define_module};

}  // namespace
}  // namespace skerry::py
