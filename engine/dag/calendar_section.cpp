#include "engine/dag/calendar_section.hpp"

#include <fmt/core.h>

#include "engine/schedule/cron.hpp"

namespace perdure {
namespace {

// What `parse` makes of the field's text. Nothing if the field is absent or wrong.
template <class T, class Parse>
std::optional<T> parse_calendar_key(const std::optional<DocField>& field, const Parse& parse) {
  const std::optional<std::string_view> text = field ? field->text() : std::nullopt;
  if (!field || !text) return std::nullopt;
  Result<T> parsed = parse(*text);
  if (parsed) return *std::move(parsed);
  field->error(fmt::format("is wrong: {}", parsed.error().message));
  return std::nullopt;
}

void check_schedule_fits(const Dag& dag, const DocField& field) {
  for (const auto& param : dag.params) {
    if (!param.value().is_null()) continue;
    field.error_at_key(fmt::format("starts runs with no value for the required param {}; give it a default",
                                   in_quotes(param.key())));
  }
  if (const auto cron = Cron::parse(field.node().text); cron && cron->matches_either_day()) {
    field.warning(
        "restricts both the day of the month and the day of the week, so it fires on days that match either");
  }
}

}  // namespace

void read_calendar(DagDraft& draft, DocSection& top) {
  const auto schedule = top.take_unless_null("schedule");
  const auto zone = top.take_unless_null("timezone");
  const auto start = top.take_unless_null("start_date");
  const auto end = top.take_unless_null("end_date");
  const auto catchup = top.take("catchup");

  Calendar& calendar = draft.dag.calendar;
  calendar.zone = parse_calendar_key<TimeZone>(zone, TimeZone::named).value_or(TimeZone());
  calendar.start = parse_calendar_key<Timestamp>(
      start, [&](std::string_view text) { return calendar.zone.start_of(text); });
  calendar.end =
      parse_calendar_key<Timestamp>(end, [&](std::string_view text) { return calendar.zone.end_of(text); });
  calendar.schedule = parse_calendar_key<Schedule>(
      schedule, [&](std::string_view text) { return Schedule::parse(text, calendar.zone, calendar.start); });
  calendar.catchup = catchup && catchup->boolean() == true;

  if (schedule && calendar.schedule) check_schedule_fits(draft.dag, *schedule);
  if (catchup && calendar.catchup && !(schedule && start)) {
    catchup->error_at_key(schedule ? R"(needs "start_date", the day to catch up from)"
                                   : R"(needs "schedule")");
  }
  if (!end || !calendar.end || !calendar.start) return;
  if (*calendar.end < *calendar.start) {
    end->error(R"(is before "start_date")");
  } else if (calendar.schedule && !calendar.latest_until(*calendar.end)) {
    end->warning("comes before the first tick, so the schedule never fires");
  }
}

}  // namespace perdure
