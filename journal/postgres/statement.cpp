#include "journal/postgres/statement.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

// PostgreSQL's fixed ids of its types.
constexpr unsigned kByteaType = 17;
constexpr unsigned kBigintType = 20;
constexpr unsigned kByteaArrayType = 1001;
constexpr unsigned kBigintArrayType = 1016;

void put_big_endian(std::string& out, std::uint64_t value, int bytes) {
  for (int shift = 8 * (bytes - 1); shift >= 0; shift -= 8) out.push_back(static_cast<char>(value >> shift));
}

void put_pg_value(std::string& out, const PgValue& value) {
  if (value.is_number) {
    put_big_endian(out, static_cast<std::uint64_t>(value.number), 8);
  } else {
    out += value.bytes;
  }
}

}  // namespace

void PgTable::add(std::initializer_list<PgValue> row) {
  if (rows_++ == 0) columns_.resize(row.size());
  PERDURE_CHECK(row.size() == columns_.size());
  auto column = columns_.begin();
  for (const PgValue& value : row) {
    column->is_number = value.is_number;
    put_big_endian(column->elements,
                   value.is_null     ? UINT32_MAX
                   : value.is_number ? 8
                                     : value.bytes.size(),
                   4);
    if (!value.is_null) put_pg_value(column->elements, value);
    ++column;
  }
}

PgStatement::PgStatement(std::string sql, std::initializer_list<PgValue> values) : text(std::move(sql)) {
  for (const PgValue& value : values) add(value);
}

std::string PgStatement::add(const PgValue& value) {
  Parameter& parameter = parameters.emplace_back(Parameter{value.is_number ? kBigintType : kByteaType});
  if (!value.is_null) put_pg_value(parameter.bytes.emplace(), value);
  return fmt::format("${}", parameters.size());
}

std::string PgStatement::add(const PgTable& table) {
  std::string placeholders;
  for (const PgTable::Column& column : table.columns_) {
    std::string array;
    // One dimension, that may have nulls; the elements' type; their count, and the first one's index.
    for (const unsigned field : {1U, 1U, column.is_number ? kBigintType : kByteaType, table.rows_, 1U})
      put_big_endian(array, field, 4);
    array += column.elements;
    parameters.push_back({column.is_number ? kBigintArrayType : kByteaArrayType, std::move(array)});
    placeholders += fmt::format("{}${}", placeholders.empty() ? "" : ", ", parameters.size());
  }
  return placeholders;
}

PgRows::PgRows(pg_result* result) : result_(result, PQclear) {}

int PgRows::size() const { return PQntuples(result_.get()); }

bool PgRows::is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) == 1; }

std::string_view PgRows::bytes(int row, int column) const {
  if (is_null(row, column)) return {};
  return {PQgetvalue(result_.get(), row, column),
          static_cast<std::size_t>(PQgetlength(result_.get(), row, column))};
}

std::optional<std::string> PgRows::bytes_or_none(int row, int column) const {
  return is_null(row, column) ? std::nullopt : std::optional<std::string>(bytes(row, column));
}

std::uint64_t PgRows::number(int row, int column) const {
  std::uint64_t value = 0;
  for (const char byte : bytes(row, column)) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

Timestamp PgRows::time(int row, int column) const {
  return Timestamp(Duration(static_cast<Duration::rep>(number(row, column))));
}

}  // namespace perdure
