#include "interp/recorder.hpp"

#include <algorithm>
#include <utility>

#include "interp/scheduling/task.hpp"

namespace skerry::interp {
namespace {

// In events. A lane's blocks double from the one to the other, so that a brief thread takes little.
constexpr std::size_t smallest_block = 32;
constexpr std::size_t largest_block = 4096;

static_assert(sizeof(Event) == 2 * sizeof(std::uint64_t));
static_assert(Lane::most_events < 1 << Lane::message_bits);

}  // namespace

void Lane::record(Event::Kind kind, std::uint64_t subject, Label label) {
    if (!is_full()) last_time_ = real_now();
    record_at_once(kind, subject, label);
}

// Only the lane's own thread writes its counts, so a load and a store will do for an increment.
void Lane::record_at_once(Event::Kind kind, std::uint64_t subject, Label label) {
    handing_over_ = nullptr;
    const bool has_room = !is_full() && (next_ != end_ || add_block());
    if (!has_room) {
        count_loss();
        return;
    }
    *next_ = Event{last_time_, subject, label, kind};
    ++next_;
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

void Lane::count_loss() { lost_.store(lost() + 1, std::memory_order_relaxed); }

void Lane::record_run(Task* task) {
    if (task == nullptr || task->has_ended()) {
        record(Event::Kind::run);
        return;
    }
    if (task->number_in_lane == 0) {
        ++tasks_;
        task->number_in_lane = tasks_;
        const LabelKey key(std::hash<std::string>()(task->name));
        task->name_in_lane = label(key, [&] { return task->name; });
    }
    // The task that paused may have been woken meanwhile by another thread, and must not seem to run before that.
    const bool is_successor = handing_over_ != nullptr && handing_over_ != task;
    if (is_successor) {
        record_at_once(Event::Kind::run, task->number_in_lane, task->name_in_lane);
    } else {
        record(Event::Kind::run, task->number_in_lane, task->name_in_lane);
    }
}

void Lane::record_pause(const Task& task, bool waits, bool has_successor) {
    if (is_full()) {
        count_loss();
        return;
    }
    const Task::Pause pause = task.label_pause(*this, waits);
    record(Event::Kind::pause, pause.target, pause.place);
    if (has_successor) handing_over_ = &task;
}

std::uint64_t Lane::record_send(Label channel, Label place) {
    record(Event::Kind::send, channel, place);
    if (is_full()) return 0;
    ++sends_;
    return number << message_bits | sends_;
}

bool Lane::add_block() {
    const std::size_t count = count_.load(std::memory_order_relaxed);
    const std::size_t size = std::clamp(count, smallest_block, largest_block);
    if (count >= most_events || !recorder_.grant(size)) return false;
    try {
        Block block{std::make_unique_for_overwrite<Event[]>(size), size};
        const std::lock_guard lock(lock_);
        blocks_.push_back(std::move(block));
    } catch (const std::bad_alloc&) {
        return false;
    }
    next_ = blocks_.back().events.get();
    end_ = next_ + size;
    return true;
}

// A text counts against the recorder's limit as the events that would fit in its place.
Label Lane::add_label(std::uint64_t hash, std::string text) {
    if (!recorder_.grant(text.size() / sizeof(Event))) {
        count_loss();
        return 0;
    }
    if (2 * texts_.size() > slots_.size()) {
        const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
        for (const Slot& slot : old) {
            if (slot.label != 0) slot_for(slot.hash) = slot;
        }
    }
    const auto label = static_cast<Label>(texts_.size());
    {
        const std::lock_guard lock(lock_);
        texts_.push_back(std::move(text));
    }
    slot_for(hash) = {hash, label};
    return label;
}

// The count is read first, so the blocks and texts that its events need are there.
Lane::Contents Lane::contents() {
    std::size_t left = count_.load(std::memory_order_acquire);
    const std::lock_guard lock(lock_);
    Contents contents{{}, texts_};
    for (const Block& block : blocks_) {
        const std::size_t size = std::min(left, block.size);
        contents.blocks.emplace_back(block.events.get(), size);
        left -= size;
    }
    return contents;
}

Lane* Recorder::add_lane(Lane::Description description) {
    const std::lock_guard lock(mutex_);
    if (lanes_.size() < most_lanes) return &lanes_.emplace_back(*this, lanes_.size(), std::move(description));
    ++lost_lanes;
    return nullptr;
}

std::vector<Lane*> Recorder::lanes() {
    const std::lock_guard lock(mutex_);
    std::vector<Lane*> all;
    for (Lane& lane : lanes_) all.push_back(&lane);
    return all;
}

}  // namespace skerry::interp
