// The algorithms that str, bytes and bytearray share. They work on runs and report positions, so the caller decides
// what objects to make. `Status emit(Size start, Size stop)` receives each piece; a negative `most` means no limit.
#pragma once

#include "eval/object/core/result.hpp"
#include "eval/object/text/search.hpp"

namespace skerry::py::text {

template <class Char>
Char* copy_run(Run<Char> source, Char* target) {
    if (source.size > 0) __builtin_memcpy(target, source.data, source.size * sizeof(Char));
    return target + source.size;
}

// Fills `size` bytes with copies of the unit, which may already lie at their start.
inline void fill_repeated(char* target, Size size, const void* unit, Size unit_size) {
    if (size == 0) return;
    __builtin_memmove(target, unit, unit_size);
    for (Size filled = unit_size; filled < size; filled *= 2) {
        __builtin_memcpy(target + filled, target, smaller(filled, size - filled));
    }
}

template <class Char, class IsSpace, class Emit>
Status split_words(Run<Char> text, Size most, IsSpace is_space, Emit emit) {
    Size position = 0;
    for (Size done = 0;; ++done) {
        while (position < text.size && is_space(text[position])) ++position;
        if (position == text.size) return ok;
        if (done == most) return emit(position, text.size);
        const Size start = position;
        while (position < text.size && !is_space(text[position])) ++position;
        TRY(emit(start, position));
    }
}

// Emits the last piece first.
template <class Char, class IsSpace, class Emit>
Status split_words_backward(Run<Char> text, Size most, IsSpace is_space, Emit emit) {
    Size position = text.size;
    for (Size done = 0;; ++done) {
        while (position > 0 && is_space(text[position - 1])) --position;
        if (position == 0) return ok;
        if (done == most) return emit(0, position);
        const Size stop = position;
        while (position > 0 && !is_space(text[position - 1])) --position;
        TRY(emit(position, stop));
    }
}

// The separator is not empty.
template <class Char, class Emit>
Status split(Run<Char> text, Run<Char> separator, Size most, Emit emit) {
    Size start = 0;
    for (Size done = 0; done != most; ++done) {
        const Size offset = find(text.after(start), separator);
        if (offset < 0) break;
        TRY(emit(start, start + offset));
        start += offset + separator.size;
    }
    return emit(start, text.size);
}

// Emits the last piece first.
template <class Char, class Emit>
Status split_backward(Run<Char> text, Run<Char> separator, Size most, Emit emit) {
    Size stop = text.size;
    for (Size done = 0; done != most; ++done) {
        const Size found = find_last(text.slice(0, stop), separator);
        if (found < 0) break;
        TRY(emit(found + separator.size, stop));
        stop = found;
    }
    return emit(0, stop);
}

// "\r\n" is one break.
template <class Char, class IsBreak, class Emit>
Status split_lines(Run<Char> text, bool keep_ends, IsBreak is_break, Emit emit) {
    for (Size start = 0; start < text.size;) {
        Size stop = start;
        while (stop < text.size && !is_break(text[stop])) ++stop;
        Size next = stop < text.size ? stop + 1 : stop;
        if (next < text.size && text[stop] == '\r' && text[next] == '\n') ++next;
        TRY(emit(start, keep_ends ? next : stop));
        start = next;
    }
    return ok;
}

enum class Side : std::uint8_t { left, right, both };

// What is left after stripping.
template <class Char, class IsUnwanted>
Window strip(Run<Char> text, Side side, IsUnwanted is_unwanted) {
    Window kept{0, text.size};
    while (side != Side::right && kept.start < kept.stop && is_unwanted(text[kept.start])) ++kept.start;
    while (side != Side::left && kept.start < kept.stop && is_unwanted(text[kept.stop - 1])) --kept.stop;
    return kept;
}

// The size after `times` replacements, which come from count(). -1 on overflow.
inline Size replaced_size(Size size, Size old_size, Size new_size, Size times) {
    Size total = 0;
    if (__builtin_mul_overflow(new_size - old_size, times, &total)) return -1;
    if (__builtin_add_overflow(total, size, &total)) return -1;
    return total;
}

// Fills `target`, which has replaced_size characters.
template <class Char>
void replace(Run<Char> text, Run<Char> old_part, Run<Char> new_part, Size times, Char* target) {
    for (Size done = 0; done < times; ++done) {
        // An empty part occurs at the start, and then after each character.
        const Size offset = old_part.size > 0 ? find(text, old_part) : smaller(done, 1);
        target = copy_run(text.slice(0, offset), target);
        target = copy_run(new_part, target);
        text = text.after(offset + old_part.size);
    }
    copy_run(text, target);
}

// How much of `width - size`, which is positive, center() puts on the left.
inline Size center_margin(Size size, Size width) {
    const Size padding = width - size;
    // Python puts an odd character of padding on the left only if the width is odd too.
    return padding / 2 + (padding & width & 1);
}

// Gives the size with tabs expanded, or -1 on overflow. Also fills `target` unless it is null.
template <class Char>
Size expand_tabs(Run<Char> text, Size tab_size, Char* target) {
    Size size = 0;
    Size column = 0;
    for (const Char character : text) {
        const bool is_tab = character == '\t';
        Size added = 1;
        if (is_tab) added = tab_size > 0 ? tab_size - column % tab_size : 0;
        if (added > INT64_MAX - size) return -1;
        if (target != nullptr) {
            const Char written = is_tab ? Char{' '} : character;
            for (Size index = 0; index < added; ++index) target[size + index] = written;
        }
        size += added;
        column = character == '\n' || character == '\r' ? 0 : column + added;
    }
    return size;
}

}  // namespace skerry::py::text
