#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scheduler/cli/console.hpp"
#include "scheduler/host/host.hpp"
#include "scheduler/http/client.hpp"

namespace perdure {

using ApiPath = std::vector<std::string>;  // Under /api/v1.

ApiRequest api_request(std::string method, ApiPath path);
// A refusal comes back as an error, with the server's type and message.
Result<Json> read_api_reply(const ApiResponse& response);

// A command's way to the API. If no process serves the data folder, this one takes the store and does; so
// every command is a client of the one API, with a daemon or without.
class Session {
 public:
  static Result<std::unique_ptr<Session>> open(const Console& console, const Arguments& arguments,
                                               bool changes_runs);

  Result<Json> get(ApiPath path, StringPairs query = {});
  Result<Json> post(ApiPath path, const JsonObject& body);
  // For a reply that is not one JSON value.
  Result<ApiResponse> get_raw(ApiPath path);
  Result<std::unique_ptr<EventReader>> listen(StringPairs query);
  // Every item of a paged list, up to `most`. `last_page` gets the last reply.
  Result<JsonArray> get_all(const std::string& list, const StringPairs& query, std::size_t most,
                            Json& last_page);

  // Hangs up, and lets the store go if this process holds it. The next request connects again.
  void let_go();
  // On a terminal, shows what `preview` returns and asks. True if there is no terminal, or nothing to show.
  Result<bool> confirm(std::string_view question, const std::function<Result<std::string>()>& preview);
  // If this process holds the store: waits for its runs and notifications, and returns true.
  bool finish_own_work() const;
  // Whether a signal has come that stops none of the runs that other processes have.
  bool must_stop_following() const {
    return host_ && !host_options_.store_url.empty() && host_->is_stopping();
  }

  // Whether a daemon answered the last request, and will drive runs by itself.
  bool has_daemon() const { return has_daemon_; }
  // Counts the times that another process took over as the server.
  unsigned connections() const { return connections_; }
  // Lets the command make the data folder. Others refuse or answer "nothing" if it is not there.
  void may_create_store() { may_create_store_ = true; }
  const HostOptions& host_options() const { return host_options_; }
  // For the commands that use both at once, so that --data does not stand in for PERDURE_STORE.
  HostOptions folder_and_store() const;
  bool has_nothing_to_read() const;
  bool is_remote() const { return !endpoint_.url.empty(); }

  const Console& console;

 private:
  explicit Session(const Console& shown_on) : console(shown_on) {}
  Result<void> connect();
  Result<ApiResponse> send_raw(const ApiRequest& request);
  Result<Json> send(const ApiRequest& request);

  HostOptions host_options_;
  std::string store_url_;
  Endpoint endpoint_;
  bool may_create_store_ = false;
  bool has_daemon_ = false;
  unsigned connections_ = 0;
  std::unique_ptr<Host> host_;
  std::unique_ptr<ApiClient> client_;  // After the host, so that it hangs up before the host waits for it.
};

}  // namespace perdure
