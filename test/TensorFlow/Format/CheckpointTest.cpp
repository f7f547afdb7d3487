#include "dv/TensorFlow/Format/Checkpoint.h"

#include "llvm/Support/FileSystem.h"

#include <fstream>
#include <gtest/gtest.h>

using namespace dv::format;
using dv::rt::checkpoint::Checksum;
using dv::rt::checkpoint::getShardPath;
using dv::rt::checkpoint::getSliceKey;
using Extents = std::vector<dv::rt::checkpoint::Extent>;

TEST(Checksum, IsCrc32c) {
  uint32_t check = 0xe3069283;
  EXPECT_EQ(Checksum().add("123456789").getMasked(),
            std::rotr(check, 15) + 0xa282ead8);
}

TEST(SliceKey, SortsAsItsNumbersDo) {
  std::string previous;
  for (int64_t start :
       {0LL, 63LL, 64LL, 8191LL, 8192LL, 1LL << 40, 1LL << 62}) {
    std::string key = getSliceKey("v", Extents{{start, -1}});
    EXPECT_LT(previous, key) << start;
    previous = key;
  }
  EXPECT_EQ(getSliceKey("v", Extents{{64, -1}}),
            std::string("\0v\0\1\1\1\xc0\x40\x7f", 9));
}

namespace {

class Checkpoint : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("dv-test", folder));
    prefix = (folder + "/variables").str();
    ASSERT_FALSE(
        writeCheckpoint(prefix, {{"grid", {DT_UINT8, {2, 3}, {}, "abcdef"}},
                                 {"words", {DT_STRING, {2}, {"", "two"}}}}));
  }
  void TearDown() override {
    EXPECT_FALSE(llvm::sys::fs::remove_directories(folder));
  }

  /// The tensor's bytes or its strings joined, or else the error.
  std::string read(const std::string &key, llvm::StringRef part = "") {
    CheckpointReader reader = llvm::cantFail(CheckpointReader::open(prefix));
    llvm::Expected<StoredTensor> tensor = reader.read(key, part);
    if (!tensor)
      return toString(tensor.takeError());
    return tensor->dtype == DT_STRING
               ? tensor->strings[0] + "|" + tensor->strings[1]
               : tensor->bytes.str();
  }

  llvm::SmallString<64> folder;
  std::string prefix;
};

} // namespace

TEST_F(Checkpoint, ReadsWhatWasWritten) {
  EXPECT_EQ(read("grid"), "abcdef");
  EXPECT_EQ(read("words"), "|two");
}

TEST_F(Checkpoint, ReadsAPart) {
  EXPECT_EQ(read("grid", "2 3 -:1,2"), "bcef");
  EXPECT_EQ(read("grid", "2 3 1,1:-"), "def");
  EXPECT_NE(read("grid", "2 3 1,2:-").find("has no slice"), std::string::npos);
}

TEST_F(Checkpoint, NoticesAChangedByte) {
  std::fstream(getShardPath(prefix, 0, 1), std::ios::in | std::ios::out) << 'z';
  EXPECT_NE(read("grid").find("the checksum does not match"),
            std::string::npos);
}
