#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "operators/scoped_timer.hpp"
#include "scheduler/runtime/side_reader.hpp"
#include "scheduler/views/run_copy.hpp"

namespace perdure {

// The key of a read that is short, and so need not queue behind others.
inline constexpr const char* kAnyThread = "";

// Where requests read files and the store: beside the loop, and once the store has all that was decided
// before. Reads with one key go one at a time, so many about one large run leave the other threads free.
class RequestReads {
 public:
  explicit RequestReads(Runtime& runtime) : runtime_(runtime), next_tidying_(runtime.loop()) {}

  // Calls `work(reader)` on another thread, and then `done` with its result on the loop.
  template <class Work, class Done>
  void request(std::string key, Work work, Done done) {
    read_when_durable(runtime_, threads, as_read(std::move(work), std::move(done)), std::move(key));
  }

  // The same for `work(copy, reader)`, which returns a Result and must leave the copy as the store has it.
  template <class Work, class Done>
  void request_about(const std::string& run_id, Work work, Done done) {
    using Value = std::invoke_result_t<Work&, RunCopy&, RunReader&>;
    auto read = [copies = copies_, run_id, work = std::move(work)](RunReader& reader) mutable -> Value {
      PERDURE_ASSIGN(std::unique_ptr<RunCopy> copy, copies->take(reader, run_id));
      Value value = work(*copy, reader);
      copies->give_back(std::move(copy));
      return value;
    };
    // The store has all of a run that is not in memory, so that need not wait for other runs' commits.
    const auto start = runtime_.is_in_use(run_id) ? read_when_durable : read_now;
    start(runtime_, threads, as_read(std::move(read), std::move(done)), run_id);
  }

  // These two are only for that other thread.
  std::shared_ptr<RunCopies> copies() const { return copies_; }
  const Store& store() const { return runtime_.store(); }

  SideReader* threads = nullptr;  // Without them, the runtime's own side work does the reads.

 private:
  template <class Work, class Done>
  SideReader::Read as_read(Work work, Done done) {
    const auto both = std::make_shared<std::pair<Work, Done>>(std::move(work), std::move(done));
    return [this, both](RunReader& reader) -> EventLoop::Job {
      using Value = decltype(both->first(reader));
      return [this, both, value = std::make_shared<Value>(both->first(reader))] {
        tidy_later();
        both->second(std::move(*value));
      };
    };
  }

  void tidy_later();

  Runtime& runtime_;
  std::shared_ptr<RunCopies> copies_ = std::make_shared<RunCopies>();
  ScopedTimer next_tidying_;
  bool will_tidy_ = false;
};

}  // namespace perdure
