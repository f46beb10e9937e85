#pragma once

#include <deque>
#include <map>

#include "operators/scoped_timer.hpp"
#include "scheduler/coordination/coordinator.hpp"

namespace perdure {

// The coordinator of a store that has a Membership, whose calls it makes beside the loop.
class SharedCoordinator final : public Coordinator {
 public:
  SharedCoordinator(Membership& membership, EventLoop& loop, Commits& commits, SideWork& side);
  SharedCoordinator(const SharedCoordinator&) = delete;
  SharedCoordinator& operator=(const SharedCoordinator&) = delete;
  ~SharedCoordinator() override;

  bool is_shared() const override { return true; }
  MemberId self() const override { return membership_.id(); }
  const std::vector<Member>& members() const override { return members_; }
  bool check_lease() override;
  void on(std::initializer_list<std::string_view> some_topics, const Handler& handler) override;
  void tell(MemberId to, std::string topic, std::string text) override;
  void lock(const std::string& name, std::function<void(LockPtr)> done) override;
  LockPtr lock_at_once(const std::string& name) override;
  std::shared_ptr<Subscription> subscribe(const std::string& subject, bool exact,
                                          std::function<void()> done) override;
  const ByName<std::vector<MemberId>>& subscribers() override;

 private:
  class StoredLock;
  class StoredSubscription;
  using Handle = std::weak_ptr<SharedCoordinator*>;

  LockPtr held(std::string_view name) const;
  LockPtr keep(const std::string& name, std::uint64_t turn);
  void hear(Notice notice);
  void hand_on_notices();
  void tell_handlers(const Notice& notice);
  void beat();

  Membership& membership_;
  EventLoop& loop_;
  Commits& commits_;
  SideWork& side_;
  std::vector<Member> members_;
  std::deque<Notice> notices_;  // The first waits for the members to be read, and the others for it.
  std::multimap<std::string, Handler, std::less<>> handlers_;
  ByName<std::weak_ptr<Lock>> locks_;
  ByName<std::vector<std::function<void(LockPtr)>>> locking_;
  std::uint64_t turns_ = 0;
  ByName<std::weak_ptr<Subscription>> subscriptions_;
  std::optional<ByName<std::vector<MemberId>>> subscribers_;
  ScopedTimer heartbeat_;
  // Locks and subscriptions that outlive this go with the lease.
  std::shared_ptr<SharedCoordinator*> alive_ = std::make_shared<SharedCoordinator*>(this);
};

}  // namespace perdure
