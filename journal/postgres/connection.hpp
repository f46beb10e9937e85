#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "engine/base/result.hpp"
#include "journal/postgres/statement.hpp"

struct pg_conn;  // NOLINT(readability-identifier-naming)

namespace perdure {

struct PgFault {
  std::string state;  // The SQLSTATE, or empty if the server said nothing.
  std::string message;

  // Then the statement may or may not have been carried out, and the connection is of no more use.
  bool is_cut_off() const;
  // It was undone, and may well succeed another time.
  bool is_passing() const;
};

// One thread at a time may use it. No wait outlasts `keeps_waiting`, which is asked several times a second.
class PgConnection {
 public:
  using Patience = std::function<bool()>;

  // `name` is what the server shows it as.
  static Result<std::unique_ptr<PgConnection>, PgFault> open(const std::string& url, const std::string& name,
                                                             Patience keeps_waiting);

  // Prepares the text the first time that it comes.
  Result<PgRows, PgFault> run(const PgStatement& statement);
  // Any number of statements, without values.
  Result<void, PgFault> run_script(const std::string& sql);

  // The payloads of the notifications that have come. Waits for one, or for `wake` to be readable, this long.
  Result<std::vector<std::string>, PgFault> notifications(Duration longest, int wake);
  const std::string& name() const { return name_; }

 private:
  struct Closer {
    void operator()(pg_conn* connection) const;
  };

  PgFault own_fault() const;
  Result<void, PgFault> wait_for_server(bool to_write);
  Result<PgRows, PgFault> finish(int sent);

  std::unique_ptr<pg_conn, Closer> connection_;
  std::string name_;
  Patience keeps_waiting_;
  std::map<std::string, std::string> prepared_;
};

}  // namespace perdure
