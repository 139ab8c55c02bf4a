#include "serving/endpoint/http_client.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <cmath>
#include <unordered_map>

#include "base/clock.h"
#include "base/error.h"
#include "base/io/files.h"
#include "base/process/environment.h"
#include "base/text/units.h"
#include "base/version.h"
#include "serving/endpoint/curl.h"
#include "serving/endpoint/reply_parser.h"

namespace gradmark {
namespace {

constexpr size_t kLargestErrorBody = 64 << 10;
constexpr size_t kLongestDetail = 240;
constexpr long kConnectMilliseconds = 10'000;
// Servers close an idle connection after 5 s.
constexpr long kMostIdleSeconds = 2;
// A stream that is still open this long after its last event is closed.
constexpr double kSecondsAfterDone = 0.05;
// Between these, due requests are sent.
constexpr int kSocketsAtOnce = 32;
constexpr rlim_t kSpareDescriptors = 64;

RequestFailure failure_by_status(int status, const std::string& body) {
  RequestFault cause = status >= 500 ? RequestFault::kServerError : RequestFault::kRefused;
  if (status == 429) cause = RequestFault::kRateLimited;
  const std::string message = status / 100 == 3 ? "a redirection, which is not followed" : error_message_in(body);
  return {cause, fmt::format("HTTP {}{}{}", status, trim(message).empty() ? "" : ": ", message)};
}

// Returns how many it may have.
rlim_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace

struct HttpTransfer {
  int64_t id = 0;
  std::string body;
  ReplyParser parser;
  std::unique_ptr<CURL, void (*)(CURL*)> handle{GRADMARK_CURL(curl_easy_init)(), GRADMARK_CURL(curl_easy_cleanup)};
  std::string error_body;
  std::array<char, CURL_ERROR_SIZE> error{};
  int tries = 0;
  bool is_abandoned = false;
  // Where it puts itself once its stream is done.
  std::unordered_map<CURL*, double>* done = nullptr;

  template <class Value>
  void set(CURLoption option, Value value) const {
    GRADMARK_CURL(curl_easy_setopt)(handle.get(), option, value);
  }

  int info(CURLINFO what) const {
    long value = 0;
    GRADMARK_CURL(curl_easy_getinfo)(handle.get(), what, &value);
    return static_cast<int>(value);
  }

  static size_t on_bytes(char* data, size_t /*one*/, size_t count, void* own) {
    auto& transfer = *static_cast<HttpTransfer*>(own);
    if (transfer.info(CURLINFO_RESPONSE_CODE) == 200) {
      const double time = now();
      transfer.is_abandoned = !transfer.parser.feed({data, count}, time);
      if (transfer.parser.is_done()) transfer.done->emplace(transfer.handle.get(), time);
    } else {
      transfer.error_body.append(data, count);
      transfer.is_abandoned = transfer.error_body.size() > kLargestErrorBody;
    }
    return transfer.is_abandoned ? 0 : count;
  }

  static int on_request(void* own, char* /*peer*/, char* /*local*/, int /*peers_port*/, int /*local_port*/) {
    ++static_cast<HttpTransfer*>(own)->tries;
    return CURL_PREREQFUNC_OK;
  }
};

class HttpClient::Transfers {
 public:
  Transfers(std::string url, std::optional<std::string> key, double timeout_seconds)
      : url_(std::move(url)), key_(std::move(key)), timeout_seconds_(timeout_seconds) {
    // Without the empty `Expect`, libcurl would ask before it sent a long prompt.
    std::vector<std::string> lines{"Content-Type: application/json", "Accept: text/event-stream",
                                   "Expect:", "User-Agent: gradmark/" + std::string(version())};
    if (key_) lines.push_back("Authorization: Bearer " + *key_);
    for (const std::string& line : lines)
      headers_.reset(GRADMARK_CURL(curl_slist_append)(headers_.release(), line.c_str()));
    const auto set = [&](CURLMoption option, auto value) {
      GRADMARK_CURL(curl_multi_setopt)(multi_.get(), option, value);
    };
    set(CURLMOPT_SOCKETFUNCTION, &on_socket);
    set(CURLMOPT_SOCKETDATA, this);
    set(CURLMOPT_TIMERFUNCTION, &on_timer);
    set(CURLMOPT_TIMERDATA, this);
  }
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers() {
    for (const auto& [handle, transfer] : open_) remove_(multi_.get(), handle);
  }

  void post(int64_t id, std::string body, int new_tokens) {
    if (open_.size() + kSpareDescriptors >= most_descriptors_) {
      throw InvalidRun(fmt::format("the client could not keep up: {} are unanswered, and it may open no more files",
                                   format_count(std::ssize(open_), "request")),
                       "raise `ulimit -n`, or lower --rate or --concurrency");
    }
    auto transfer = std::make_unique<HttpTransfer>(id, std::move(body), ReplyParser(new_tokens));
    transfer->done = &done_;
    configure(*transfer);
    CURL* handle = transfer->handle.get();
    open_[handle] = std::move(transfer);
    GRADMARK_CURL(curl_multi_add_handle)(multi_.get(), handle);
    act(CURL_SOCKET_TIMEOUT, 0);
  }

  std::vector<HttpReply> poll(double deadline) {
    std::vector<HttpReply> replies = ended();
    std::array<epoll_event, kSocketsAtOnce> events{};
    int count = ::epoll_wait(epoll_.get(), events.data(), kSocketsAtOnce, 0);
    if (count <= 0 && replies.empty()) {
      // epoll's own wait is in whole milliseconds.
      const timespec wait{0, std::lround(1e9 * std::clamp(std::min(deadline, timer_) - now(), 0.0, 0.5))};
      pollfd any{epoll_.get(), POLLIN, 0};
      if (::ppoll(&any, 1, &wait, nullptr) > 0) count = ::epoll_wait(epoll_.get(), events.data(), kSocketsAtOnce, 0);
    }
    for (const epoll_event& event : std::span(events).first(std::max(0, count))) {
      act(event.data.fd, ((event.events & EPOLLIN) != 0 ? CURL_CSELECT_IN : 0) |
                             ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
    }
    if (now() >= timer_) {
      timer_ = INFINITY;
      act(CURL_SOCKET_TIMEOUT, 0);
    }
    std::ranges::move(ended(), std::back_inserter(replies));
    return replies;
  }

 private:
  static int on_socket(CURL* /*handle*/, curl_socket_t socket, int what, void* own, void* /*assigned*/) {
    const int epoll = static_cast<Transfers*>(own)->epoll_.get();
    epoll_event event{((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                      {.fd = socket}};
    if (what == CURL_POLL_REMOVE) {
      ::epoll_ctl(epoll, EPOLL_CTL_DEL, socket, &event);
    } else if (::epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event) != 0) {
      ::epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event);
    }
    return 0;
  }

  static int on_timer(CURLM* /*multi*/, long milliseconds, void* own) {
    static_cast<Transfers*>(own)->timer_ =
        milliseconds < 0 ? INFINITY : now() + static_cast<double>(milliseconds) / 1000;
    return 0;
  }

  void configure(HttpTransfer& transfer) const {
    transfer.set(CURLOPT_URL, url_.c_str());
    transfer.set(CURLOPT_PROXY, "");
    // Or libcurl would make three system calls about SIGPIPE for each chunk.
    transfer.set(CURLOPT_NOSIGNAL, 1L);
    // HTTP/2 would share a connection, and queue what the server allows no more streams for.
    transfer.set<long>(CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    transfer.set(CURLOPT_HTTPHEADER, headers_.get());
    transfer.set(CURLOPT_POSTFIELDS, transfer.body.c_str());
    transfer.set(CURLOPT_TIMEOUT_MS, std::lround(std::clamp(1000 * timeout_seconds_, 1.0, 2e9)));
    transfer.set(CURLOPT_CONNECTTIMEOUT_MS, kConnectMilliseconds);
    transfer.set(CURLOPT_MAXAGE_CONN, kMostIdleSeconds);
    transfer.set(CURLOPT_ERRORBUFFER, transfer.error.data());
    transfer.set(CURLOPT_WRITEFUNCTION, &HttpTransfer::on_bytes);
    transfer.set(CURLOPT_WRITEDATA, &transfer);
    transfer.set(CURLOPT_PREREQDATA, &transfer);
    // A libcurl that is too old to tell of a second try must have no cause for one.
    if (GRADMARK_CURL(curl_easy_setopt)(transfer.handle.get(), CURLOPT_PREREQFUNCTION, &HttpTransfer::on_request) !=
            CURLE_OK ||
        server_drops_connections_) {
      transfer.set(CURLOPT_FORBID_REUSE, 1L);
      transfer.set(CURLOPT_FRESH_CONNECT, 1L);
    }
    if (certificates_) transfer.set(CURLOPT_CAINFO, certificates_->c_str());
  }

  void act(curl_socket_t socket, int events) {
    int running = 0;
    GRADMARK_CURL(curl_multi_socket_action)(multi_.get(), socket, events, &running);
  }

  std::vector<HttpReply> ended() {
    std::vector<HttpReply> replies;
    int left = 0;
    while (const CURLMsg* message = GRADMARK_CURL(curl_multi_info_read)(multi_.get(), &left))
      replies.push_back(close(message->easy_handle, message->data.result));
    for (auto entry = done_.begin(); entry != done_.end();) {
      const auto [handle, since] = *entry++;
      if (now() > since + kSecondsAfterDone) replies.push_back(close(handle, CURLE_OK));
    }
    return replies;
  }

  HttpReply close(CURL* handle, CURLcode code) {
    const std::unique_ptr<HttpTransfer> transfer = std::move(open_.extract(handle).mapped());
    done_.erase(handle);
    const bool is_done = transfer->parser.is_done();
    HttpReply ended{transfer->parser.finish(), transfer->info(CURLINFO_RESPONSE_CODE)};
    const int system_error = transfer->info(CURLINFO_OS_ERRNO);
    remove_(multi_.get(), handle);
    if (system_error == EADDRNOTAVAIL && ended.status == 0 && has_connected_)
      throw InvalidRun("the client could not keep up: it has no more free ports", "lower --rate or --concurrency");
    has_connected_ = has_connected_ || ended.status != 0;

    Reply& reply = ended.reply;
    reply.id = transfer->id;
    reply.was_resent = transfer->tries > 1;
    ++replies_;
    resent_ += reply.was_resent ? 1 : 0;
    server_drops_connections_ = server_drops_connections_ || (resent_ >= 2 && 100 * resent_ > replies_);
    const std::string words =
        transfer->error[0] != 0 ? transfer->error.data() : GRADMARK_CURL(curl_easy_strerror)(code);
    if (ended.status != 0 && ended.status != 200) {
      reply.failure = failure_by_status(ended.status, transfer->error_body);
    } else if (code == CURLE_OPERATION_TIMEDOUT && !is_done) {
      reply.failure = {RequestFault::kTimeout, words};
    } else if (code != CURLE_OK && !transfer->is_abandoned && !is_done) {
      reply.failure = {ended.status == 0 ? RequestFault::kConnection : RequestFault::kCut, words};
    }
    if (reply.failure) reply.failure->detail = fit_to_show(reply.failure->detail);
    return ended;
  }

  // Servers repeat a key that they reject, whole or with its middle hidden.
  std::string fit_to_show(const std::string& detail) const {
    constexpr size_t kTellingPart = 8;
    std::vector<std::string> words = split_words(detail.substr(0, 64 * kLongestDetail));
    for (std::string& word : words) {
      const size_t part = key_ ? std::min(kTellingPart, key_->size()) : 0;
      for (size_t at = 0; key_ && at + part <= key_->size(); ++at) {
        if (word.find(key_->substr(at, part)) != std::string::npos) word = "[key]";
      }
      std::erase_if(word, [](unsigned char c) { return c < ' ' || c == 0x7f; });
    }
    const std::string text = join(words, " ");
    return text.size() > kLongestDetail
               ? text.substr(0, text.rfind(' ', kLongestDetail)).substr(0, kLongestDetail) + " ..."
               : text;
  }

  std::string url_;
  std::optional<std::string> key_;
  double timeout_seconds_;
  std::optional<std::string> certificates_ = environment_variable("SSL_CERT_FILE");
  rlim_t most_descriptors_ = raise_descriptor_limit();
  bool has_connected_ = false;
  int64_t replies_ = 0;
  int64_t resent_ = 0;
  // llama.cpp's closes each one after a stream, and does not say so. libcurl would keep them all, and fail a request
  // that met five of them in a row.
  bool server_drops_connections_ = false;
  double timer_ = INFINITY;
  Descriptor epoll_{::epoll_create1(EPOLL_CLOEXEC)};
  decltype(curl_multi_remove_handle)* remove_ = GRADMARK_CURL(curl_multi_remove_handle);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, GRADMARK_CURL(curl_slist_free_all)};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{GRADMARK_CURL(curl_multi_init)(),
                                                       GRADMARK_CURL(curl_multi_cleanup)};
  std::unordered_map<CURL*, std::unique_ptr<HttpTransfer>> open_;
  // Those that have had their `[DONE]`, and when.
  std::unordered_map<CURL*, double> done_;
};

HttpClient::HttpClient(std::string url, std::optional<std::string> key, double timeout_seconds)
    : transfers_(std::make_unique<Transfers>(std::move(url), std::move(key), timeout_seconds)) {}

HttpClient::~HttpClient() = default;

void HttpClient::post(int64_t id, std::string body, int new_tokens) {
  transfers_->post(id, std::move(body), new_tokens);
}

std::vector<HttpReply> HttpClient::poll(double deadline) { return transfers_->poll(deadline); }

std::string HttpClient::library_version() { return GRADMARK_CURL(curl_version_info)(CURLVERSION_FIRST)->version; }

}  // namespace gradmark
