#pragma once

// What lets several processes share one store. Each is a member for as long as it renews its lease, by the
// store's clock. Once that has run out the store refuses its commits, and all that it held is free.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/base/names.hpp"
#include "engine/base/result.hpp"
#include "engine/base/time.hpp"

namespace perdure {

using MemberId = std::uint64_t;  // Never used twice.
inline constexpr MemberId kNoMember = 0;

// A daemon takes on the runs that are offered. A worker drives only its own, and a reader none.
enum class MemberKind : std::uint8_t { kDaemon, kWorker, kReader };
constexpr auto names_of(MemberKind) { return names("daemon", "worker", "reader"); }

struct Member {
  MemberId id = kNoMember;
  MemberKind kind = MemberKind::kReader;
  std::string name;  // For people.
};

// A lock is a name that one member at a time may have. That of a run makes the member its owner, and is on
// offer to the daemons whenever nobody has it and it has not been dropped.
inline constexpr std::string_view kRunLockPrefix = "run/";
inline std::string lock_of_run(std::string_view run_id) { return std::string(kRunLockPrefix).append(run_id); }

// The metadata keys of the runs that are `waiting` and need an owner all the same. Of a million waiting runs,
// a daemon that starts reads only these.
inline constexpr std::string_view kPlacedPrefix = "placed/";

// Offers are taken oldest first, and a daemon passes over the lanes that it has no room for. What a member
// had when it went is offered in the empty lane, as the oldest.
struct Offer {
  std::string lane;
  Timestamp age;
};

struct RunOffer {
  std::string run_id;
  std::string lane;
};

// Changes a lock with the commit. Only kTake applies to one that the member does not have under this turn.
struct SetLock {
  enum class Change : std::uint8_t {
    kTake,   // Of a name that nobody can know yet.
    kDrop,   // A run has no work left.
    kLeave,  // A run stays on offer as it was.
    kOffer,
  };
  std::string name;
  std::uint64_t turn = 0;
  Change change = Change::kDrop;
  Offer offer;
};

// Members get these in the order of their commits, their own included. Nothing keeps them.
struct Notice {
  std::string topic;  // One word.
  std::string text;
};

// The topics of the store's own notices.
namespace topics {
inline constexpr const char* kMembers = "members";  // One has come or gone.
inline constexpr const char* kGap = "gap";      // Notices were missed, or a member died before sending them.
inline constexpr const char* kWork = "work";    // A run is on offer.
inline constexpr const char* kSlots = "slots";  // A slot that somebody waits for may be free.
inline constexpr const char* kLost = "lost";    // This member's lease has ended. The text says why.
}  // namespace topics
// The text of a gap if it was this member that could not listen.
inline constexpr const char* kGapOfOwn = "own";

// Sends a notice with the commit, to one member or with kNoMember to all.
struct Announce {
  MemberId to = kNoMember;
  Notice notice;
};

using ClusterWrite = std::variant<SetLock, Announce>;

// A member's part in a limit that all share.
struct SlotShare {
  struct Request {
    std::uint64_t size = 0;  // Of the limit.
    std::int64_t rank = 0;   // The lowest goes first, and then the oldest.
    Timestamp age;
  };
  std::string semaphore;
  std::uint64_t used = 0;
  std::uint64_t queued = 0;        // Only for showing.
  std::optional<Request> request;  // For one more. If it is refused it keeps its place, until the next share.
};

struct SlotUse {
  std::uint64_t used = 0;
  std::uint64_t queued = 0;
};

struct Watch {
  MemberId member = kNoMember;
  std::string subject;
};

// Any thread may use it. Changes are on disk when they return. Errors are errors::kStore.
class Membership {
 public:
  virtual ~Membership() = default;

  virtual MemberId id() const = 0;
  // By this machine's clock, with a margin. Once false it stays so.
  virtual bool has_lease() const = 0;
  // The listener runs on another thread. When this returns, an earlier one no longer does.
  virtual void listen(std::function<void(Notice)> listener) = 0;
  virtual Result<std::vector<Member>> members() const = 0;

  // Takes the lock unless another member has it, and returns who has it now. `turn` must rise.
  virtual Result<MemberId> take(const std::string& name, std::uint64_t turn) = 0;
  virtual Result<MemberId> holder(const std::string& name) const = 0;
  // The oldest.
  virtual Result<std::vector<RunOffer>> offers(const std::vector<std::string>& except_lanes,
                                               std::size_t limit) const = 0;

  // Returns whether the request was granted; then the member has one slot more than `used`.
  virtual Result<bool> share(const SlotShare& share) = 0;
  virtual Result<std::map<std::string, SlotUse>> slot_use() const = 0;

  // With `exact`, every commit that this member cannot read afterwards finds the watch. That holds commits up
  // for a moment. A subject is one line.
  virtual Result<void> watch(const std::string& subject, bool exact) = 0;
  virtual Result<void> unwatch(const std::string& subject) = 0;
  // Those of the other members, as this member's latest commit found them.
  virtual std::vector<Watch> watches() const = 0;
};

}  // namespace perdure
