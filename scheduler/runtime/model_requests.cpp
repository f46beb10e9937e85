#include "scheduler/runtime/model_requests.hpp"

#include "engine/base/base64.hpp"
#include "engine/replay/limits.hpp"
#include "journal/files.hpp"
#include "scheduler/runtime/limit_claims.hpp"

namespace perdure {

struct ModelRequests::Request {
  ModelCall call;
  std::shared_ptr<const Transcript> transcript;
  Operators::CallId& id;
  std::function<void(ModelReply)> done;
  RequestLimits::TicketPtr ticket = std::make_shared<RequestLimits::Ticket>();
  Usage settled;  // Of its earlier tries.
};

ModelRequests::Handle ModelRequests::start(const Run& run, const Task& task, ModelCall call,
                                           Operators::CallId& id, Operators::LogSink log,
                                           std::function<void(ModelReply)> done) {
  const std::shared_ptr<const Transcript> transcript = call.transcript;
  std::set<std::string> unread;
  transcript->each_content([&](const MessageContent& content) {
    for (const FileRef& file : content.files()) {
      if (!transcript->files.contains(file.sha256)) unread.insert(file.sha256);
    }
  });
  Result<std::vector<LimitClaim>> claims = claims_of_request(run, task, *transcript, is_shared_);
  if (claims && claims->empty() && unread.empty()) {
    id = operators_.ask(std::move(call), std::move(done));
    return nullptr;
  }
  auto request = std::make_shared<Request>(Request{std::move(call), transcript, id, std::move(done)});
  if (!claims) {
    loop_.post([request, failure = permanent(claims.error())] { request->done({failure}); });
    return request;
  }
  request->ticket->claims = *std::move(claims);
  // It may be told in the middle of a decision.
  request->ticket->log = [this, log = std::move(log), weak = std::weak_ptr(request)](std::string line) {
    loop_.post([log, weak, text = std::move(line)] {
      if (const Handle waiting = weak.lock(); waiting && waiting->ticket->go) log(text);
    });
  };
  unread.empty() ? pass_limits(request) : read_files(request, unread);
  return request;
}

void ModelRequests::withdraw(const Handle& request) {
  limits_.withdraw(request->ticket);
  request->ticket->is_withdrawn = true;
}

void ModelRequests::read_files(const Handle& request, const std::set<std::string>& hashes) {
  using Files = decltype(Transcript::files);
  const auto read = [&store = store_, hashes]() -> Result<Files> {
    Files files;
    for (const std::string& hash : hashes) {
      PERDURE_ASSIGN(const std::optional<std::string> bytes, read_stored_file(store, hash));
      files[hash] = bytes ? std::make_shared<const std::string>(encode_base64(*bytes)) : nullptr;
    }
    return files;
  };
  side_.request(read, [this, request](Result<Files> files) {
    if (commits_.has_failed()) return;
    if (!files) return request->done({permanent(files.error())});
    request->transcript->files.merge(*files);
    pass_limits(request);
  });
}

void ModelRequests::pass_limits(const Handle& request) {
  limits_.enter(request->ticket, [this, weak = std::weak_ptr(request)](std::optional<Failure> refusal) {
    const Handle waiting = weak.lock();
    refusal ? waiting->done({*std::move(refusal)}) : send(waiting);
  });
}

void ModelRequests::send(const Handle& request) {
  if (!request->ticket->claims.empty()) {
    request->call.before_retry = [this, request](const ModelReply& so_far, bool was_sent, ModelCall::Go go) {
      settle(*request, so_far, was_sent);
      limits_.enter(request->ticket, std::move(go));
    };
  }
  request->id = operators_.ask(std::exchange(request->call, {}), [this, request](ModelReply reply) {
    settle(*request, reply, true);
    request->done(std::move(reply));
  });
}

void ModelRequests::settle(Request& request, const ModelReply& so_far, bool was_sent) {
  const Usage usage = so_far.usage.since(std::exchange(request.settled, so_far.usage));
  limits_.leave(request.ticket, {was_sent, priced(usage, *request.transcript->model), so_far.is_uncounted});
}

}  // namespace perdure
