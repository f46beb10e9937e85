#include "operators/side_sequence.hpp"

#include <mutex>
#include <utility>

namespace perdure {
namespace {

void add_json_size(const Json& value, std::size_t& size);

void add_json_size(const JsonObject& map, std::size_t& size) {
  for (const auto& member : map) {
    if (size >= SideSequence::kLargeBytes) return;
    size += member.key().size();
    add_json_size(member.value(), size);
  }
}

void add_json_size(const Json& value, std::size_t& size) {
  constexpr std::size_t kBytesOfAValue = 8;
  size += kBytesOfAValue;
  if (const auto* text = value.if_string()) size += text->size();
  if (const JsonObject* map = value.if_object()) add_json_size(*map, size);
  const JsonArray* list = value.if_array();
  for (std::size_t i = 0; list != nullptr && i < list->size() && size < SideSequence::kLargeBytes; ++i)
    add_json_size((*list)[i], size);
}

}  // namespace

// What a thread or a posted job knows of the sequence, which may be gone by the time they run.
struct SideSequence::Link {
  std::mutex running;
  bool is_cut = false;  // Written on the loop, with the mutex held.
};

SideSequence::~SideSequence() {
  if (!link_) return;
  const std::scoped_lock lock(link_->running);
  link_->is_cut = true;
}

void SideSequence::run(std::size_t bytes, SideWork::Work piece) {
  if (is_busy_) {
    backlog_ += bytes;
    waiting_.push_back({bytes, std::move(piece)});
  } else if (bytes >= kLargeBytes) {
    hand_over(std::move(piece));
  } else {
    piece()();
  }
}

void SideSequence::then(EventLoop::Job job) {
  run(0, [job = std::move(job)]() mutable { return std::move(job); });
}

void SideSequence::hand_over(SideWork::Work piece) {
  is_busy_ = true;
  if (!link_) link_ = std::make_shared<Link>();
  threads_.submit({}, [this, link = link_, piece = std::move(piece)]() mutable -> EventLoop::Job {
    const std::scoped_lock lock(link->running);
    if (link->is_cut) return [] {};
    // What the piece holds is freed here too, since that can take as long as the work.
    EventLoop::Job job = std::exchange(piece, nullptr)();
    return [this, link, job = std::move(job)] {
      if (!link->is_cut) job();
      if (!link->is_cut) proceed();
    };
  });
}

void SideSequence::proceed() {
  const std::shared_ptr<Link> link = link_;
  for (std::size_t done = 0; !waiting_.empty();) {
    if (done >= kLargeBytes) {
      loop_.post([this, link] {
        if (!link->is_cut) proceed();
      });
      return;
    }
    Piece piece = std::move(waiting_.front());
    waiting_.pop_front();
    backlog_ -= piece.bytes;
    if (piece.bytes >= kLargeBytes) {
      hand_over(std::move(piece.work));
      return;
    }
    done += piece.bytes;
    piece.work()();
    if (link->is_cut) return;
  }
  is_busy_ = false;
}

std::size_t size_up_to_large(const Json& value) {
  std::size_t size = 0;
  add_json_size(value, size);
  return size;
}

std::size_t size_up_to_large(const JsonObject& value) {
  std::size_t size = 0;
  add_json_size(value, size);
  return size;
}

}  // namespace perdure
