#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"
#include "operators/descriptor.hpp"
#include "scheduler/http/server.hpp"

namespace boost::asio::ssl {
class context;  // NOLINT(readability-identifier-naming)
}  // namespace boost::asio::ssl

namespace perdure {

using TlsContext = std::shared_ptr<boost::asio::ssl::context>;

// For TLS 1.2 and later. Errors are errors::kConfiguration.
Result<TlsContext> load_tls_context(const TlsFiles& files);

// The server's end of a socket, with or without TLS. It keeps Asio's headers out of the other files.
class SocketChannel {
 public:
  enum class Input : std::uint8_t {
    kOpen,
    kEnded,
    kPlainHttp,  // Where TLS was due. The channel goes on without it, so that the client can be told.
  };

  // It is called on the loop's thread, never from inside a method of the channel, and not after close().
  class Listener {
   public:
    virtual void on_input(Input state, std::string_view bytes) = 0;
    virtual void on_sent(std::size_t bytes) = 0;
    virtual void on_broken() = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~SocketChannel() = default;

  // Asks for one piece of input, unless that is under way. The piece may be empty.
  virtual void read() = 0;
  // Queues both parts, without joining them.
  virtual void write(std::string head, std::string body) = 0;
  virtual std::size_t unsent() const = 0;
  virtual bool is_shaking_hands() const = 0;
  // Once all is sent: tells the peer that nothing more will come. What is read after that must be dropped.
  virtual void end_writing() = 0;
  // Must be called before the listener is destroyed.
  virtual void close() = 0;
};

// Without a context, bytes pass as they are.
std::shared_ptr<SocketChannel> open_socket_channel(AsioLoop& loop, Descriptor socket, const TlsContext& tls,
                                                   SocketChannel::Listener& listener);

}  // namespace perdure
