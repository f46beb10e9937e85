#include "scheduler/coordination/coordinator.hpp"

#include "scheduler/coordination/shared_coordinator.hpp"

namespace perdure {
namespace {

class LocalCoordinator final : public Coordinator {
 public:
  bool is_shared() const override { return false; }
  MemberId self() const override { return kNoMember; }
  const std::vector<Member>& members() const override { return members_; }
  bool check_lease() override { return true; }
  void on(std::initializer_list<std::string_view> /*topics*/, const Handler& /*handler*/) override {}
  void tell(MemberId /*to*/, std::string /*topic*/, std::string /*text*/) override {}
  void lock(const std::string& /*name*/, std::function<void(LockPtr)> done) override { done(lock_); }
  LockPtr lock_at_once(const std::string& /*name*/) override { return lock_; }
  std::shared_ptr<Subscription> subscribe(const std::string& /*subject*/, bool /*exact*/,
                                          std::function<void()> done) override {
    done();
    return nullptr;
  }
  const ByName<std::vector<MemberId>>& subscribers() override { return subscribers_; }

 private:
  const LockPtr lock_ = std::make_shared<Lock>();
  const std::vector<Member> members_;
  const ByName<std::vector<MemberId>> subscribers_;
};

}  // namespace

std::unique_ptr<Coordinator> make_coordinator(const Store& store, EventLoop& loop, Commits& commits,
                                              SideWork& side) {
  if (store.membership() == nullptr) return std::make_unique<LocalCoordinator>();
  return std::make_unique<SharedCoordinator>(*store.membership(), loop, commits, side);
}

Result<std::optional<Member>> other_holder(const Store& store, const std::string& name) {
  const Membership* membership = store.membership();
  if (membership == nullptr) return std::optional<Member>();
  PERDURE_ASSIGN(const MemberId holder, membership->holder(name));
  if (holder == kNoMember || holder == membership->id()) return std::optional<Member>();
  PERDURE_ASSIGN(const std::vector<Member> members, membership->members());
  const auto found = std::ranges::find(members, holder, &Member::id);
  return found == members.end() ? std::nullopt : std::optional(*found);
}

}  // namespace perdure
