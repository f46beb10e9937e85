#include "scheduler/commands/request_reads.hpp"

namespace perdure {

void RequestReads::tidy_later() {
  constexpr Duration kKeptUnusedFor = std::chrono::seconds(30);  // At least, and twice that at most.
  if (will_tidy_ || copies_->is_empty()) return;
  will_tidy_ = true;
  next_tidying_.start(kKeptUnusedFor, [this] {
    const auto drop = [copies = copies_](RunReader& /*reader*/) { return copies->drop_unused(); };
    request(kAnyThread, drop, [this](bool has_any) {
      will_tidy_ = false;
      if (has_any) tidy_later();
    });
  });
}

}  // namespace perdure
