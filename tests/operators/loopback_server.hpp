#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "operators/descriptor.hpp"

namespace perdure {

// An HTTP/1.1 server on 127.0.0.1 that keeps what reaches it and answers with raw bytes.
class LoopbackServer {
 public:
  struct Request {
    std::string head;  // The request line and the headers.
    std::string body;
    std::size_t connection = 0;
  };
  struct Reply {
    std::string bytes;  // With none, and no hang-up, the server stays silent.
    bool hang_up = false;
  };

  // Request N gets reply N, or else the last one.
  explicit LoopbackServer(std::vector<Reply> replies, std::function<void()> on_request = {});
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  // Each of the headers ends in CRLF.
  static Reply reply(int status, const std::string& body, const std::string& headers = "");

  std::string url(const std::string& path = "") const { return origin_ + path; }
  std::vector<Request> requests() const;

 private:
  void serve(int socket, std::size_t connection);

  std::vector<Reply> replies_;
  std::function<void()> on_request_;
  Descriptor listener_;
  std::string origin_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::vector<Descriptor> connections_;
  std::vector<std::thread> workers_;
  std::thread acceptor_;
};

// A port of 127.0.0.1 that is ours, and refuses connections.
class RefusingPort {
 public:
  RefusingPort();
  std::string url(const std::string& path = "") const { return origin_ + path; }

 private:
  Descriptor socket_;
  std::string origin_;
};

// A port of 127.0.0.1 where connections succeed and nothing is ever read or written.
class SilentPort {
 public:
  SilentPort();
  std::string https_url() const { return "https" + origin_.substr(4); }

 private:
  Descriptor socket_;
  std::string origin_;
};

}  // namespace perdure
