// A queue of things that carry their own links, so that joining and leaving it never allocate.
#pragma once

namespace skerry::interp {

template <class T>
struct Links {
    T* previous = nullptr;
    T* next = nullptr;
    bool listed = false;
};

template <class T, Links<T> T::*links = &T::links>
class LinkedList {
public:
    [[nodiscard]] bool empty() const { return first_ == nullptr; }
    [[nodiscard]] T* first() const { return first_; }
    [[nodiscard]] T* last() const { return last_; }
    static T* after(const T& item) { return (item.*links).next; }

    // Before `place`, or last if that is null.
    void insert(T& item, T* place = nullptr) {
        T*& before = place != nullptr ? (place->*links).previous : last_;
        item.*links = {before, place, true};
        (before != nullptr ? (before->*links).next : first_) = &item;
        before = &item;
    }
    // Does nothing to an item that is in no list.
    void remove(T& item) {
        Links<T>& own = item.*links;
        if (!own.listed) return;
        (own.previous != nullptr ? (own.previous->*links).next : first_) = own.next;
        (own.next != nullptr ? (own.next->*links).previous : last_) = own.previous;
        own.listed = false;
    }
    // Null if it is empty.
    T* take_first() {
        T* item = first_;
        if (item != nullptr) remove(*item);
        return item;
    }

private:
    T* first_ = nullptr;
    T* last_ = nullptr;
};

}  // namespace skerry::interp
