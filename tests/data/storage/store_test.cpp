#include "data/storage/store.h"

#include <gmock/gmock.h>

#include <cstring>

#include "base/error.h"
#include "base/math/random.h"
#include "base/process/environment.h"
#include "data/storage/patterns.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

std::string stored_noise(size_t bytes) {
  std::string text(bytes + 8, '\0');
  Random random{bytes};
  for (size_t at = 0; at < bytes; at += 8) {
    const uint64_t word = random.next();
    std::memcpy(&text[at], &word, 8);
  }
  text.resize(bytes);
  return text;
}

// tests/data/s3/test_objects.py runs these with a bucket as well.
std::vector<std::string> kinds_of_store() {
  std::vector<std::string> kinds{"cached", "direct"};
  if (environment_variable("GRADMARK_TEST_BUCKET")) kinds.emplace_back("s3");
  return kinds;
}

class AnyStore : public testing::TestWithParam<std::string> {
 protected:
  Scratch scratch;
  bool direct = GetParam() == "direct";
  fs::path root =
      GetParam() == "s3" ? fs::path(environment_variable("GRADMARK_TEST_BUCKET").value_or("")) : scratch.path();
  const Store* store = &store_of(root);

  void SetUp() override {
    try {
      create_file(root / "probe", {.direct = direct});
    } catch (const Unsupported& absent) {
      GTEST_SKIP() << absent.what();
    }
  }
};

TEST_P(AnyStore, AFileHoldsWhatWasWrittenInPiecesOfAnySize) {
  const std::string noise = stored_noise(18'000'000);
  // As a caller's own aligned buffer is.
  const std::string_view bytes =
      std::string_view(noise).substr(4096 - reinterpret_cast<uintptr_t>(noise.data()) % 4096);
  using Sizes = std::vector<size_t>;
  for (const Sizes& pieces : {Sizes{}, Sizes{1}, Sizes{8 << 20}, Sizes{4096, 2 << 20, (1 << 20) + 5, 0, 14'000'000}}) {
    const auto writer = create_file(root / "pieces", {.direct = direct});
    size_t size = 0;
    for (const size_t piece : pieces) writer->write(bytes.substr(std::exchange(size, size + piece), piece));
    writer->commit();
    EXPECT_EQ(store->size(root / "pieces"), size);
    EXPECT_TRUE(read_stored(root / "pieces", INT64_MAX) == bytes.substr(0, size)) << size;
  }
}

TEST_P(AnyStore, ARangeGivesItsBytesAsFarAsTheFileHasThem) {
  constexpr int64_t kSize = 10'000'000;
  const std::string bytes = stored_noise(kSize);
  write_stored(root / "ranges", bytes);
  for (const int64_t offset : std::vector<int64_t>{0, 4097, (8 << 20) - 1, kSize - 1, kSize, kSize + 9999}) {
    for (const auto length : std::vector<std::optional<int64_t>>{0, 1, (1 << 20) + 1, kSize, std::nullopt}) {
      const auto stream = open_file(root / "ranges", {.direct = direct, .offset = offset, .length = length});
      const std::string expected = bytes.substr(std::min(offset, kSize), length.value_or(kSize));
      EXPECT_EQ(stream->size(), expected.size());
      std::string read;
      stream->read(read, INT64_MAX);
      EXPECT_TRUE(read == expected) << offset << " " << length.value_or(-1);
    }
  }
  EXPECT_THROW(open_file(root / "absent"), InputError);
}

TEST_P(AnyStore, AWriterThatDoesNotCommitLeavesNothing) {
  for (const bool renames : {true, false}) {
    create_file(root / "abandoned", {.renames = renames, .direct = direct})->write(stored_noise(9'000'000));
    EXPECT_EQ(store->kind(root / "abandoned"), PathKind::kAbsent);
  }
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_P(AnyStore, TheOldFileStaysUntilTheNewIsCommitted) {
  write_stored(root / "replaced", "old");
  const auto writer = create_file(root / "replaced", {.direct = direct});
  writer->write(stored_noise(9'000'000));
  EXPECT_EQ(read_stored(root / "replaced", 10), "old");
  store->remove_unfinished(root / "replace");
  writer->commit();
  EXPECT_EQ(store->size(root / "replaced"), 9'000'000);
}

TEST_P(AnyStore, WhatAnotherWriterLeftCanBeRemoved) {
  const auto writer = create_file(root / "left");
  writer->write(stored_noise(9'000'000));
  store->remove_unfinished(root / "left");
  EXPECT_THROW(writer->commit(), Error);
}

TEST_P(AnyStore, AnObjectThatWouldNeedTooManyPartsGetsLargerOnes) {
  for (const auto& [expected_bytes, parts] : {std::pair<int64_t, int>{0, 3}, {100'000'000'000, 2}}) {
    RequestMeter meter;
    const auto writer = create_file(root / "parts", {.expected_bytes = expected_bytes, .meter = &meter});
    writer->write(stored_noise(18'000'000));
    writer->commit();
    // One more begins the upload, and one completes it.
    EXPECT_EQ(meter.reading().requests - meter.reading().retries, is_object_url(root) ? parts + 2 : 0);
  }
}

TEST_P(AnyStore, OnlyEmptyFoldersAreRemoved) {
  const fs::path folder = root / "outer" / "inner";
  store->make_folders(folder / "");
  store->make_folders(folder);
  write_stored(folder / "file", "");
  EXPECT_EQ(store->kind(folder), PathKind::kFolder);
  EXPECT_EQ(store->kind(folder / "file"), PathKind::kFile);
  EXPECT_FALSE(store->remove_empty_folder(folder));
  store->remove(folder / "file");
  store->remove(folder / "file");
  EXPECT_TRUE(store->remove_empty_folder(folder));
  EXPECT_EQ(store->kind(folder), PathKind::kAbsent);
  EXPECT_EQ(store->free_space(folder).has_value(), !is_object_url(root));
}

INSTANTIATE_TEST_SUITE_P(Stores, AnyStore, testing::ValuesIn(kinds_of_store()),
                         [](const auto& kind) { return kind.param; });

TEST(BraceRanges, ExpandAsInAShell) {
  using testing::ElementsAre;
  EXPECT_THAT(expand_brace_ranges("a{09..10}b"), ElementsAre("a09b", "a10b"));
  EXPECT_THAT(expand_brace_ranges("{9..10}/{0..1}"), ElementsAre("9/0", "9/1", "10/0", "10/1"));
  EXPECT_THAT(expand_brace_ranges("{a}{1...2}{..}{{0..0}"), ElementsAre("{a}{1...2}{..}{0"));
  EXPECT_THROW(expand_brace_ranges("{0..1000}{0..1000}"), InputError);
}

}  // namespace
}  // namespace gradmark
