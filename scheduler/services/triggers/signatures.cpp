#include "scheduler/services/triggers/signatures.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <charconv>

#include "engine/base/base64.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

Error bad_signature_header(std::string message) { return {errors::kUnauthenticated, std::move(message)}; }

const unsigned char* openssl_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void add_hex_signature(std::string_view text, std::string_view prefix, SignatureClaim& claim) {
  Digest digest{};
  if (!text.starts_with(prefix) || text.size() != prefix.size() + (2 * digest.size())) return;
  text.remove_prefix(prefix.size());
  for (std::uint8_t& byte : digest) {
    const std::string_view pair = text.substr(0, 2);
    if (std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end()) return;
    text.remove_prefix(2);
  }
  claim.signatures.push_back(digest);
}

void add_base64_signature(std::string_view text, std::string_view prefix, SignatureClaim& claim) {
  const auto bytes = text.starts_with(prefix) ? decode_base64(text.substr(prefix.size())) : std::nullopt;
  if (bytes && bytes->size() == Digest().size())
    std::ranges::copy(*bytes, claim.signatures.emplace_back().begin());
}

Result<std::string_view> required_header(const ApiRequest& head, std::string_view name) {
  const std::string_view value = head.header(name);
  if (!value.empty()) return value;
  return bad_signature_header(fmt::format("the request lacks the header {}", name));
}

Result<void> check_signed_time(std::string_view text, Timestamp now) {
  std::uint64_t seconds = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), seconds);
  if (fault != std::errc() || end != text.end())
    return bad_signature_header("the signature's timestamp is not a number of seconds");
  const auto here =
      static_cast<std::uint64_t>(std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count());
  const auto allowed = static_cast<std::uint64_t>(kSignatureTolerance / std::chrono::seconds(1));
  if (std::max(seconds, here) - std::min(seconds, here) <= allowed) return {};
  return bad_signature_header(fmt::format(
      "the signature's timestamp is more than {} in the {}; sign the delivery anew, and check both clocks",
      format_duration(kSignatureTolerance), seconds < here ? "past" : "future"));
}

Result<void> read_standard_claim(const ApiRequest& head, std::string_view value, Timestamp now,
                                 SignatureClaim& claim) {
  PERDURE_ASSIGN(const std::string_view id, required_header(head, "webhook-id"));
  PERDURE_ASSIGN(const std::string_view time, required_header(head, "webhook-timestamp"));
  for (const std::string& each : split(value, ' ')) add_base64_signature(each, "v1,", claim);
  claim.preamble = fmt::format("{}.{}.", id, time);
  return check_signed_time(time, now);
}

Result<void> read_stripe_claim(std::string_view value, Timestamp now, SignatureClaim& claim) {
  std::string time;
  for (const std::string& each : split(value, ',')) {
    if (each.starts_with("t=") && time.empty()) time = each.substr(2);
    add_hex_signature(each, "v1=", claim);
  }
  claim.preamble = time + ".";
  return check_signed_time(time, now);
}

Result<void> read_slack_claim(const ApiRequest& head, std::string_view value, Timestamp now,
                              SignatureClaim& claim) {
  PERDURE_ASSIGN(const std::string_view time, required_header(head, "x-slack-request-timestamp"));
  add_hex_signature(value, "v0=", claim);
  claim.preamble = fmt::format("v0:{}:", time);
  return check_signed_time(time, now);
}

}  // namespace

Result<SignatureClaim> read_signature_claim(const WebhookSource& webhook, const ApiRequest& head,
                                            Timestamp now) {
  using enum SignatureScheme;
  static constexpr auto kHeaders =
      names("webhook-signature", "x-hub-signature-256", "stripe-signature", "x-slack-signature");
  SignatureClaim claim{webhook.scheme == kHmac
                           ? webhook.header
                           : std::string(kHeaders.at(static_cast<std::size_t>(webhook.scheme)))};
  PERDURE_ASSIGN(const std::string_view value, required_header(head, claim.header));
  switch (webhook.scheme) {
    case kStandard: PERDURE_TRY(read_standard_claim(head, value, now, claim)); break;
    case kGitHub: add_hex_signature(value, "sha256=", claim); break;
    case kStripe: PERDURE_TRY(read_stripe_claim(value, now, claim)); break;
    case kSlack: PERDURE_TRY(read_slack_claim(head, value, now, claim)); break;
    case kHmac:
      add_hex_signature(value, webhook.prefix, claim);
      add_base64_signature(value, webhook.prefix, claim);
      break;
  }
  if (!claim.signatures.empty()) return claim;
  return bad_signature_header(
      fmt::format("the header {} holds no HMAC-SHA256 in the form that the webhook expects", claim.header));
}

std::optional<std::string> signing_key(SignatureScheme scheme, std::string_view secret) {
  constexpr std::string_view kStandardPrefix = "whsec_";
  if (trim(secret).empty()) return std::nullopt;
  if (scheme != SignatureScheme::kStandard) return std::string(secret);
  if (secret.starts_with(kStandardPrefix)) secret.remove_prefix(kStandardPrefix.size());
  std::optional<std::string> key = decode_base64(secret);
  return key && key->empty() ? std::nullopt : key;
}

std::optional<Digest> matching_signature(const SignatureClaim& claim, std::span<const std::string> keys,
                                         std::string_view body) {
  const std::string text = claim.preamble + std::string(body);
  for (const std::string& key : keys) {
    Digest right{};
    PERDURE_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), openssl_bytes(text),
                       text.size(), right.data(), nullptr) != nullptr);
    for (const Digest& claimed : claim.signatures) {
      if (CRYPTO_memcmp(claimed.data(), right.data(), right.size()) == 0) return right;
    }
  }
  return std::nullopt;
}

}  // namespace perdure
