#pragma once

// A shared store with the rules of journal/postgres/schema_1.sql, on the simulation's clock.

#include <set>

#include "journal/memory/memory_store.hpp"
#include "tests/simulation/chronicle.hpp"
#include "tests/simulation/climate.hpp"
#include "tests/stories/fake_loop.hpp"

namespace perdure {

inline constexpr Duration kSimulatedLease = std::chrono::seconds(15);

class SimulatedDatabase {
 public:
  struct Seat {
    Member member;
    Timestamp expires_at;
    std::function<void(Notice)> listener;
    bool is_deaf = false;  // Its connection for notices is broken.
  };
  struct Held {
    MemberId member = kNoMember;
    std::uint64_t turn = 0;
    Offer offer;
  };

  SimulatedDatabase(FakeLoop& world, Dice& chance, Sabotage broken, Chronicle& account)
      : clock(world), dice(chance), sabotage(broken), chronicle(account) {}

  MemberId join();
  bool is_member(MemberId id) const { return seats.contains(id) && seats.at(id).expires_at > clock.now(); }
  void remove(MemberId id);
  void remove_expired();
  void send(MemberId to, const Notice& notice);
  Result<std::vector<WriteOutcome>> commit(MemberId by, const std::vector<Write>& writes);

  FakeLoop& clock;
  Dice& dice;
  const Sabotage sabotage;
  Chronicle& chronicle;
  const std::unique_ptr<Store> store = make_memory_store();
  std::map<MemberId, Seat> seats;
  std::map<std::string, Held> holds;
  std::map<std::pair<std::string, MemberId>, SlotShare> slots;
  std::set<std::pair<MemberId, std::string>> watches;
  std::function<void(const std::vector<Write>&)> on_commit;

 private:
  void change(MemberId by, const SetLock& hold);

  MemberId last_member_ = 0;
  Timestamp last_delivery_;
};

// One process's view of it. A commit takes a while, and goes on if the process is stopped or dies meanwhile.
class SimulatedMember final : public Store, public Membership, public Committer {
 public:
  SimulatedMember(SimulatedDatabase& database, FakeLoop& own_loop, Duration longest_commit);
  SimulatedMember(const SimulatedMember&) = delete;
  SimulatedMember& operator=(const SimulatedMember&) = delete;
  ~SimulatedMember() override { listen(nullptr); }

  void renew();
  bool is_on_loop = false;  // Then it must not be read, nor asked anything.

  Result<std::vector<WriteOutcome>> commit(std::span<const Write> writes) override {
    return database_.commit(id_, {writes.begin(), writes.end()});
  }
  Result<std::optional<StoredRun>> find(std::string_view id) const override { return stored().find(id); }
  Result<std::vector<RunSummary>> list(const RunFilter& filter) const override {
    return stored().list(filter);
  }
  Result<std::map<RunState, std::uint64_t>> count(std::optional<std::string_view> dag) const override {
    return stored().count(dag);
  }
  Result<std::vector<StoredRecord>> read(std::string_view id, Channel channel, TaskNumber task,
                                         std::uint64_t after) const override {
    return stored().read(id, channel, task, after);
  }
  Result<std::optional<Trail>> read_trail(std::string_view id) const override {
    return stored().read_trail(id);
  }
  Result<std::optional<std::string>> metadata(std::string_view name) const override {
    return stored().metadata(name);
  }
  Result<std::map<std::string, std::string>> metadata_from(std::string_view prefix, std::string_view from,
                                                           std::size_t limit) const override {
    return stored().metadata_from(prefix, from, limit);
  }
  Result<std::vector<Message>> mailbox(std::string_view id) const override { return stored().mailbox(id); }
  Result<std::map<std::string, std::string>> metadata_before(std::string_view prefix,
                                                             std::optional<std::string_view> before,
                                                             std::size_t limit) const override {
    return stored().metadata_before(prefix, before, limit);
  }
  Result<std::vector<std::string>> runs_with_mail() const override { return stored().runs_with_mail(); }
  Result<void> reclaim() const override { return {}; }
  Result<std::uint64_t> back_up(const std::string& folder, Timestamp now) const override {
    return stored().back_up(folder, now);
  }
  Membership* membership() const override { return self_; }

  MemberId id() const override { return id_; }
  bool has_lease() const override;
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

  void submit(Write write, std::function<void(Result<WriteOutcome>)> done) override;
  void barrier(std::function<void(Result<void>)> done) override;

 private:
  using Outcomes = Result<std::vector<WriteOutcome>>;

  void check_is_aside() const;
  const Store& stored() const {
    check_is_aside();
    return *database_.store;
  }
  void wait(std::function<void(const Outcomes&)> done);
  void send_batch();

  SimulatedDatabase& database_;
  FakeLoop& loop_;
  const Duration longest_commit_;
  const MemberId id_;
  Membership* const self_ = this;
  Timestamp own_deadline_;
  std::vector<Write> gathering_;
  std::vector<std::function<void(const Outcomes&)>> waiters_;
  bool is_busy_ = false;
};

}  // namespace perdure
