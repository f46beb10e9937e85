#pragma once

#include <string>
#include <string_view>

#include "operators/http/transfer.hpp"
#include "scheduler/http/client.hpp"
#include "scheduler/http/local_socket.hpp"

namespace perdure {

// Sets libcurl up, on the first call from any thread. It comes before any ApiTransfer.
Result<void> set_up_api_transfers();

// An HttpTransfer aimed at the API. It serves one request after another.
class ApiTransfer {
 public:
  explicit ApiTransfer(Endpoint endpoint);

  void* handle() const { return transfer_.handle(); }
  // The request's body is not copied.
  Result<void> prepare(const ApiRequest& request);
  // Whether the headers have come, and those of an event stream.
  bool is_event_stream() const;
  // What has come of the body. The caller may take from it.
  std::string& body() { return response_.body; }
  // When libcurl has ended the request with this code.
  Result<ApiResponse> finish(int code);

 private:
  void set_callbacks();
  Result<void> set_route();
  Error socket_unreachable(int problem) const;
  void take_header(std::string_view line);

  Endpoint endpoint_;
  SocketShortcut shortcut_;
  Environment::Snapshot variables_;
  HttpTransfer transfer_;
  ApiResponse response_;
  bool has_head_ = false;
};

}  // namespace perdure
