// A descriptor that is closed at the end of a scope.
#pragma once

#include <unistd.h>

namespace skerry::py {

struct OwnedDescriptor {
    // A negative number stands for none.
    explicit OwnedDescriptor(int opened) : number(opened) {}
    OwnedDescriptor(const OwnedDescriptor&) = delete;
    OwnedDescriptor& operator=(const OwnedDescriptor&) = delete;
    ~OwnedDescriptor() {
        if (number >= 0) close(number);
    }

    const int number;
};

}  // namespace skerry::py
