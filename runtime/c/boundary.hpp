// What every function of the C API does at its edge: it takes over what it was given, checks its pointers, and turns
// exceptions into errors. Taking over comes first and cannot fail, so that no later failure leaks an argument.
//
// This folder touches no Python object itself, and keeps nothing for a thread, since a task may change threads.
#pragma once

#include <chrono>
#include <memory>

#include "skerry/module.hpp"
#include "skerry/skerry.h"

namespace skerry::c {

// ---- Errors

// For a handler: the exception that it caught.
skerry_error* caught_error() noexcept;
// Takes over the error that a callback returned, and throws it. Null is no error.
void throw_if_failed(skerry_error* error);

// Runs the step, and gives what it throws.
template <class Step>
skerry_error* attempt(Step step) noexcept {
    try {
        step();
        return nullptr;
    } catch (...) {
        return caught_error();
    }
}

// ---- Parameters

[[noreturn]] void refuse_null(const char* name);

template <class T>
T* required(T* pointer, const char* name) {
    if (pointer == nullptr) refuse_null(name);
    return pointer;
}

// An empty array may be null.
template <class T>
std::span<T> array_of(T* start, std::size_t count, const char* name) {
    return {count == 0 ? start : required(start, name), count};
}

// Where a new handle is to go. That is null until then, so the caller may free it after a failure too.
template <class Handle>
Handle*& emptied(Handle** place, const char* name) {
    *required(place, name) = nullptr;
    return *place;
}

void check_flags(unsigned flags, unsigned known);

// The longest of all stands for SKERRY_FOREVER.
std::chrono::nanoseconds duration_of(double seconds);
// Says whether a wait timed out, by the rule of skerry.h.
void report_wait(bool has_timed_out, bool* timed_out);

// A callback's `data`, until the last copy of whatever holds the callback has gone.
class HostData {
public:
    HostData(void* data, skerry_release release) noexcept : data_(data), release_(release) {}
    HostData(HostData&& other) noexcept : data_(other.data_), release_(std::exchange(other.release_, nullptr)) {}
    ~HostData() {
        if (release_ != nullptr) release_(data_);
    }

    [[nodiscard]] void* get() const { return data_; }
    std::shared_ptr<const HostData> share() { return std::make_shared<const HostData>(std::move(*this)); }

private:
    void* data_;
    skerry_release release_;
};

// ---- Values

// A skerry_value is a Value, so that a part of a container can be lent where it lies.
inline const skerry_value* lend(const Value& value) { return reinterpret_cast<const skerry_value*>(&value); }
// Throws if it is null.
const Value& borrow(const skerry_value* handle);
skerry_value* hand_out(Value value);
// Throws a TypeError, which tells a live object from a copy.
[[noreturn]] void refuse_kind(std::string_view wanted, const Value& value);

template <class Alternative>
const Alternative& borrow_as(const skerry_value* handle, std::string_view wanted) {
    const Value& value = borrow(handle);
    const Alternative* held = value.find<Alternative>();
    if (held == nullptr) refuse_kind(wanted, value);
    return *held;
}

// A value that the host has given up.
class Taken {
public:
    explicit Taken(skerry_value* handle) noexcept : handle_(handle) {}
    Taken(const Taken&) = delete;
    Taken& operator=(const Taken&) = delete;
    ~Taken() { skerry_value_free(handle_); }

    // Throws if it is null.
    Value release();

private:
    skerry_value* handle_;
};

// The same for an array. It frees them as it moves them out, since the array may not outlast a call into Python.
class TakenArray {
public:
    TakenArray(skerry_value* const* handles, std::size_t count) noexcept : handles_(handles), left_(count) {}
    TakenArray(const TakenArray&) = delete;
    TakenArray& operator=(const TakenArray&) = delete;
    ~TakenArray();

    Value::List release();

private:
    skerry_value* const* handles_;
    std::size_t left_;
};

// For the functions that make a value, which have only null to fail with.
template <class Make>
skerry_value* make_value(Make make) noexcept {
    try {
        return hand_out(make());
    } catch (...) {
        return nullptr;
    }
}

// Binds the class of what skerry_pointer makes. Every runtime needs it.
Module pointer_module();

}  // namespace skerry::c
