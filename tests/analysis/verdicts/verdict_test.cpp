#include <gmock/gmock.h>

#include "analysis/scaling/sharing.h"
#include "analysis/verdicts/bottleneck.h"
#include "analysis/verdicts/score.h"
#include "analysis/verdicts/storage_evidence.h"
#include "analysis/verdicts/strict.h"
#include "report/tables/summary.h"
#include "report/terminal/run_report.h"

namespace gradmark {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Result having_read(int64_t bytes, std::optional<int64_t> fetched, Cache cache = Cache::kAsFound) {
  Result result;
  result.status = Status::kValid;
  result.settings = {.input = {.data = "/data"}};
  result.seconds = 10;
  result.throughput = Throughput{100};
  result.time_share = {1, 0, 0};
  result.storage = {.cache = cache, .bytes_from_device = fetched, .bytes_read = bytes, .distinct_bytes_read = bytes};
  return result;
}

Result emulating(Result result, double utilization) {
  result.settings.emulate = 100;
  result.emulation.accelerator_utilization = utilization;
  return result;
}

std::string verdict_text(const Result& result) {
  const Bottleneck limit = find_bottleneck(result);
  return limit.why.value_or("") + " / " + limit.remedy.value_or("");
}

constexpr int64_t kGigabyte = 1'000'000'000;

TEST(StorageVerdict, NeedsReadsThatReachedTheStorage) {
  const Result fetched = having_read(kGigabyte, kGigabyte);
  EXPECT_THAT(verdict_text(fetched), HasSubstr("no storage bottleneck"));
  EXPECT_EQ(emulation_passes(emulating(fetched, 0.95)), true);
  EXPECT_THAT(strict_failures({emulating(fetched, 0.95)}), IsEmpty());
  EXPECT_THAT(strict_failures({emulating(fetched, 0.85)}), ElementsAre(HasSubstr("missed")));

  for (const auto& [result, why] : {std::pair{having_read(0, 0), "nothing was read"},
                                    {having_read(100'000, 100'000), "less than is read ahead"},
                                    {having_read(kGigabyte, 0), "the reads came from the page cache"},
                                    {having_read(kGigabyte, kGigabyte * 6 / 10), "40% of the reads came"},
                                    {having_read(kGigabyte, {}, Cache::kWarm), "from the page cache"},
                                    {having_read(kGigabyte, {}, Cache::kCold), "does not count"}}) {
    EXPECT_THAT(verdict_text(result), AllOf(HasSubstr("not tested"), HasSubstr(why), Not(HasSubstr("no storage"))));
    Result stored = emulating(result, 0.99);
    stored.emulation.passes = true;
    EXPECT_THAT(text_report({stored}), AllOf(HasSubstr(why), Not(HasSubstr("passes"))));
    EXPECT_THAT(strict_failures({stored}), ElementsAre(HasSubstr("not judged")));
  }
  EXPECT_EQ(emulation_passes(emulating(having_read(kGigabyte, {}, Cache::kCold), 0.5)), false);
}

TEST(StorageVerdict, AgreesWithThePassMark) {
  Result result = having_read(kGigabyte, kGigabyte);
  result.time_share = {0.7, 0.3, 0};
  result.input = {.readers_reading = 0.9, .readers_parsing = 0, .decoders_busy = 0, .decoders_starved = 0.3};
  EXPECT_EQ(find_bottleneck(emulating(result, 0.99)).kind, BottleneckKind::kCompute);
  EXPECT_EQ(find_bottleneck(emulating(result, 0.7)).kind, BottleneckKind::kStorage);
  result.time_share = {1, 0, 0};
  EXPECT_THAT(verdict_text(emulating(result, 0.7)), HasSubstr("held up"));
}

TEST(StorageVerdict, BlamesOnlyWhatTheReadersDid) {
  Result result = having_read(kGigabyte, kGigabyte);
  result.settings.input.no_decode = true;
  result.time_share = {0.5, 0.5, 0};
  for (const double parsing : {0.028, 0.9}) {
    result.input = {.readers_reading = 0.02, .readers_parsing = parsing, .decoders_busy = 0, .decoders_starved = 0.5};
    EXPECT_EQ(find_bottleneck(result).kind, BottleneckKind::kHost);
    EXPECT_THAT(verdict_text(result), Not(testing::ContainsRegex("compress|inflat|decod")));
  }
  result.input.compressed = true;
  EXPECT_THAT(verdict_text(result), HasSubstr("store the shards uncompressed"));
  result.input.readers_reading = 0.95;
  result.storage.bytes_from_device = 0;
  EXPECT_THAT(verdict_text(result), AllOf(HasSubstr("page cache"), Not(HasSubstr("faster storage"))));
}

// 2 GB of weights and 2 GFLOP a token, on a device of 100 TFLOP/s and 1 TB/s.
Result generating(int batch, double token_ms) {
  Result result;
  result.settings = {.precision = Precision::kBf16, .batch = batch, .serving = {.prompt_tokens = 1, .new_tokens = 100}};
  result.model = {.parameters = kGigabyte, .flops_per_sample = 2e9, .unit = "tokens/s"};
  result.seconds = 1;
  result.peak = {.flops_per_second = 100e12, .memory_bytes_per_second = 1e12};
  result.generation = {.first_token_mean_ms = token_ms, .inter_token_mean_ms = token_ms};
  return result;
}

TEST(DeviceVerdict, TokenDecodingIsHeldAgainstBothPeaks) {
  EXPECT_EQ(find_bottleneck(generating(1, 4)).kind, BottleneckKind::kMemory);
  EXPECT_THAT(verdict_text(generating(1, 4)), AllOf(HasSubstr("token decoding takes 99%"), HasSubstr("2.00 GB"),
                                                    HasSubstr("50% of the memory's"), Not(HasSubstr("JPEG"))));
  EXPECT_EQ(find_bottleneck(generating(400, 10)).kind, BottleneckKind::kCompute);
  EXPECT_THAT(verdict_text(generating(400, 10)), HasSubstr("80% of the peak FLOP/s"));
  EXPECT_EQ(find_bottleneck(generating(1, 40)).kind, BottleneckKind::kHost);
  Result unknown = generating(1, 4);
  unknown.peak.memory_bytes_per_second.reset();
  EXPECT_FALSE(find_bottleneck(unknown).kind);
}

TEST(DeviceVerdict, AgreesWithTheProfile) {
  Result result;
  result.seconds = 1;
  result.profile = Profile{.arithmetic_share = 0.2, .memory_share = 0.8};
  EXPECT_EQ(find_bottleneck(result).kind, BottleneckKind::kMemory);
  EXPECT_THAT(verdict_text(result), AllOf(HasSubstr("80% of the profiled step"), HasSubstr("JPEG decoding")));
  result.profile = Profile{.arithmetic_share = 0.8, .memory_share = 0.2};
  EXPECT_EQ(find_bottleneck(result).kind, BottleneckKind::kCompute);
}

// As a suite of one entry with two models is stored with no run and no plan.
Result scored(const char* started, const char* model, std::optional<double> rate) {
  return {.status = rate ? Status::kValid : Status::kDoesNotFit,
          .started = started,
          .settings = {.model = model},
          .suite = SuitePlace{.entry = 1, .key = model, .reference = 10, .scored_cases = 1},
          .throughput = rate ? std::optional(Throughput{*rate}) : std::nullopt};
}

TEST(Score, NeedsEveryCaseAndIsOfOneRun) {
  const std::vector results{scored("1", "a", 20), scored("3", "a", 50), scored("2", "b", 80), scored("4", "b", {})};
  const std::vector<SuiteScore> scores = scores_of(results);
  ASSERT_EQ(scores.size(), 2);
  EXPECT_NEAR(scores[0].value.value_or(0), 4, 1e-12);
  EXPECT_FALSE(scores[1].value);
  EXPECT_THAT(strict_failures(results), ElementsAre(HasSubstr("case 4 has no valid result"), HasSubstr("withheld")));
}

TEST(Score, TakesAResumedCaseInPlaceOfItsFailure) {
  std::vector results{scored("1", "a", 20), scored("2", "b", {}), scored("3", "b", 80)};
  results[1].status = Status::kInterrupted;
  for (const std::optional<std::string>& run : {std::optional<std::string>(), {"one"}}) {
    for (Result& result : results) result.run = run;
    EXPECT_NEAR(scores_of(results).at(0).value.value_or(0), 4, 1e-12);
    EXPECT_THAT(strict_failures(results), IsEmpty());
  }
}

TEST(Baseline, IsTheSameModelWhateverItsPath) {
  const auto is_found = [](const ModelFacts& stored, const char* config) {
    Result whole;
    whole.settings = {.model = "llama", .ranks = 1, .size = {.config = "config.json"}};
    whole.model = stored;
    whole.throughput = Throughput{1};
    return find_baseline({whole}, {.model = "llama", .size = {.config = config}},
                         {.parameters = 5, .fingerprint = "a"}) != nullptr;
  };
  EXPECT_TRUE(is_found({.parameters = 5, .fingerprint = "a"}, "other.json"));
  EXPECT_FALSE(is_found({.parameters = 5, .fingerprint = "b"}, "config.json"));
  EXPECT_TRUE(is_found({.parameters = 5}, "config.json"));
  EXPECT_FALSE(is_found({.parameters = 6}, "config.json"));
  EXPECT_FALSE(is_found({}, "config.json"));
}

}  // namespace
}  // namespace gradmark
