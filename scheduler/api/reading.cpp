// The routes that show runs.

#include <algorithm>

#include "engine/commands/answers.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/api/status_replies.hpp"
#include "scheduler/views/journal.hpp"

namespace perdure {
namespace {

struct ListedRun {
  RunSummary summary;
  bool is_active = false;

  bool looks_cut_off() const { return !is_active && has_work(summary); }
};

struct RunListing {
  std::vector<ListedRun> runs;
  Json next_cursor;
  std::map<RunState, std::uint64_t> counts;

  void note_those_driven_by(const Runtime& runtime) {
    for (ListedRun& run : runs)
      run.is_active |= run.looks_cut_off() && is_driven_here(runtime, run.summary.id);
  }
};

Result<RunListing> read_listing(const Store& store, const RunFilter& filter, bool is_in_daemon) {
  PERDURE_ASSIGN(RunPage page, read_page(store, filter));
  RunListing listing{.next_cursor = std::move(page.next_cursor)};
  PERDURE_ASSIGN(listing.counts, store.count(filter.dag));
  const OwnerReader owners(store, is_in_daemon);
  for (const RunSummary& run : page.runs) listing.runs.push_back({run, owners.is_driven_elsewhere(run)});
  return listing;
}

// A run that has ended since the page was read must not be shown as one that no process drives.
Result<RunListing> read_cut_off_again(RunReader& reader, const RunFilter& filter, RunListing listing) {
  for (ListedRun& run : listing.runs) {
    if (!run.looks_cut_off()) continue;
    PERDURE_ASSIGN(StoredRun now, reader.find(run.summary.id));
    run.summary = std::move(now.summary);
  }
  std::erase_if(listing.runs, [&](const ListedRun& run) {
    return !filter.states.empty() && std::ranges::count(filter.states, run.summary.state) == 0;
  });
  return listing;
}

std::string listing_text(const RunListing& listing) {
  JsonArray runs;
  for (const ListedRun& run : listing.runs) runs.emplace_back(summary_view(run.summary, run.is_active));
  JsonObject counts;
  for (const auto& [state, count] : listing.counts) {
    if (count > 0) counts[name_of(state)] = count;
  }
  return to_json(JsonObject{
      {"runs", std::move(runs)}, {"next_cursor", listing.next_cursor}, {"counts", std::move(counts)}});
}

// Replies with what `view(copy, reader)` returns.
template <class View>
void show_part_of_run(const Exchange& exchange, RequestReads& reads, const std::string& run_id, View view) {
  const auto read = [view = std::move(view)](RunCopy& copy, RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(JsonObject shown, view(copy, reader));
    return to_json(std::move(shown));
  };
  reads.request_about(
      run_id, read, [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
}

}  // namespace

Result<void> list_runs(Exchange& exchange, const Runtime& runtime, RequestReads& reads) {
  PERDURE_ASSIGN(RunFilter filter, take_run_filter(exchange.inputs, runtime.loop().now()));
  PERDURE_TRY(take_page(exchange.inputs, filter));
  PERDURE_TRY(exchange.inputs.finish());
  const auto send = [&runtime, reply = exchange.reply](Result<RunListing> listing) {
    if (!listing) return reply.send_read(listing.error());
    listing->note_those_driven_by(runtime);
    reply.send_read(listing_text(*listing));
  };
  const auto read = [&store = reads.store(), filter, is_in_daemon = runtime.keeps_time()](RunReader&) {
    return read_listing(store, filter, is_in_daemon);
  };
  reads.request(kAnyThread, read, [&runtime, &reads, filter, send](Result<RunListing> listing) {
    if (listing) listing->note_those_driven_by(runtime);
    if (!listing || std::ranges::none_of(listing->runs, &ListedRun::looks_cut_off))
      return send(std::move(listing));
    const auto again = [filter, first = *std::move(listing)](RunReader& reader) {
      return read_cut_off_again(reader, filter, first);
    };
    reads.request(kAnyThread, again, send);
  });
  return {};
}

Result<void> get_run(Exchange& exchange, StatusReplies& statuses) {
  PERDURE_ASSIGN(StatusRequest request, take_status_request(exchange));
  PERDURE_ASSIGN(request.wait, take_wait(exchange.inputs));
  request.scope.task = exchange.inputs.text("task");
  PERDURE_TRY(exchange.inputs.finish());
  statuses.show(exchange.ids[0], std::move(request));
  return {};
}

Result<void> get_journal(Exchange& exchange, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto view = [id = exchange.ids[1]](RunCopy& copy, RunReader& reader) -> Result<JsonObject> {
    PERDURE_ASSIGN(Task* const task, copy.run().find_task(id));
    PERDURE_TRY(copy.load_steps(reader, *task));
    return journal_view(copy.run(), *task);
  };
  show_part_of_run(exchange, reads, exchange.ids[0], view);
  return {};
}

Result<void> get_logs(Exchange& exchange, const Runtime& runtime, RequestReads& reads) {
  const std::uint64_t after = exchange.inputs.number("after").value_or(0);
  PERDURE_TRY(exchange.inputs.finish());
  const auto view = [&store = reads.store(), id = exchange.ids[1], after, is_in_daemon = runtime.keeps_time(),
                     is_here = is_driven_here(runtime, exchange.ids[0])](
                        RunCopy& copy, RunReader& reader) -> Result<JsonObject> {
    const RunSummary& summary = copy.stored().summary;
    PERDURE_ASSIGN(Task* const task, copy.run().find_task(id));
    PERDURE_ASSIGN(JsonArray entries, copy.log_of(reader, *task, after));
    return JsonObject{
        {"run_id", summary.id},
        {"task", task->id},
        {"state", name_of(task->state())},
        {"active",
         has_work(summary) && (is_here || OwnerReader(store, is_in_daemon).is_driven_elsewhere(summary))},
        {"entries", std::move(entries)}};
  };
  show_part_of_run(exchange, reads, exchange.ids[0], view);
  return {};
}

Result<void> get_interrupt(Exchange& exchange, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto id = parse_interrupt_id(exchange.ids[0]);
  if (!id) return no_such_interrupt(exchange.ids[0]);
  const auto view = [number = id->second](RunCopy& copy, RunReader& /*reader*/) -> Result<JsonObject> {
    PERDURE_TRY(task_to_answer(copy.run(), number));
    return interrupt_view(copy.run(), copy.run().interrupts[number - 1]);
  };
  show_part_of_run(exchange, reads, id->first, view);
  return {};
}

Result<void> list_interrupts(Exchange& exchange, RequestReads& reads) {
  RunFilter filter{.dag = exchange.inputs.text("dag"), .with_interrupts = true};
  PERDURE_TRY(take_page(exchange.inputs, filter));
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [&store = reads.store(), copies = reads.copies(),
                     filter](RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(const RunPage page, read_page(store, filter));
    JsonArray interrupts;
    for (const RunSummary& summary : page.runs) {
      auto copy = copies->take(reader, summary.id);
      if (!copy && copy.error().type == errors::kPurged) continue;  // Since it was listed.
      PERDURE_TRY(copy);
      const Run& run = (*copy)->run();
      for (const Interrupt& interrupt : run.interrupts) {
        if (!interrupt.closing) interrupts.emplace_back(interrupt_view(run, interrupt));
      }
      copies->give_back(*std::move(copy));
    }
    return to_json(JsonObject{{"interrupts", std::move(interrupts)}, {"next_cursor", page.next_cursor}});
  };
  // No run's id has a space.
  reads.request("all interrupts", read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure
