#include "journal/group_commit.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <iterator>
#include <mutex>

#include "engine/base/overloaded.hpp"

namespace perdure {
namespace {

std::size_t payload_bytes(const Write& write) {
  return std::visit(Overloaded{[](const Append& append) {
                                 std::size_t bytes = append.summary ? append.summary->details.size() : 0;
                                 for (const StoredRecord& record : append.records) {
                                   bytes += record.content ? record.content->bytes.size() : 0;
                                 }
                                 return bytes;
                               },
                               [](const SetMetadata& set) { return set.value ? set.value->size() : 0; },
                               [](const PostMessage& post) { return post.body.size(); },
                               [](const auto& /*small*/) { return std::size_t{0}; }},
                    write);
}

}  // namespace

// Writes gather on the loop, and a posted job hands them over, so the journal thread never sees half of a
// job's writes. Callbacks never leave the loop's thread.
class GroupCommit::Queue : public std::enable_shared_from_this<Queue> {
 public:
  using WriteDone = std::function<void(Result<WriteOutcome>)>;
  using BarrierDone = std::function<void(Result<void>)>;

  Queue(Store& store, Post post) : store_(store), post_(std::move(post)) {}

  void submit(Write write, WriteDone done) {
    gathering_.bytes += payload_bytes(write);
    gathering_.writes.push_back(std::move(write));
    waiters_.emplace_back(std::in_place_type<WriteDone>, std::move(done));
    post_hand_over();
  }

  void make_and_submit(std::function<Write()> make, WriteDone done) {
    gathering_.bytes += kBatchBytes;
    gathering_.unmade.emplace_back(gathering_.writes.size(), std::move(make));
    submit(Append(), std::move(done));
  }

  void barrier(BarrierDone done) {
    waiters_.emplace_back(std::in_place_type<BarrierDone>, std::move(done));
    post_hand_over();
  }

  void close() {
    hand_over();
    waiters_.clear();
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    wake_.notify_one();
  }

  // The journal thread.
  void write_until_closed() {
    for (Group batch = next_batch(); !batch.writes.empty(); batch = next_batch()) {
      for (auto& [index, make] : batch.unmade) batch.writes[index] = std::exchange(make, nullptr)();
      auto outcomes = store_.commit(batch.writes);
      const std::size_t count = batch.writes.size();
      if (outcomes) {
        ++syncs;
        writes += count;
      }
      post_([weak = weak_from_this(), count, outcomes = std::move(outcomes)] {
        if (const auto self = weak.lock()) self->report(count, outcomes);
      });
    }
  }

  std::atomic<std::uint64_t> syncs = 0;
  std::atomic<std::uint64_t> writes = 0;

 private:
  struct Group {
    std::vector<Write> writes;
    std::vector<std::pair<std::size_t, std::function<Write()>>> unmade;  // By their index in `writes`.
    std::size_t bytes = 0;
  };

  void post_hand_over() {
    if (std::exchange(hand_over_posted_, true)) return;
    post_([weak = weak_from_this()] {
      const auto self = weak.lock();
      if (!self) return;
      self->hand_over_posted_ = false;
      self->hand_over();
      self->pass_barriers();
    });
  }

  void hand_over() {
    if (gathering_.writes.empty()) return;
    {
      const std::scoped_lock lock(mutex_);
      handed_over_.push_back(std::exchange(gathering_, {}));
    }
    wake_.notify_one();
  }

  // Empty once the queue is closed and drained.
  Group next_batch() {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return closed_ || !handed_over_.empty(); });
    Group batch;
    while (!handed_over_.empty() && batch.writes.size() < kBatchWrites && batch.bytes < kBatchBytes) {
      batch.bytes += handed_over_.front().bytes;
      for (auto& [index, make] : handed_over_.front().unmade)
        batch.unmade.emplace_back(batch.writes.size() + index, std::move(make));
      std::ranges::move(handed_over_.front().writes, std::back_inserter(batch.writes));
      handed_over_.pop_front();
    }
    return batch;
  }

  // Any callback may destroy the GroupCommit, which empties `waiters_`.
  void report(std::size_t count, const Result<std::vector<WriteOutcome>>& outcomes) {
    pass_barriers();
    if (!outcomes && health_) health_ = outcomes.error();
    for (std::size_t i = 0; i < count && !waiters_.empty(); ++i) {
      next_waiter<WriteDone>()(outcomes ? Result<WriteOutcome>((*outcomes)[i]) : outcomes.error());
      pass_barriers();
    }
  }

  void pass_barriers() {
    while (!waiters_.empty() && std::holds_alternative<BarrierDone>(waiters_.front())) {
      next_waiter<BarrierDone>()(health_);
    }
  }

  template <class Done>
  Done next_waiter() {
    Done done = std::get<Done>(std::move(waiters_.front()));
    waiters_.pop_front();
    return done;
  }

  Store& store_;
  const Post post_;

  // The loop's own.
  Group gathering_;
  bool hand_over_posted_ = false;
  std::deque<std::variant<WriteDone, BarrierDone>> waiters_;
  Result<void> health_;

  // Shared between the threads.
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Group> handed_over_;
  bool closed_ = false;
};

GroupCommit::GroupCommit(Store& store, Post post)
    : queue_(std::make_shared<Queue>(store, std::move(post))),
      journal_thread_([queue = queue_.get()] { queue->write_until_closed(); }) {}

GroupCommit::~GroupCommit() {
  queue_->close();
  journal_thread_.join();
}

void GroupCommit::submit(Write write, std::function<void(Result<WriteOutcome>)> done) {
  queue_->submit(std::move(write), std::move(done));
}

void GroupCommit::make_and_submit(const std::function<Write()>& make,
                                  std::function<void(Result<WriteOutcome>)> done) {
  queue_->make_and_submit(make, std::move(done));
}

void GroupCommit::barrier(std::function<void(Result<void>)> done) { queue_->barrier(std::move(done)); }

std::uint64_t GroupCommit::syncs() const { return queue_->syncs; }
std::uint64_t GroupCommit::writes() const { return queue_->writes; }

}  // namespace perdure
