#include "results/parse.h"

#include <vector>

#include "base/error.h"

namespace gradmark {
namespace {

// Json is copied and compared by recursion.
constexpr size_t kDeepestResult = 32;

// An ordered object copies all that it holds each time that it grows, so this makes room beforehand.
class RoomyBuilder final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(size_t /*size*/) override {
    open(Json::value_t::object);
    open_.back()->get_ref<Json::object_t&>().reserve(open_.size() <= 2 ? 64 : 24);
    return true;
  }
  bool key(std::string& name) override {
    open_.back()->get_ref<Json::object_t&>().emplace_back(name, nullptr);
    return true;
  }
  bool start_array(size_t /*size*/) override { return open(Json::value_t::array); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

  Json root;

 private:
  Json& next() {
    if (open_.empty()) return root;
    return open_.back()->is_array() ? open_.back()->emplace_back()
                                    : open_.back()->get_ref<Json::object_t&>().back().second;
  }

  bool add(Json value) {
    next() = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    if (open_.size() == kDeepestResult) throw Error("it is nested more than 32 deep, which no result is");
    open_.push_back(&(next() = Json(type)));
    return true;
  }

  std::vector<Json*> open_;
};

}  // namespace

Json parse_result_text(std::string_view text) {
  RoomyBuilder builder;
  if (!Json::sax_parse(text, &builder)) throw Error("it holds no whole gradmark result");
  return std::move(builder.root);
}

}  // namespace gradmark
