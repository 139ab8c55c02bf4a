#include "data/storage/s3/faults.h"

#include <aws/http/http.h>
#include <fmt/format.h>

#include "base/contains.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "data/storage/s3/client.h"
#include "data/storage/s3/library.h"
#include "data/storage/s3/xml.h"

namespace gradmark::s3 {
namespace {

constexpr const char* kCheckEndpoint = "check AWS_ENDPOINT_URL, and that the server is running";

std::string without_keys(std::string text) {
  for (const char* name : {"AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"}) {
    if (const auto secret = environment_variable(name)) text = replace_all(text, *secret, "...");
  }
  return text;
}

std::string after_attempts(const Response& response) {
  return response.attempts > 1 ? ", after " + format_count(response.attempts, "attempt") : "";
}

Diagnostic without_answer(const Response& response, const Settings& settings) {
  const std::string server = settings.endpoint.url();
  const std::string name = GRADMARK_AWS(aws_error_name)(response.fault);
  if (response.fault == AWS_ERROR_HTTP_CHANNEL_THROUGHPUT_FAILURE) {
    return {fmt::format("{} stalled for {} s{}", server, settings.stall_seconds, after_attempts(response)),
            "check the server and the network, or raise GRADMARK_S3_STALL_SECONDS"};
  }
  const bool hung_up =
      settings.endpoint.uses_tls && response.fault == AWS_IO_SOCKET_CLOSED && !Client::get().has_answered;
  if (hung_up || name.find("TLS") != std::string::npos) {
    return {
        fmt::format("no secure connection to {} could be made: {}", server,
                    GRADMARK_AWS(aws_error_str)(response.fault)),
        "for a private certificate, set AWS_CA_BUNDLE; for a server with no TLS, write http:// in AWS_ENDPOINT_URL"};
  }
  std::string why = GRADMARK_AWS(aws_error_str)(response.fault);
  if (why.ends_with('.')) why.pop_back();
  if (name.find("DNS") != std::string::npos) why = "its name is not known";
  if (response.fault == AWS_IO_SOCKET_CONNECTION_REFUSED) why = "the connection was refused";
  if (response.fault == AWS_IO_SOCKET_TIMEOUT) why = "it timed out";
  if (Client::get().has_answered) {
    return {fmt::format("the request to {} failed{}: {}", server, after_attempts(response), why),
            "check the server and the network"};
  }
  return {fmt::format("{} does not answer: {}", server, why),
          settings.is_aws ? "check the network and AWS_REGION; for another store than AWS's, set AWS_ENDPOINT_URL"
                          : kCheckEndpoint};
}

Diagnostic cause_of(const Address& address, const Response& response) {
  const Settings& settings = Client::get().settings;
  if (response.status < 300) return without_answer(response, settings);
  const Reply reply = Reply::parse(response.text, "Error").value_or(Reply());
  const std::string code = reply.field("Code");
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty()) region = reply.field("Region");
  const bool is_elsewhere = !region.empty() && region != settings.region && response.status <= 400;
  if (is_elsewhere || code == "PermanentRedirect") {
    return {fmt::format("the bucket is in {}, not in {}", is_elsewhere ? region : "another region", settings.region),
            is_elsewhere ? "set AWS_REGION=" + region : "set AWS_REGION to the bucket's"};
  }
  if (code == "NoSuchBucket") {
    return {fmt::format("there is no bucket {} at {}", address.bucket, settings.endpoint.url()),
            "check its name and AWS_ENDPOINT_URL; gradmark makes no buckets"};
  }
  if (code == "NoSuchKey") return {"there is no such object", "check the path"};
  if (response.status == 412)
    return {"it was replaced while it was being read", "run again once nothing else writes to it"};

  std::string said = fmt::format("HTTP {}", response.status);
  if (!code.empty()) said = without_keys(fmt::format("{} {}: {}", said, code, reply.field("Message"))).substr(0, 400);
  if (code == "RequestTimeTooSkewed") return {said, "set this machine's clock"};
  if (contains({"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId"},
               code)) {
    return {fmt::format("the keys were refused ({})", said),
            "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile"};
  }
  if (response.status == 507 || code.find("Quota") != std::string::npos)
    return {fmt::format("the store is full ({})", said), "free some space, or choose another bucket"};
  if (response.status == 401 || response.status == 403)
    return {fmt::format("access is denied ({})", said), "use keys that may do this, or change the bucket's policy"};
  if (response.status == 429 || response.status >= 500) {
    return {fmt::format("the server is busy or failing{} ({})", after_attempts(response), said),
            "try later or with fewer threads, or raise AWS_MAX_ATTEMPTS"};
  }
  return {fmt::format("{} answered {}", settings.endpoint.url(), said),
          "check that AWS_ENDPOINT_URL names an S3 server"};
}

}  // namespace

Diagnostic explain(std::string_view verb, const Address& address, const Response& response) {
  Diagnostic fault = cause_of(address, response);
  fault.cause = fmt::format("cannot {} {}: {}", verb, address.url(), fault.cause);
  return fault;
}

Diagnostic not_s3(std::string_view verb, const Address& address) {
  return {fmt::format("cannot {} {}: the answer of {} is not what S3 would send", verb, address.url(),
                      Client::get().settings.endpoint.url()),
          "check that AWS_ENDPOINT_URL names the S3 port, and not a console or a proxy"};
}

}  // namespace gradmark::s3
