#include "data/data_set.h"
#include "data/label_list.h"

#include "data/example.h"
#include "data/labels.h"
#include "data/tfrecord.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

std::string shard(int label, const std::string& synset = "") {
  return frame_record(serialize_example({.image = "image", .label = label, .synset = synset}, {}));
}

std::vector<std::string> listed(const DataSet& set) {
  std::vector<std::string> names;
  names.reserve(set.files.size());
  for (const DataFile& file : set.files) names.push_back(file.name + "=" + std::to_string(file.label));
  return names;
}

TEST(DataSet, FindsShardsAmongOtherFiles) {
  const Scratch s;
  for (const char* name :
       {"train-00000-of-00003", "TRAIN-1.TFRECORD", "training é", "validation-00000-of-00001", ".train-00002-of-00003"})
    s.write(name, shard(5));
  for (const char* name : {"train-00000-of-00003.idx", "dataset_info.json", "README", "idx_files/train-00000-of-00003"})
    s.write(name, "0 16\n");
  s.write("train-00001-of-00003", "");
  EXPECT_THAT(listed(open_data_set({s.path()})),
              ElementsAre("TRAIN-1.TFRECORD=0", "train-00000-of-00003=0", "train-00001-of-00003=0", "training é=0"));
  EXPECT_EQ(open_data_set({.path = s.path(), .for_inference = true}).split, "validation");
  EXPECT_EQ(open_data_set({s.path() / "train-0000*"}).files.size(), 2);
  EXPECT_EQ(open_data_set({s.path() / "validation-00000-of-00001"}).files.size(), 1);
}

TEST(DataSet, LooksInSplitAndVersionFolders) {
  const Scratch s;
  s.write("imagenet2012/5.1.0/train/part-00000-of-00001", shard(5));
  EXPECT_EQ(open_data_set({.path = s.path(), .for_inference = true}).split, "train");
  EXPECT_THAT(error_of([&] { open_data_set({s.path(), "validation"}); }), HasSubstr("--split train"));
}

TEST(DataSet, WorksOutWhereLabelsStart) {
  const Scratch s;
  const auto offset = [&](const std::string& bytes, std::optional<int> given = {}) {
    return open_data_set({.path = s.write("train.tfrecord", bytes), .label_offset = given}).label_offset;
  };
  EXPECT_EQ(offset(shard(5)), 1);
  EXPECT_EQ(offset(shard(5) + shard(0)), 0);
  EXPECT_EQ(offset(shard(1, "n01443537")), 0);
  EXPECT_EQ(offset(shard(5), 0), 0);
}

TEST(DataSet, FoldersStandForNumbersSynsetsOrTheirPlace) {
  EXPECT_THAT(classes_of_folders({"007", "12", "n01440764", "n15075141"}), ElementsAre(7, 12, 0, 999));
  EXPECT_THAT(classes_of_folders({"12", "cat", "dog"}), ElementsAre(0, 1, 2));
  const Scratch s;
  for (const char* name : {"7/a b.JPEG", "7/.hidden.jpg", "7/notes.txt", "31/deep/é.png", "cover.jpg"})
    s.write(name, "x");
  const DataSet set = open_data_set({s.path()});
  EXPECT_THAT(listed(set), ElementsAre("31/deep/é.png=31", "7/a b.JPEG=7"));
  EXPECT_THAT(set.notes, ElementsAre(HasSubstr("1 image outside")));
  EXPECT_FALSE(open_data_set({s.path() / "7"}).labelled);
}

TEST(DataSet, NamesWhatIsMissingOrEmpty) {
  const Scratch s;
  EXPECT_THAT(error_of([&] { open_data_set({s.path() / "absent"}); }),
              AllOf(HasSubstr("absent"), HasSubstr("looked for")));
  EXPECT_THAT(error_of([&] { open_data_set({s.path()}); }), AllOf(HasSubstr("no data found"), HasSubstr("TFRecord")));
  s.write("train-00000-of-00001", "");
  EXPECT_THAT(error_of([&] { open_data_set({s.path()}); }), HasSubstr("holds no records"));
}

TEST(LabelList, ReadsTheFormsThatImageNetComesIn) {
  const Scratch s;
  const auto read = [&](const char* text) { return read_label_list(s.write("labels", text), {"a.JPEG", "b.JPEG"}); };
  EXPECT_THAT(read("n15075141\r\nn01440764\r\n\r\n"), ElementsAre(999, 0));
  EXPECT_THAT(read("b.JPEG 0\na.JPEG 999\n"), ElementsAre(999, 0));
  EXPECT_THAT(read("ImageId,PredictionString\nb,n01440764 1 2 3 4\na,n15075141 1 2 3 4\n"), ElementsAre(999, 0));
  EXPECT_THAT(read("PredictionString,ImageId\nn01440764 1 2 3 4,b\nn15075141 1 2 3 4,a\n"), ElementsAre(999, 0));
  EXPECT_THAT(error_of([&] { read("490\n361\n"); }), HasSubstr("line 1"));
  EXPECT_THAT(error_of([&] { read("n15075141\n"); }), HasSubstr("1 labels for 2 images"));
}

}  // namespace
}  // namespace gradmark
