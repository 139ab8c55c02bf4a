#include "data/storage/s3/client.h"

#include <aws/http/connection.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "data/storage/s3/credentials.h"
#include "data/storage/s3/library.h"
#include "machine/cpu.h"

namespace gradmark::s3 {
namespace {

template <class Thing>
Thing* made(Thing* thing, std::string_view what) {
  if (thing != nullptr) return thing;
  throw InputError(
      fmt::format("cannot set up {} for S3: {}", what, GRADMARK_AWS(aws_error_str)(GRADMARK_AWS(aws_last_error)())),
      "check the limits on threads and open files");
}

// Null if plain HTTP will do, and the machine has no certificates.
aws_tls_ctx* make_tls(const Settings& settings) {
  aws_tls_ctx_options options{};
  GRADMARK_AWS(aws_tls_ctx_options_init_default_client)(&options, allocator());
  const bool is_read = !settings.ca_bundle || GRADMARK_AWS(aws_tls_ctx_options_override_default_trust_store_from_path)(
                                                  &options, nullptr, settings.ca_bundle->c_str()) == AWS_OP_SUCCESS;
  aws_tls_ctx* tls = is_read ? GRADMARK_AWS(aws_tls_client_ctx_new)(allocator(), &options) : nullptr;
  GRADMARK_AWS(aws_tls_ctx_options_clean_up)(&options);
  if (tls != nullptr || !settings.endpoint.uses_tls) return tls;
  throw InputError(settings.ca_bundle ? fmt::format("cannot read certificates from {}", *settings.ca_bundle)
                                      : "this machine has no certificates to check the S3 server's against",
                   "set AWS_CA_BUNDLE to a PEM file of them");
}

aws_retry_strategy* make_retries(const Settings& settings, aws_event_loop_group* loops) {
  if (settings.attempts == 1) {
    const aws_no_retry_options none{};
    return GRADMARK_AWS(aws_retry_strategy_new_no_retry)(allocator(), &none);
  }
  // Not the standard strategy, whose budget for all requests together a throttled store soon spends.
  const aws_exponential_backoff_retry_options back_off{.el_group = loops,
                                                       .max_retries = static_cast<size_t>(settings.attempts - 1),
                                                       .backoff_scale_factor_ms = 50,
                                                       .max_backoff_secs = 5,
                                                       .jitter_mode = AWS_EXPONENTIAL_BACKOFF_JITTER_FULL};
  return GRADMARK_AWS(aws_retry_strategy_new_exponential_backoff)(allocator(), &back_off);
}

void connect(Client& client, const Profile& profile) {
  const Settings& settings = client.settings;
  const auto threads = static_cast<uint16_t>(std::clamp(usable_threads(), 1, 16));
  aws_event_loop_group* loops =
      made(GRADMARK_AWS(aws_event_loop_group_new_default)(allocator(), threads, nullptr), "threads");
  const aws_host_resolver_default_options names{.max_entries = 16, .el_group = loops};
  const aws_client_bootstrap_options sockets{
      .event_loop_group = loops,
      .host_resolver = made(GRADMARK_AWS(aws_host_resolver_new_default)(allocator(), &names), "name resolution")};
  aws_client_bootstrap* bootstrap = made(GRADMARK_AWS(aws_client_bootstrap_new)(allocator(), &sockets), "sockets");
  aws_tls_ctx* tls = make_tls(settings);
  aws_signing_config_aws signing{.config_type = AWS_SIGNING_CONFIG_AWS};
  GRADMARK_AWS(aws_s3_init_default_signing_config)(&signing, cursor_of(settings.region),
                                                   find_credentials(profile, bootstrap, tls));
  aws_tls_connection_options secure{};
  if (settings.endpoint.uses_tls) GRADMARK_AWS(aws_tls_connection_options_init_from_ctx)(&secure, tls);
  secure.user_data = &client;
  secure.on_negotiation_result = [](aws_channel_handler* /*handler*/, aws_channel_slot* /*slot*/, int fault,
                                    void* user) { static_cast<Client*>(user)->tls_fault = fault; };

  const aws_http_connection_monitoring_options stalls{
      .minimum_throughput_bytes_per_second = 1,
      .allowable_throughput_failure_interval_seconds = static_cast<uint32_t>(settings.stall_seconds)};
  aws_s3_client_config config{};
  config.region = cursor_of(settings.region);
  config.client_bootstrap = bootstrap;
  config.tls_mode = settings.endpoint.uses_tls ? AWS_MR_TLS_ENABLED : AWS_MR_TLS_DISABLED;
  config.tls_connection_options = settings.endpoint.uses_tls ? &secure : nullptr;
  config.signing_config = &signing;
  config.part_size = kPartBytes;
  // Readers and writers bound their own requests, so these two are only ceilings: 250 connections, and no wait for
  // memory.
  config.throughput_target_gbps = 100;
  config.memory_limit_in_bytes = uint64_t{1} << 40;
  config.retry_strategy = made(make_retries(settings, loops), "retries");
  config.connect_timeout_ms = 3000;
  config.monitoring_options = &stalls;
  client.handle = made(GRADMARK_AWS(aws_s3_client_new)(allocator(), &config), "a client");
}

Client* make_client() {
  const Profile profile;
  auto client = std::make_unique<Client>(Settings(profile));
  connect(*client, profile);
  return client.release();
}

}  // namespace

Client& Client::get() {
  static Client* const client = make_client();
  return *client;
}

}  // namespace gradmark::s3
