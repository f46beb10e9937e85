#include "tests/engine/dag_files.hpp"

namespace perdure {
namespace {

TEST(DagScheduling, ReadsTheCalendarAndBounds) {
  const Dag written = valid_dag(R"(
schedule: every 36h
timezone: Europe/Berlin
start_date: 2026-03-01
end_date: 2026-03-02
catchup: true
max_active_runs: 1
max_active_tasks: 3
timeout: 2h
tasks: {a: {value: 1}})");
  for (const Dag& dag : {written, **restore_dag(written.source)}) {
    const Calendar& calendar = dag.calendar;
    EXPECT_EQ(calendar.next_after(Timestamp()), *parse_timestamp("2026-03-01T00:00:00+01:00"));
    EXPECT_EQ(calendar.latest_until(Timestamp::max()), *parse_timestamp("2026-03-02T12:00:00+01:00"));
    EXPECT_TRUE(calendar.catchup);
    EXPECT_EQ(dag.max_active_runs, 1U);
    EXPECT_EQ(dag.max_active_tasks, 3U);
    EXPECT_EQ(dag.timeout, std::chrono::hours(2));
  }
  EXPECT_FALSE(valid_dag("schedule: null\nparams: {p: null}\ntasks: {a: {value: 1}}").calendar.schedule);
}

TEST(DagScheduling, RefusesABadCalendar) {
  expect_dags_refused(
      {
          {"schedule: 0 0 30 2 *", "1:11", "never fires"},
          {"schedule: */5 * * * *", "1:11", "put the schedule in quotes"},
          {"schedule: @daily", "1:11", "put the schedule in quotes"},
          {"schedule_interval: '@daily'", "1:1", "did you mean \"schedule\""},
          {"timezone: Berlin", "1:11", "did you mean \"Europe/Berlin\""},
          {"start_date: 2026-13-01\nschedule: every 1h\ncatchup: true", "1:13", "not a date"},
          {"end_date: 2026-03-01\nstart_date: 2026-03-02", "1:11", "is before \"start_date\""},
          {"catchup: true\nschedule: every 1h", "1:1", "needs \"start_date\""},
          {"catchup: true\nstart_date: 2026-03-02", "1:1", "needs \"schedule\""},
          {"schedule: every 1h\nparams: {order: null}", "1:1", "required param \"order\""},
          {"max_active_runs: 0", "1:18", "from 1 to"},
          {"max_active_tasks: 0", "1:19", "from 1 to"},
          {"timeout: 0", "1:10", "longer than zero"},
      },
      "\ntasks: {a: {value: 1}}");
}

TEST(DagScheduling, WarnsOfSurprisingSchedules) {
  const auto lines = [](const std::string& keys) {
    return problem_lines(compile_dag_text(keys + "\ntasks: {a: {value: 1}}"));
  };
  EXPECT_TRUE(contains(lines("schedule: 0 0 1-7 * mon"), "1:11: warning: \"schedule\" restricts both"));
  EXPECT_EQ(lines("schedule: 0 0 * * mon\nstart_date: 2026-03-02\nend_date: 2026-03-02"), "");
  EXPECT_TRUE(contains(lines("schedule: 0 0 * * mon\nstart_date: 2026-03-03\nend_date: 2026-03-08"),
                       "3:11: warning: \"end_date\" comes before the first tick"));
}

TEST(DagScheduling, ReadsTaskKeys) {
  const Dag dag = valid_dag(R"(
defaults: {pool: db, priority: -5}
tasks:
  a: {shell: x, poll: 5m, for_each: [1, "{{ run.id }}"], when: run.id != ''}
  b:
    depends_on: a
    for_each: "{{ tasks.a.instances }}"
    for_each_key: "n{{ item.item }}"
    when: item.state == 'failed'
    value: "{{ item }}"
    pool: null
    priority: 1000000)");
  const TaskDef& a = dag.tasks.at(0);
  const TaskDef& b = dag.tasks.at(1);
  EXPECT_EQ(std::tie(a.pool, a.priority, a.when_reads_item), std::tuple(std::string("db"), -5, false));
  EXPECT_EQ(std::tie(b.pool, b.priority, b.when_reads_item), std::tuple(std::string(), 1'000'000, true));
  EXPECT_EQ(a.poll, std::chrono::minutes(5));
  EXPECT_EQ(template_outline(b.for_each.value_or(ForEachDef()).key.value_or(Template())), "n<item.item>");
  EXPECT_EQ(b.reads, std::vector<std::string>{"a"});
}

TEST(DagScheduling, RefusesBadTaskKeys) {
  const std::string task = "tasks:\n  a:\n    value: 1\n    ";
  expect_dags_refused({
      {task + "for_each: 3", "4:15", "must be a list"},
      {task + "for_each: {a: 1}", "4:15", "must be a list"},
      {task + "for_each: tasks.b.output", "4:15", R"(write "{{ ... }}" around it)"},
      {task + "for_each: orders", "4:15", "must be a list"},
      {task + "for_each: 'x{{ run.id }}'", "4:15", "must be a list"},
      {task + "for_each: '{{ item }}'", "4:19", "cannot read item"},
      {task + "for_each: '{{ secrets.A }}'", "4:19", "would be stored"},
      {task + "for_each_key: '{{ item }}'", "4:5", "applies only to tasks with \"for_each\""},
      {task + "for_each_key: id\n    for_each: []", "4:19", "must read item"},
      {task + "when: item > 1", "4:11", "no \"for_each\""},
      {task + "poll: 1s", "4:5", "applies only to command"},
      {task + "pool: a b", "4:11", "not a valid name"},
      {task + "priority: 1.5", "4:15", "whole number"},
      {task + "priority: -1000001", "4:15", "whole number"},
      {"tasks: {a: {shell: x, poll: 0s}}", "1:29", "longer than zero"},
      {"tasks: {a: {shell: 'echo {{ item }}', for_each: [1]}}", "1:26", "takes no templates"},
      {"tasks: {a: {value: 1}, b: {depends_on: a,\n value: '{{ tasks.a.instances }}'}}", "2:13",
       "has instances"},
      {"defaults: {env: {A: '{{ item }}'}}\ntasks: {a: {shell: x, for_each: [1]}, b: {shell: x}}", "1:25",
       "task \"b\" reads item"},
  });
}

TEST(DagScheduling, ItemsAtTheirBoundary) {
  std::string text = "tasks: {a: {value: 1, for_each: [";
  for (std::size_t i = 0; i < Limits::kItems; ++i) text += "1,";
  EXPECT_TRUE(valid_dag(text + "]}}").tasks.at(0).for_each);
  expect_dags_refused({{text + "1]}}", "1:33", "the most is 100000"}});
}

constexpr std::string_view kAgentsForInstances = R"(models: {m: {api: scripted, answers: [x]}}
tools: {pay: {command: [x, "{{ item.id }}"]}, look: {shell: x, effect: read}}
agents: {inner: {model: m, tools: pay}, payer: {model: m, tools: inner}, reader: {model: m, tools: look}}
tasks:
  a: )";

TEST(DagScheduling, OnlyInstancesReachAToolThatReadsItem) {
  const std::string keyed = std::string(kAgentsForInstances) +
                            "{agent: payer, prompt: p, for_each: [], for_each_key: '{{ item.id }}'}";
  EXPECT_EQ(problem_lines(compile_dag_text(keyed + "\n  b: {agent: reader, prompt: p}")), "");
  expect_dags_refused({{keyed + "\n  b: {agent: payer, prompt: p}", "2:32", "task \"b\" reads item"}});
}

TEST(DagScheduling, WarnsOfEffectsInInstancesWithoutKeys) {
  const auto lines = [](const std::string& keys) {
    return problem_lines(compile_dag_text(std::string(kAgentsForInstances) + "{for_each: [], " + keys + "}"));
  };
  EXPECT_TRUE(
      contains(lines("agent: payer, prompt: p"),
               R"(5:17: warning: task "a": "for_each" has no "for_each_key", and the task can call "pay")"));
  EXPECT_TRUE(contains(lines("shell: x, effect: idempotent"), "passes for a new one"));
  EXPECT_EQ(lines("agent: reader, prompt: p") + lines("shell: x"), "");
}

}  // namespace
}  // namespace perdure
