#include "journal/postgres/member.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <charconv>

#include "engine/base/text.hpp"
#include "journal/postgres/notices.hpp"

namespace perdure {
namespace {

// A member gives up a fifth of its lease before the others may take over, to have stopped its calls by then.
Duration own_part_of(Duration lease) { return lease - (lease / 5); }
Duration time_between_beats(Duration lease) { return std::min<Duration>(lease / 5, std::chrono::seconds(1)); }

}  // namespace

Result<std::unique_ptr<PgMember>> PgMember::join(PgLink& link, MemberKind kind, const std::string& name,
                                                 Duration lease) {
  auto member = std::make_unique<PgMember>(link, lease);
  PERDURE_TRY(link.run(PgStatement("SELECT perdure.remove_expired()")));
  const Duration asked_at = PgLink::uptime();
  PERDURE_ASSIGN(
      const PgRows joined,
      link.run(PgStatement(
          "INSERT INTO perdure.members (kind, name, expires_at) VALUES (encode($1, 'escape'), $2, "
          "clock_timestamp() + $3 * interval '1 microsecond') RETURNING id, perdure.tell('members')",
          {name_of(kind), name, lease.count()})));
  member->id_ = joined.number(0, 0);
  if (const auto listening = member->start_listening(); !listening) return link.error_of(listening.error());
  member->wake_ = ::eventfd(0, EFD_CLOEXEC);
  if (member->wake_ < 0) return Error{errors::kStore, "too many files are open to use the store"};
  link.extend_lease(asked_at + own_part_of(lease));
  member->thread_ = std::thread([self = member.get()] { self->keep_up(); });
  return member;
}

PgMember::~PgMember() {
  constexpr Duration kTimeToLeave = std::chrono::seconds(2);
  is_leaving_ = true;
  link_.extend_lease(PgLink::uptime() + std::min(kTimeToLeave, own_part_of(lease_)));
  if (thread_.joinable()) {
    ::eventfd_write(wake_, 1);
    thread_.join();
  }
  if (wake_ >= 0) ::close(wake_);
  // If this fails, the lease runs out.
  if (id_ != kNoMember)
    static_cast<void>(link_.run_once(PgStatement("SELECT perdure.remove_member($1)", {id_})));
}

Result<void, PgFault> PgMember::start_listening() {
  PERDURE_ASSIGN(auto connection, link_.connect());
  PERDURE_TRY(connection->run_script(
      fmt::format("LISTEN {}; LISTEN {}", notice_channel(kNoMember), notice_channel(id_))));
  connection_ = std::move(connection);
  return {};
}

// The lease counts from before the request, so it ends here no later than in the database.
Result<void, PgFault> PgMember::beat() {
  if (!connection_) {
    PERDURE_TRY(start_listening());
    tell({topics::kGap, kGapOfOwn});
  }
  const Duration asked_at = PgLink::uptime();
  PERDURE_TRY(connection_->run(PgStatement("SELECT perdure.renew($1, $2)", {id_, lease_.count()})));
  if (!is_leaving_) link_.extend_lease(asked_at + own_part_of(lease_));
  PERDURE_TRY(connection_->run(PgStatement("SELECT perdure.remove_expired()")));
  return {};
}

void PgMember::keep_up() {
  NoticeReader reader;
  Duration next_beat = PgLink::uptime() + time_between_beats(lease_);
  const auto take_turn = [&]() -> Result<void, PgFault> {
    if (!connection_ || PgLink::uptime() >= next_beat) {
      PERDURE_TRY(beat());
      next_beat = PgLink::uptime() + time_between_beats(lease_);
    }
    PERDURE_ASSIGN(const auto payloads, connection_->notifications(next_beat - PgLink::uptime(), wake_));
    for (const std::string& payload : payloads) {
      if (std::optional<Notice> notice = reader.take(payload)) tell(*std::move(notice));
    }
    return {};
  };
  while (!is_leaving_ && link_.has_lease()) {
    const auto taken = take_turn();
    if (taken) continue;
    connection_.reset();
    reader = {};
    if (const auto passed = link_.get_over(taken.error()); !passed) link_.end_lease(taken.error().message);
  }
  if (!is_leaving_) tell({topics::kLost, link_.end_lease("").message});
}

void PgMember::listen(std::function<void(Notice)> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

void PgMember::tell(Notice notice) {
  const std::scoped_lock lock(mutex_);
  if (listener_) listener_(std::move(notice));
}

Result<std::vector<Member>> PgMember::members() const {
  PERDURE_ASSIGN(const PgRows rows,
                 link_.run(PgStatement("SELECT id, kind, name FROM perdure.members ORDER BY id")));
  std::vector<Member> all;
  all.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) {
    all.push_back({rows.number(row, 0),
                   from_name<MemberKind>(rows.bytes(row, 1)).value_or(MemberKind::kReader),
                   std::string(rows.bytes(row, 2))});
  }
  return all;
}

Result<MemberId> PgMember::take(const std::string& name, std::uint64_t turn) {
  const PgStatement statement("SELECT perdure.take($1, $2, $3, $4)", {id_, name, turn, first_lane_of(name)});
  for (;;) {
    PERDURE_ASSIGN(const PgRows rows, link_.run(statement));
    if (rows.number(0, 0) != kNoMember) return rows.number(0, 0);
  }
}

Result<MemberId> PgMember::holder(const std::string& name) const {
  PERDURE_ASSIGN(const PgRows rows,
                 link_.run(PgStatement("SELECT member FROM perdure.holds WHERE name = $1", {name})));
  return rows.size() == 0 ? kNoMember : rows.number(0, 0);
}

Result<std::vector<RunOffer>> PgMember::offers(const std::vector<std::string>& except_lanes,
                                               std::size_t limit) const {
  PgStatement statement("SELECT name, lane FROM perdure.holds WHERE member IS NULL", {limit});
  PgTable lanes;
  for (const std::string& lane : except_lanes) lanes.add({lane});
  if (!lanes.empty()) statement.text += fmt::format(" AND lane <> ALL ({})", statement.add(lanes));
  statement.text += " ORDER BY age, name LIMIT $1";
  PERDURE_ASSIGN(const PgRows rows, link_.run(statement));
  std::vector<RunOffer> found;
  found.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row)
    found.push_back(
        {std::string(rows.bytes(row, 0).substr(kRunLockPrefix.size())), std::string(rows.bytes(row, 1))});
  return found;
}

Result<bool> PgMember::share(const SlotShare& share) {
  const auto requested = [&](auto SlotShare::Request::* field) {
    return share.request ? std::optional(*share.request.*field) : std::nullopt;
  };
  PERDURE_ASSIGN(const PgRows rows,
                 link_.run(PgStatement(
                     "SELECT perdure.share($1, $2, $3, $4, $5, $6, $7)",
                     {id_, share.semaphore, share.used, share.queued, requested(&SlotShare::Request::size),
                      requested(&SlotShare::Request::rank), requested(&SlotShare::Request::age)})));
  return rows.number(0, 0) == 1;
}

Result<std::map<std::string, SlotUse>> PgMember::slot_use() const {
  PERDURE_ASSIGN(const PgRows rows, link_.run(PgStatement("SELECT gate, used, queued FROM perdure.slots")));
  std::map<std::string, SlotUse> use;
  for (int row = 0; row < rows.size(); ++row) {
    SlotUse& sum = use[std::string(rows.bytes(row, 0))];
    sum.used += rows.number(row, 1);
    sum.queued += rows.number(row, 2);
  }
  return use;
}

Result<void> PgMember::watch(const std::string& subject, bool exact) {
  PERDURE_TRY(link_.run(PgStatement("SELECT perdure.watch($1, $2, $3)", {id_, subject, exact})));
  return {};
}

Result<void> PgMember::unwatch(const std::string& subject) {
  PERDURE_TRY(link_.run(
      PgStatement("DELETE FROM perdure.watches WHERE member = $1 AND subject = $2", {id_, subject})));
  return {};
}

std::vector<Watch> PgMember::watches() const {
  const std::scoped_lock lock(mutex_);
  return watches_;
}

void PgMember::note_watches(std::string_view lines) {
  std::vector<Watch> found;
  for (const std::string& line : split(lines, '\n')) {
    Watch& watch = found.emplace_back(Watch{.subject = line.substr(line.find(' ') + 1)});
    std::from_chars(line.data(), line.data() + line.size(), watch.member);
  }
  const std::scoped_lock lock(mutex_);
  watches_ = std::move(found);
}

}  // namespace perdure
