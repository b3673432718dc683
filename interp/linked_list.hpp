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
        T* const previous = backward_link(place);
        item.*links = {.previous = previous, .next = place, .listed = true};
        forward_link(previous) = &item;
        backward_link(place) = &item;
    }
    // Does nothing to an item that is in no list.
    void remove(T& item) {
        Links<T>& own = item.*links;
        if (!own.listed) return;
        forward_link(own.previous) = own.next;
        backward_link(own.next) = own.previous;
        own.listed = false;
    }
    // Null if it is empty.
    T* take_first() {
        T* item = first_;
        if (item != nullptr) remove(*item);
        return item;
    }

private:
    // A null item stands for the list itself, which comes before its first item and after its last.
    T*& forward_link(T* item) { return item != nullptr ? (item->*links).next : first_; }
    T*& backward_link(T* item) { return item != nullptr ? (item->*links).previous : last_; }

    T* first_ = nullptr;
    T* last_ = nullptr;
};

}  // namespace skerry::interp
