#pragma once

#include <thread>

#include "journal/membership.hpp"
#include "journal/postgres/link.hpp"

namespace perdure {

// One process's membership. A thread of its own renews the lease, removes members whose leases have run out,
// and listens for notices.
class PgMember final : public Membership {
 public:
  // The link must outlive it.
  static Result<std::unique_ptr<PgMember>> join(PgLink& link, MemberKind kind, const std::string& name,
                                                Duration lease);

  PgMember(PgLink& link, Duration lease) : link_(link), lease_(lease) {}
  PgMember(const PgMember&) = delete;
  PgMember& operator=(const PgMember&) = delete;
  // Leaves, which frees all that it held at once.
  ~PgMember() override;

  MemberId id() const override { return id_; }
  bool has_lease() const override { return link_.has_lease(); }
  void listen(std::function<void(Notice)> listener) override;
  Result<std::vector<Member>> members() const override;
  Result<MemberId> take(const std::string& name, std::uint64_t turn) override;
  Result<MemberId> holder(const std::string& name) const override;
  Result<std::vector<RunOffer>> offers(const std::vector<std::string>& except_lanes,
                                       std::size_t limit) const override;
  Result<bool> share(const SlotShare& share) override;
  Result<std::map<std::string, SlotUse>> slot_use() const override;
  Result<void> watch(const std::string& subject, bool exact) override;
  Result<void> unwatch(const std::string& subject) override;
  std::vector<Watch> watches() const override;

  // Takes what begin_commit returned.
  void note_watches(std::string_view lines);

 private:
  Result<void, PgFault> start_listening();
  Result<void, PgFault> beat();
  void keep_up();
  void tell(Notice notice);

  PgLink& link_;
  const Duration lease_;
  MemberId id_ = kNoMember;
  std::unique_ptr<PgConnection> connection_;  // The thread's.
  int wake_ = -1;
  std::atomic<bool> is_leaving_ = false;
  std::thread thread_;
  mutable std::mutex mutex_;
  std::function<void(Notice)> listener_;
  std::vector<Watch> watches_;
};

// The lane that a new hold has: none unless it is a run's.
inline std::optional<std::string> first_lane_of(std::string_view hold) {
  return hold.starts_with(kRunLockPrefix) ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace perdure
