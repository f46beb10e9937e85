#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"
#include "operators/descriptor.hpp"
#include "scheduler/http/server.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace perdure {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// For TLS 1.2 and later. Errors are errors::kConfiguration.
Result<TlsContext> load_tls_context(const TlsFiles& files);

// The server's end of a non-blocking socket, with or without TLS. It never raises SIGPIPE.
class SocketChannel {
 public:
  enum class Input : std::uint8_t {
    kOpen,
    kEnded,
    kBroken,
    kPlainHttp,  // Where TLS was due. The channel goes on without it, so that the client can be told.
  };

  // Without a context, bytes pass as they are.
  SocketChannel(Descriptor socket, const TlsContext& tls);

  int descriptor() const { return socket_.number(); }
  // Appends a bounded piece of what has arrived. Any more leaves the descriptor readable.
  Input read(std::string& into);
  // A handshake can need room to write before it reads on.
  bool read_waits_to_write() const { return read_waits_to_write_; }
  // How many bytes were taken, or nothing if the connection is broken. The rest must be offered again.
  std::optional<std::size_t> write(std::string_view bytes);
  bool is_shaking_hands() const;
  // Tells the peer that nothing more will come. What is read after that is fit only to be dropped.
  void end_writing();
  void close();

 private:
  Input explain_tls_read();

  Descriptor socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  bool read_waits_to_write_ = false;
};

}  // namespace perdure
