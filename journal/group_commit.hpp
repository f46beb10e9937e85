#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

#include "journal/committer.hpp"

namespace perdure {

// Commits on a journal thread, which writes whatever is waiting as one synced batch.
class GroupCommit final : public Committer {
 public:
  // Queues a job on the event loop, behind the one that is running. It is called from both threads.
  using Post = std::function<void(std::function<void()>)>;

  // A batch stops growing at either bound. The writes of one turn of the loop are never split.
  static constexpr std::size_t kBatchWrites = 4096;
  static constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;

  // The store, and whatever `post` uses, must outlive this.
  GroupCommit(Store& store, Post post);
  // Waits until all that was submitted is written. Callbacks that have not run yet never do, and jobs left
  // on the loop may be run or dropped.
  ~GroupCommit() override;
  GroupCommit(const GroupCommit&) = delete;
  GroupCommit& operator=(const GroupCommit&) = delete;

  void submit(Write write, std::function<void(Result<WriteOutcome>)> done) override;
  // It is made on the journal thread.
  void make_and_submit(const std::function<Write()>& make,
                       std::function<void(Result<WriteOutcome>)> done) override;
  // Reports an error if any commit before it has failed.
  void barrier(std::function<void(Result<void>)> done) override;

  // Successful commits so far, and the writes in them. Any thread may ask.
  std::uint64_t syncs() const;
  std::uint64_t writes() const;

 private:
  class Queue;

  std::shared_ptr<Queue> queue_;  // Posted jobs hold it weakly.
  std::thread journal_thread_;
};

}  // namespace perdure
