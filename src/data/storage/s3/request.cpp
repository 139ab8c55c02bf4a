#include "data/storage/s3/request.h"

#include <aws/common/uri.h>
#include <aws/http/request_response.h>
#include <fmt/format.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"
#include "base/process/interrupt.h"
#include "base/text/text.h"
#include "data/storage/s3/client.h"
#include "data/storage/s3/library.h"

namespace gradmark::s3 {

// The library's threads share it until they have done with the request, which may be after its owner has.
struct Request::State {
  explicit State(Call given) : call(std::move(given)) {}

  Call call;
  aws_s3_meta_request* handle = nullptr;
  double sent = now();

  std::mutex mutex;
  std::condition_variable changed;
  Response response;
  // It keeps response.bytes in the library's own buffer.
  aws_s3_buffer_ticket* ticket = nullptr;
  int stalls = 0;
  // The response is final.
  bool has_ended = false;
  // The library has ended too.
  bool is_finished = false;
};

namespace {

constexpr int kMostStalls = 3;
// For a server that has never answered.
constexpr int kMostFirstAttempts = 3;
constexpr double kFirstAnswerSeconds = 10;

using State = Request::State;

State& state_of(void* user) { return **static_cast<std::shared_ptr<State>*>(user); }

void end_with(State& state, int fault) {
  state.response.fault = fault;
  state.has_ended = true;
  state.changed.notify_all();
}

void keep_headers(const aws_http_headers* headers, Response& response) {
  for (size_t i = 0; headers != nullptr && i < GRADMARK_AWS(aws_http_headers_count)(headers); ++i) {
    aws_http_header header{};
    GRADMARK_AWS(aws_http_headers_get_index)(headers, i, &header);
    response.headers[lower_case(view_of(header.name))] = view_of(header.value);
  }
}

int on_headers(aws_s3_meta_request* /*request*/, const aws_http_headers* headers, int /*status*/, void* user) {
  State& state = state_of(user);
  const std::scoped_lock lock(state.mutex);
  if (!state.has_ended) keep_headers(headers, state.response);
  return AWS_OP_SUCCESS;
}

int on_body(aws_s3_meta_request* /*request*/, const aws_byte_cursor* body,
            const aws_s3_meta_request_receive_body_extra_info about, void* user) {
  State& state = state_of(user);
  const std::scoped_lock lock(state.mutex);
  if (state.has_ended) return AWS_OP_SUCCESS;
  Response& response = state.response;
  if (state.call.operation != "GetObject") {
    response.text += view_of(*body);
    return AWS_OP_SUCCESS;
  }
  if (state.call.meter != nullptr) state.call.meter->add_received(static_cast<int64_t>(body->len));
  if (response.bytes.empty() && about.ticket != nullptr && state.ticket == nullptr) {
    state.ticket = GRADMARK_AWS(aws_s3_buffer_ticket_acquire)(about.ticket);
    response.bytes = view_of(*body);
  } else {
    // The library is free to deliver a range in pieces.
    if (response.text.empty()) response.text = response.bytes;
    response.bytes = response.text += view_of(*body);
  }
  return AWS_OP_SUCCESS;
}

std::optional<double> first_byte_seconds(const aws_s3_request_metrics* attempt) {
  uint64_t sent = 0;
  uint64_t answered = 0;
  if (GRADMARK_AWS(aws_s3_request_metrics_get_send_start_timestamp_ns)(attempt, &sent) != AWS_OP_SUCCESS ||
      GRADMARK_AWS(aws_s3_request_metrics_get_receive_start_timestamp_ns)(attempt, &answered) != AWS_OP_SUCCESS)
    return std::nullopt;
  return static_cast<double>(answered - sent) / 1e9;
}

void on_attempt(aws_s3_meta_request* /*request*/, aws_s3_request_metrics* attempt, void* user) {
  State& state = state_of(user);
  const int fault = GRADMARK_AWS(aws_s3_request_metrics_get_error_code)(attempt);
  int status = 0;
  GRADMARK_AWS(aws_s3_request_metrics_get_response_status_code)(attempt, &status);
  if (status > 0) Client::get().has_answered = true;
  const std::scoped_lock lock(state.mutex);
  if (state.has_ended) return;
  ++state.response.attempts;
  state.response.status = status;
  if (state.call.meter != nullptr) {
    state.call.meter->add_attempt(GRADMARK_AWS(aws_s3_request_metrics_get_retry_attempt)(attempt) > 0,
                                  fault == 0 ? first_byte_seconds(attempt) : std::nullopt);
  }
  if (fault == AWS_ERROR_HTTP_CHANNEL_THROUGHPUT_FAILURE) ++state.stalls;
  const bool is_unreachable = !Client::get().has_answered && state.response.attempts >= kMostFirstAttempts;
  if (fault != 0 && (state.stalls >= kMostStalls || is_unreachable)) end_with(state, fault);
}

void on_finish(aws_s3_meta_request* /*request*/, const aws_s3_meta_request_result* result, void* user) {
  State& state = state_of(user);
  const std::scoped_lock lock(state.mutex);
  state.is_finished = true;
  state.changed.notify_all();
  if (state.has_ended) return;
  // When its retries have run out, the library keeps nothing of the last answer.
  if (result->response_status > 0) state.response.status = result->response_status;
  keep_headers(result->error_response_headers, state.response);
  if (const aws_byte_buf* body = result->error_response_body) state.response.text = view_of({body->len, body->buffer});
  end_with(state, result->error_code);
}

std::string encoded(std::string_view text, int (*encode)(aws_byte_buf*, const aws_byte_cursor*)) {
  const aws_byte_cursor cursor = cursor_of(text);
  return appended_by([&](aws_byte_buf* out) { encode(out, &cursor); });
}

std::string target_of(const Call& call, const Settings& settings) {
  std::string path = settings.endpoint.path;
  if (!settings.names_host_after(call.address.bucket)) path += "/" + call.address.bucket;
  if (!call.address.key.empty() || path.empty())
    path += "/" + encoded(call.address.key, GRADMARK_AWS(aws_byte_buf_append_encoding_uri_path));
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    path += fmt::format("{}{}={}", std::exchange(separator, '&'), name,
                        encoded(value, GRADMARK_AWS(aws_byte_buf_append_encoding_uri_param)));
  }
  return path;
}

aws_http_message* message_of(const Call& call, const Settings& settings) {
  aws_http_message* message = GRADMARK_AWS(aws_http_message_new_request)(allocator());
  GRADMARK_AWS(aws_http_message_set_request_method)(message, cursor_of(call.method));
  GRADMARK_AWS(aws_http_message_set_request_path)(message, cursor_of(target_of(call, settings)));
  const auto add = [&](std::string_view name, std::string_view value) {
    GRADMARK_AWS(aws_http_message_add_header)(message, {.name = cursor_of(name), .value = cursor_of(value)});
  };
  for (const auto& [name, value] : call.headers) add(name, value);
  if (call.method == "PUT" || call.method == "POST")
    add("Content-Length", std::to_string(call.body ? call.body->size() : 0));
  return message;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Request::Request(Call call) {
  const Client& client = Client::get();
  state_ = std::make_shared<State>(std::move(call));
  const Call& own = state_->call;
  Endpoint host{client.settings.endpoint.uses_tls, client.settings.endpoint.authority};
  if (client.settings.names_host_after(own.address.bucket)) host.authority.insert(0, own.address.bucket + ".");
  const std::string url = host.url();
  const aws_byte_cursor url_cursor = cursor_of(url);
  aws_uri endpoint{};
  const bool is_parsed = GRADMARK_AWS(aws_uri_init_parse)(&endpoint, allocator(), &url_cursor) == AWS_OP_SUCCESS;

  aws_s3_meta_request_options options{};
  // Only this kind receives into the library's pool of buffers.
  options.type = own.operation == "GetObject" ? AWS_S3_META_REQUEST_TYPE_GET_OBJECT : AWS_S3_META_REQUEST_TYPE_DEFAULT;
  options.operation_name = cursor_of(own.operation);
  options.message = message_of(own, client.settings);
  options.endpoint = &endpoint;
  if (own.body && !own.body->empty()) options.request_body = cursor_of(*own.body);
  options.headers_callback = on_headers;
  options.body_callback_ex = on_body;
  options.telemetry_callback = on_attempt;
  options.finish_callback = on_finish;
  options.shutdown_callback = [](void* user) { delete static_cast<std::shared_ptr<State>*>(user); };
  // If no request comes of it, the library may or may not have called that, so this is left to it.
  options.user_data = new std::shared_ptr(state_);
  state_->handle = is_parsed ? GRADMARK_AWS(aws_s3_client_make_meta_request)(client.handle, &options) : nullptr;
  if (state_->handle == nullptr) end_with(*state_, std::max<int>(GRADMARK_AWS(aws_last_error)(), AWS_ERROR_UNKNOWN));
  GRADMARK_AWS(aws_http_message_release)(options.message);
  GRADMARK_AWS(aws_uri_clean_up)(&endpoint);
}

Request::~Request() {
  if (state_->handle == nullptr) return;
  std::unique_lock lock(state_->mutex);
  // From now on the meter is left alone.
  state_->has_ended = true;
  const bool is_finished = state_->is_finished;
  aws_s3_buffer_ticket* ticket = std::exchange(state_->ticket, nullptr);
  lock.unlock();
  if (ticket != nullptr) GRADMARK_AWS(aws_s3_buffer_ticket_release)(ticket);
  if (!is_finished) GRADMARK_AWS(aws_s3_meta_request_cancel)(state_->handle);
  GRADMARK_AWS(aws_s3_meta_request_release)(state_->handle);
}

bool Request::has_ended() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->has_ended;
}

const Response& Request::wait() {
  const bool is_small = !state_->call.body && state_->call.operation != "GetObject";
  std::unique_lock lock(state_->mutex);
  while (!state_->changed.wait_for(lock, std::chrono::milliseconds(100), [&] { return state_->has_ended; })) {
    if (!state_->call.ignores_interrupts) throw_if_interrupted();
    if (const int fault = Client::get().tls_fault;
        fault == AWS_IO_TLS_ERROR_NEGOTIATION_FAILURE && !Client::get().has_answered) {
      end_with(*state_, fault);
      break;
    }
    // Whoever sent the signal is not kept waiting for long either.
    const bool is_impatient = !Client::get().has_answered || interrupt_signal() != 0;
    if (is_small && is_impatient && now() - state_->sent > kFirstAnswerSeconds)
      end_with(*state_, AWS_IO_SOCKET_TIMEOUT);
  }
  return state_->response;
}

void Request::end_by(double deadline) {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, std::chrono::duration<double>(deadline - now()), [&] { return state_->has_ended; });
  lock.unlock();
  if (state_->handle != nullptr) GRADMARK_AWS(aws_s3_meta_request_cancel)(state_->handle);
}

}  // namespace gradmark::s3
