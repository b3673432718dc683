// `zoneinfo.ZoneInfo`: the class, its cache and its pickles. The library's own modules find and unpack the files.
#include <algorithm>

#include "modules/zoneinfo/history.hpp"

namespace skerry::py::dates {
namespace {

struct ZoneInfo : TzInfo {
    void visit(Visitor& visit) { visit(key); }

    ZoneHistory history;
    Ref<> key;           // None for a file that was given none
    Ref<Str> file_repr;  // empty unless it was made by `from_file`
    bool is_cached = false;
};

// A key gives the same zone for as long as anyone holds it. A subclass has a cache of its own, as `_weak_cache`.
struct ZoneCache {
    static constexpr Size kept_count = 8;

    Ref<> living;                // a WeakValueDictionary, once it is needed
    Vector<Ref<ZoneInfo>> kept;  // those that were last asked for, latest first, whose keys are exact strs
};

New<> make_weak_cache(Context& cx) { return call(cx, TRY(import_attribute(cx, "weakref", "WeakValueDictionary"))); }

New<> weak_cache_of(Context& cx, Type& type) {
    if (&type != &type_for<ZoneInfo>) return get_attribute(cx, type, "_weak_cache"_name);
    ZoneCache& cache = cx.interpreter.state<ZoneCache>();
    if (!cache.living.empty()) return cache.living;
    const Ref<> made = TRY(make_weak_cache(cx));
    if (cache.living.empty()) cache.living = made;  // unless another task has made one meanwhile
    return cache.living;
}

// Gives the zone with this key, if it is kept, and keeps it no longer.
Ref<ZoneInfo> take_kept(Context& cx, Value key) {
    if (!is<Str>(key)) return {};
    Vector<Ref<ZoneInfo>>& kept = cx.interpreter.state<ZoneCache>().kept;
    const auto has_key = [&](const Ref<ZoneInfo>& zone) { return zone->key.as<Str>().equals(key.as<Str>()); };
    Ref<ZoneInfo>* const found = std::find_if(kept.begin(), kept.end(), has_key);
    if (found == kept.end()) return {};
    std::rotate(found, found + 1, kept.end());
    return kept.pop();
}

Status keep(Context& cx, ZoneInfo& zone) {
    if (!is_exactly<ZoneInfo>(zone) || !is_exactly<Str>(zone.key)) return ok;
    take_kept(cx, zone.key);  // another task may have asked for it while its file was read
    Vector<Ref<ZoneInfo>>& kept = cx.interpreter.state<ZoneCache>().kept;
    TRY(kept.push(cx, zone));
    std::rotate(kept.begin(), kept.end() - 1, kept.end());
    if (kept.size() > ZoneCache::kept_count) kept.pop();
    return ok;
}

// The object is made last, so that no Python code can meet one that is half loaded.
New<ZoneInfo> load(Context& cx, Type& type, Value file, Value key) {
    ZoneHistory history;
    TRY(history.load(cx, file));
    Ref<ZoneInfo> zone = TRY(make_as<ZoneInfo>(cx, type));
    zone->history = std::move(history);
    zone->key = key;
    return zone;
}

New<> open_file(Context& cx, Value key) {
    const Ref<> find_file = TRY(import_attribute(cx, "zoneinfo._tzpath", "find_tzfile"));
    const Ref<> path = TRY(call(cx, find_file, key));
    if (path.is_none()) return call(cx, TRY(import_attribute(cx, "zoneinfo._common", "load_tzdata")), key);
    return call(cx, TRY(import_attribute(cx, "io", "open")), path, "rb"_name);
}

New<ZoneInfo> load_by_key(Context& cx, Type& type, Value key) {
    const Ref<> file = TRY(open_file(cx, key));
    New<ZoneInfo> zone = load(cx, type, file, key);
    const ErrorAside aside(cx);
    TRY(call_method(cx, file, "close"_name));
    return zone;
}

New<ZoneInfo> load_from_file(Context& cx, Type& type, Value file, Value key) {
    const Ref<Str> shown = TRY(to_repr(cx, file));
    const Ref<Str> file_repr = TRY(copy_str_as(cx, type_for<Str>, *shown));
    Ref<ZoneInfo> zone = TRY(load(cx, type, file, key));
    zone->file_repr = file_repr;
    return zone;
}

New<> find_living(Context& cx, Type& type, Value key) {
    const Ref<> living = TRY(weak_cache_of(cx, type));
    Ref<> known = TRY(call_method(cx, living, "get"_name, key, none));
    if (!known.is_none()) return known;
    const Ref<ZoneInfo> loaded = TRY(load_by_key(cx, type, key));
    loaded->is_cached = true;
    return call_method(cx, living, "setdefault"_name, key, loaded);
}

New<> find_or_load(Context& cx, Type& type, Value key) {
    Ref<> zone;
    if (&type == &type_for<ZoneInfo>) zone = take_kept(cx, key);
    if (zone.empty()) zone = TRY(find_living(cx, type, key));
    if (!is<ZoneInfo>(zone)) return raise<RuntimeError>(cx, "the cache of {} holds a {}", type, type_name(zone));
    TRY(keep(cx, zone.as<ZoneInfo>()));
    return zone;
}

Status clear_cache(Context& cx, Type& type, Value keys) {
    const bool keeps_zones = &type == &type_for<ZoneInfo>;
    const Ref<> living = TRY(weak_cache_of(cx, type));
    if (keys.is_none()) {
        if (keeps_zones) cx.interpreter.state<ZoneCache>().kept.clear();
        TRY(call_method(cx, living, "clear"_name));
        return ok;
    }
    return for_each(cx, keys, [&](const Ref<>& key) -> Status {
        if (keeps_zones) take_kept(cx, key);
        TRY(call_method(cx, living, "pop"_name, key, none));
        return ok;
    });
}

Status initialize_subclass(Context& cx, Type& type, const Args& /*args*/) {
    return set_attribute(cx, type, "_weak_cache"_name, TRY(make_weak_cache(cx)));
}

Size seconds_of(const DateTime& moment) { return moment.instant() / one_second - epoch_ordinal * seconds_in_day; }

// `utcoffset`, `dst` and `tzname`. They are asked with None about a time that has no date.
template <Ref<> LocalTime::*answer>
New<> ask(Context& cx, ZoneInfo& self, Value given) {
    if (const DateTime* moment = cast<DateTime>(given))
        return self.history.at_clock(seconds_of(*moment), moment->date.year, moment->time.clock.fold).*answer;
    if (!given.is_none()) return raise<TypeError>(cx, "argument must be a datetime or None, not {}", type_name(given));
    const LocalTime* const kind = self.history.only_kind();
    if (kind == nullptr) return none;
    return kind->*answer;
}

New<> convert_from_utc(Context& cx, ZoneInfo& self, Value given) {
    const DateTime* const moment = cast<DateTime>(given);
    if (moment == nullptr) return raise<TypeError>(cx, "fromutc: argument must be a datetime");
    if (moment->time.zone != self) return raise<ValueError>(cx, "fromutc: dt.tzinfo is not self");
    const ZoneHistory::Reading reading = self.history.at_utc(seconds_of(*moment), moment->date.year);
    if (is_exactly<DateTime>(given)) {
        const Size instant = moment->instant() + reading.kind->offset * one_second;
        Ref<> local = TRY(datetime_at(cx, type_for<DateTime>, instant, self));
        local.as<DateTime>().time.clock.fold = reading.fold;  // nobody has seen it yet
        return local;
    }
    Ref<> local = TRY(binary_op(cx, BinaryOp::add, given, reading.kind->utcoffset));
    if (!reading.fold) return local;
    const Ref<Tuple> keywords = TRY(tuple_of(cx, "fold"_name));
    const Value arguments[] = {local, Value::small(1)};
    return call_method_with(cx, "replace"_name, {arguments, 1, keywords.get()});
}

New<Str> represent(Context& cx, ZoneInfo& self) {
    if (self.key.is_none() && !self.file_repr.empty())
        return format_str(cx, "{}.from_file({})", *self.type, *self.file_repr);
    return format_str(cx, "{}(key={})", *self.type, Repr{self.key});
}

New<Str> name_of(Context& cx, ZoneInfo& self) {
    if (self.key.is_none()) return represent(cx, self);
    return to_str(cx, self.key);
}

New<> reduce(Context& cx, ZoneInfo& self) {
    if (!self.file_repr.empty()) {
        const Ref<> refusal = TRY(import_attribute(cx, "pickle", "PicklingError"));
        const Ref<> error = TRY(call(cx, refusal, "Cannot pickle a ZoneInfo file from a file stream."_name));
        if (!is<BaseException>(error)) return raise<TypeError>(cx, "pickle.PicklingError is not an exception");
        return raise_object(cx, error);
    }
    const Ref<> rebuild = TRY(get_attribute(cx, self, "_unpickle"_name));
    return pack(cx, rebuild, pack(cx, self.key, self.is_cached ? 1 : 0));
}

New<> unpickle(Context& cx, Type& type, Value key, bool is_cached) {
    if (is_cached) return call(cx, type, key);
    return load_by_key(cx, type, key);
}

void define_zone(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.doc("A time zone of the IANA database, by a key such as 'Europe/Paris'.");
    type.constructor("(key)", find_or_load);
    type.class_method("no_cache(key)", load_by_key);
    type.class_method("from_file(fobj, /, key=None)", load_from_file);
    type.class_method("clear_cache(*, only_keys=None)", clear_cache);
    type.class_method("__init_subclass__(*args, **kwargs)", initialize_subclass);
    type.field("key", &ZoneInfo::key);
    type.method("utcoffset(dt, /)", ask<&LocalTime::utcoffset>);
    type.method("dst(dt, /)", ask<&LocalTime::dst>);
    type.method("tzname(dt, /)", ask<&LocalTime::tzname>);
    type.method("fromutc(dt, /)", convert_from_utc);
    type.method("__reduce__()", reduce);
    type.class_method("_unpickle(key, from_cache, /)", unpickle);
    type.slots.repr = slot<represent>;
    type.slots.str = slot<name_of>;
}

void define_module(ModuleBuilder& module) {
    module.doc("The time zones of `zoneinfo`.");
    // The types of `_datetime` are defined only at its first import.
    module.on_import([](Context& cx, Module&) -> Status {
        TRY(import_module(cx, "_datetime"));
        return ok;
    });
    module.add_type<ZoneInfo>();
}

const BuiltinType<ZoneInfo> zone_type{"zoneinfo.ZoneInfo", type_for<TzInfo>, define_zone};
const BuiltinModule zoneinfo_module{"_zoneinfo", define_module};

}  // namespace
}  // namespace skerry::py::dates
