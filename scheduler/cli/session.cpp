#include "scheduler/cli/session.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <thread>

#include "engine/base/text.hpp"
#include "operators/process/descent.hpp"
#include "scheduler/host/shared_store.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

// A holder that is starting or letting go serves nobody, and one that drains takes no work.
constexpr auto kPatience = 30s;
constexpr auto kPauseBetweenTries = 10ms;

// Repeats `attempt` for as long as it finds the store between two holders.
template <class Attempt>
auto patiently(Attempt attempt) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (;;) {
    auto result = attempt();
    if (result || result.error().type != errors::kStoreBusy || std::chrono::steady_clock::now() > deadline)
      return result;
    std::this_thread::sleep_for(kPauseBetweenTries);
  }
}

}  // namespace

ApiRequest api_request(std::string method, ApiPath path) {
  path.insert(path.begin(), {"api", "v1"});
  return {.method = std::move(method), .path = std::move(path)};
}

Result<Json> read_api_reply(const ApiResponse& response) {
  auto body = parse_json(response.body, Limits::kStoredNesting);
  if (body && response.status / 100 == 2) return *std::move(body);
  if (body && !json_text(field(*body, "error"), "type").empty()) {
    const Json& error = field(*body, "error");
    return Error{std::string(json_text(error, "type")), std::string(json_text(error, "message"))};
  }
  return Error{
      errors::kHttpStatus,
      fmt::format("the server's reply (status {}) is not Perdure's; check --server", response.status)};
}

Result<std::unique_ptr<Session>> Session::open(const Console& console, const Arguments& arguments,
                                               bool changes_runs) {
  std::unique_ptr<Session> session(new Session(console));
  HostOptions& options = session->host_options_;
  std::string folder = arguments.one("--data").value_or(environment_value("PERDURE_DATA"));
  if (folder.empty() && arguments.has("--data"))
    return Error{errors::kUsage, "--data needs the name of a folder"};
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  options.data_directory = folder.empty() ? ".perdure" : folder;
  options.takes_work = changes_runs;
  if (const auto grace = arguments.one("--grace")) {
    PERDURE_ASSIGN(options.runtime.grace, parse_duration(*grace));
  }
  options.runtime.on_fatal = [&console](const Error& error) {
    console.refuse(
        {error.type, error.message + ". Nothing more was done; mend that, then run `perdure resume`"});
    std::_Exit(static_cast<int>(ExitCode::kFailed));
  };
  options.on_signal = [&console, grace = options.runtime.grace](bool again) {
    console.note(
        again ? "Ending the running calls now."
              : fmt::format("Stopping: running calls get {} to finish. Interrupt again to end them now.",
                            format_duration(grace)));
  };
  options.on_notify_trouble = [&console](const NotifyTrouble& trouble) {
    // Failed tries are summed up once, at the end.
    if (trouble.kind != NotifyTrouble::Kind::kFailedTry) console.warn(trouble.message);
  };
  // A --data or --store that was typed outranks a PERDURE_SERVER that was set.
  const bool names_a_store = arguments.has("--data") || arguments.has("--store");
  const std::string server =
      arguments.one("--server").value_or(names_a_store ? "" : environment_value("PERDURE_SERVER"));
  if (arguments.has("--server") && (server.empty() || names_a_store)) {
    return Error{errors::kUsage, "--server takes a URL, and does not go with --data or --store"};
  }
  session->store_url_ = arguments.one("--store").value_or(environment_value(kStoreVariable));
  if (arguments.has("--store") || !session->store_url_.empty())
    PERDURE_TRY(describe_postgres_url(session->store_url_));
  // It also outranks a PERDURE_STORE, unless the folder is that of a daemon on a shared store.
  if (arguments.has("--store") || !arguments.has("--data") || belongs_to_shared_store(options.data_directory))
    options.store_url = session->store_url_;
  session->endpoint_ = {socket_path_in(options.data_directory), server,
                        arguments.one("--token").value_or(environment_value("PERDURE_TOKEN"))};
  // On the socket a token counts only for a confined process.
  if (server.empty() && own_rank() == kTopRank) session->endpoint_.token.clear();
  return session;
}

HostOptions Session::folder_and_store() const {
  HostOptions options = host_options_;
  options.store_url = store_url_;
  return options;
}

void Session::let_go() {
  client_.reset();
  host_.reset();
}

Result<bool> Session::confirm(std::string_view question,
                              const std::function<Result<std::string>()>& preview) {
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDERR_FILENO) != 1) return true;
  PERDURE_ASSIGN(const std::string shown, preview());
  if (shown.empty()) return true;
  let_go();  // So that Ctrl-C works at the prompt, and the store is not held while a person thinks.
  console.err.write(fmt::format("{}\n{} [y/N] ", shown, question));
  std::string answer;
  std::getline(std::cin, answer);
  answer = lowercase(trim(answer));
  return answer == "y" || answer == "yes";
}

bool Session::finish_own_work() const {
  if (host_) host_->wait_until_done();
  return host_ != nullptr;
}

bool Session::has_nothing_to_read() const {
  return endpoint_.url.empty() && host_options_.store_url.empty() &&
         !has_store(host_options_.data_directory) && !belongs_to_shared_store(host_options_.data_directory);
}

Result<void> Session::connect() {
  const auto greet = [&]() -> Result<void> {
    PERDURE_ASSIGN(const ApiResponse response, client_->call({.method = "GET", .path = {"healthz"}}));
    PERDURE_ASSIGN(const Json health, read_api_reply(response));
    has_daemon_ = field(health, "daemon") == true;
    return {};
  };
  if (client_ && greet()) return {};
  ++connections_;
  if (!host_ && !is_remote() && !host_options_.store_url.empty()) {
    // A daemon on this machine knows the secrets that must be masked.
    if (is_folder_of(host_options_.data_directory, host_options_.store_url)) {
      client_ = make_api_client(endpoint_);
      if (greet()) return {};
    }
    PERDURE_ASSIGN(host_, Host::open(host_options_));
    endpoint_.socket_path = host_->socket_path();
  }
  client_ = make_api_client(endpoint_);
  if (auto greeted = greet(); greeted || host_ || !endpoint_.url.empty()) return greeted;
  if (!may_create_store_ && has_nothing_to_read()) {
    return Error{
        errors::kNotFound,
        fmt::format("there are no runs or DAGs in {}; name the data folder with --data or PERDURE_DATA, "
                    "start `perdure serve --dags DIR`, or use `perdure run FILE`",
                    host_options_.data_directory)};
  }
  PERDURE_ASSIGN(host_, Host::open(host_options_));
  return greet();
}

Result<ApiResponse> Session::send_raw(const ApiRequest& request) {
  return patiently([&]() -> Result<ApiResponse> {
    PERDURE_TRY(connect());
    auto response = client_->call(request);
    const bool may_resend =
        !response && (request.method == "GET" || response.error().type == errors::kConnection);
    if (may_resend && endpoint_.url.empty()) return Error{errors::kStoreBusy, response.error().message};
    if (!response && response.error().type == errors::kOutcomeUnknown) {
      return Error{
          errors::kConnection,
          response.error().message + "; the request may have been taken, so look before you repeat it"};
    }
    if (!response) return response.error();
    if (host_ && response->status == 503)
      return Error{errors::kConflict, "stopped by a signal before the request was made"};
    // A holder that is letting go waits for its clients to hang up.
    if (response->status == 503) client_.reset();
    if (response->status / 100 != 2) return read_api_reply(*response).error();
    return response;
  });
}

Result<Json> Session::send(const ApiRequest& request) {
  PERDURE_ASSIGN(const ApiResponse response, send_raw(request));
  return read_api_reply(response);
}

Result<ApiResponse> Session::get_raw(ApiPath path) { return send_raw(api_request("GET", std::move(path))); }

Result<Json> Session::get(ApiPath path, StringPairs query) {
  ApiRequest request = api_request("GET", std::move(path));
  request.query = std::move(query);
  return send(request);
}

Result<Json> Session::post(ApiPath path, const JsonObject& body) {
  ApiRequest request = api_request("POST", std::move(path));
  request.body = to_json(body);
  return send(request);
}

Result<std::unique_ptr<EventReader>> Session::listen(StringPairs query) {
  ApiRequest request = api_request("GET", {"events"});
  request.query = std::move(query);
  return patiently([&]() -> Result<std::unique_ptr<EventReader>> {
    PERDURE_TRY(connect());
    auto reader = client_->open_stream(request);
    const bool server_left =
        !reader && endpoint_.url.empty() &&
        (reader.error().type == errors::kConnection || reader.error().type == errors::kOutcomeUnknown);
    if (!server_left) return reader;
    client_.reset();
    return Error{errors::kStoreBusy, reader.error().message};
  });
}

Result<JsonArray> Session::get_all(const std::string& list, const StringPairs& query, std::size_t most,
                                   Json& last_page) {
  JsonArray all;
  if (has_nothing_to_read()) return all;
  do {
    StringPairs page = query;
    page.emplace_back("limit",
                      std::to_string(std::min<std::size_t>(most - all.size(), Limits::kLargestPage)));
    if (!all.empty()) {
      std::erase_if(page, [](const auto& pair) { return pair.first == "cursor"; });
      page.emplace_back("cursor", json_text(last_page, "next_cursor"));
    }
    PERDURE_ASSIGN(last_page, get({list}, std::move(page)));
    all.insert(all.end(), items(last_page, list).begin(), items(last_page, list).end());
  } while (all.size() < most && !field(last_page, "next_cursor").is_null());
  return all;
}

}  // namespace perdure
