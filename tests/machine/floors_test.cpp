#include "machine/floors.h"

#include "machine/data_sheets.h"
#include "machine/order.h"
#include "options/suites/typed_floor.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

Gpu whole_gpu(const std::string& name, int pcie_generation) {
  const DataSheet sheet = find_data_sheet(name).value_or(DataSheet());
  return {
      .name = name, .multiprocessors = sheet.multiprocessors, .memory_bytes = 1, .pcie_generation = pcie_generation};
}

Floor floor_of(const FloorQuestion& question) { return built_in_floor(question).value_or(Floor{-1}); }

TEST(Floors, ArePublishedOnesWhereTheyApply) {
  const Gpu h100 = whole_gpu("NVIDIA H100 80GB HBM3", 5);
  EXPECT_EQ(floor_of({kMemoryBandwidth, h100}).value, 1905e9);
  EXPECT_EQ(floor_of({kHostCopies, h100, 16}), (Floor{48e9, "Azure/azurehpc-health-checks"}));
  EXPECT_EQ(floor_of({"all-reduce", h100, 16, 8}).value, 460e9);
  EXPECT_EQ(floor_of({"all-reduce", whole_gpu("NVIDIA A100-SXM4-80GB", 4), 16, 8}).value, 228e9);
  // Not for half the GPUs, nor in a host with an older PCIe.
  EXPECT_EQ(floor_of({"all-reduce", h100, 16, 4}).value, 180e9);
  EXPECT_NEAR(floor_of({kHostCopies, whole_gpu(h100.name, 4), 16}).value, 15.76e9, 1e6);
}

TEST(Floors, AreDerivedOtherwiseAndSaySo) {
  const Gpu t4 = whole_gpu("Tesla T4", 3);
  EXPECT_EQ(floor_of({kProducts, t4}), (Floor{16.25e12, "derived: 25% of the data sheet of the T4"}));
  EXPECT_EQ(floor_of({kHostCopies, t4, 8}), (Floor{3.94e9, "derived: 50% of what PCIe 3.0 x8 carries each way"}));
  EXPECT_THAT(floor_of({kPairs, whole_gpu("NVIDIA H100 PCIe", 5), 16, 8}).source, HasSubstr("5% of what PCIe 5.0 x16"));
  for (const std::string& figure : figures_with_floors()) {
    for (const char* name : {"NVIDIA H200", "NVIDIA B200", "NVIDIA L4", "NVIDIA A100 80GB PCIe"})
      EXPECT_EQ(built_in_floor({figure, whole_gpu(name, 4), 16, 8}).has_value(), !figure.ends_with(kAcrossNodes))
          << figure << name;
  }
}

TEST(Floors, AreNotMadeUp) {
  EXPECT_FALSE(built_in_floor({kProducts, whole_gpu("NVIDIA X999", 5)}));
  EXPECT_FALSE(built_in_floor({kHostCopies, whole_gpu("Tesla T4", 3)}));
}

TEST(Floors, AreReadAsPeopleTypeThem) {
  for (const auto& [text, value, unit] :
       std::vector<std::tuple<std::string, double, std::string>>{{"2500", 2500, ""},
                                                                 {"2,500.5 images/s", 2500.5, "images/s"},
                                                                 {"400 GB/s", 400e9, "B/s"},
                                                                 {"400GBps", 400e9, "B/s"},
                                                                 {"180 Gbit/s", 22.5e9, "B/s"},
                                                                 {"650 TFLOP/s", 650e12, "FLOP/s"},
                                                                 {"1.5 tflops", 1.5e12, "FLOP/s"}}) {
    const TypedFloor floor = parse_floor("at-least", text);
    EXPECT_EQ(std::pair(floor.value, floor.unit), std::pair(value, unit)) << text;
  }
  // A decimal comma, and bits or bytes, are too much to guess at.
  for (const char* text : {"", "2,5", "0", "-1", "10 Gb/s", "fast", "1e3 GB"})
    EXPECT_THROW(parse_floor("at-least", text), InputError) << text;
  EXPECT_THROW(parse_floor("k", "400").check_unit("k", "B/s"), InputError);
  EXPECT_THROW(parse_floor("k", "400 GB/s").check_unit("k", "images/s"), InputError);
}

TEST(Order, IsReadAsPeopleTypeIt) {
  for (const char* text :
       {"8xH100 SXM", "8 x H100 SXM", "8\u00d7 NVIDIA H100-SXM5 80GB", " 8X h100 ", "8 H100", "8x HGX H100"}) {
    const Order order = parse_order("--expect", text);
    EXPECT_EQ(std::pair(order.nodes, order.gpus), std::pair(std::optional<int>(), 8)) << text;
    EXPECT_TRUE(order.is_model("NVIDIA H100 80GB HBM3")) << text;
  }
  EXPECT_EQ(parse_order("--expect", "16x8xH200").nodes, 16);
  EXPECT_EQ(parse_order("--expect", "2x 4090 24GB").gibibytes(), 24);
  for (const char* text : {"", "H100", "8x", "0xT4", "8x80GB", "4090 24GB", "99999999999xT4"})
    EXPECT_THROW(parse_order("--expect", text), InputError) << text;
}

TEST(Order, TellsLikeNamesApart) {
  for (const auto& [text, name, is_right] :
       std::vector<std::tuple<std::string, std::string, bool>>{{"8xH100 SXM", "NVIDIA H100 PCIe", false},
                                                               {"8xH100 PCIe", "NVIDIA H100 80GB HBM3", false},
                                                               {"2xH100", "NVIDIA H100 NVL", false},
                                                               {"2xH100 NVL", "NVIDIA H100 NVL", true},
                                                               {"8xH200 SXM", "NVIDIA H200", true},
                                                               {"8xH100", "NVIDIA H200", false},
                                                               {"8xA100 SXM", "NVIDIA A100-SXM4-40GB", true},
                                                               {"1xA10", "NVIDIA A10G", false},
                                                               {"1xL4", "NVIDIA L40S", false},
                                                               {"1xT4 PCIe", "Tesla T4", true},
                                                               {"2x RTX4090", "NVIDIA GeForce RTX 4090", true}})
    EXPECT_EQ(parse_order("--expect", text).is_model(name), is_right) << text << " " << name;
}

}  // namespace
}  // namespace gradmark
