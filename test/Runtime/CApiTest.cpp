#include "dv-c/Runtime.h"

#include <gmock/gmock.h>

using testing::HasSubstr;

TEST(CApi, StringsHoldAnyBytes) {
  int64_t two = 2;
  size_t length = 9;
  DvTensor *tensor = dvTensorCreate(DvTypeString, 1, &two);
  EXPECT_EQ(dvTensorSetString(tensor, 1, "a\0b", 3), 1);
  const char *bytes = dvTensorGetString(tensor, 1, &length);
  EXPECT_EQ(std::string(bytes, length), std::string("a\0b", 3));
  EXPECT_EQ(dvTensorGetData(tensor), nullptr);
  EXPECT_EQ(dvTensorGetRank(tensor), 1U);
  EXPECT_EQ(dvTensorSetString(tensor, 2, "", 0), 0);
  EXPECT_THAT(dvGetError(), HasSubstr("no string number 2"));
  dvTensorDestroy(tensor);
}

TEST(CApi, RefusesTensorsThatCannotBe) {
  int64_t negative = -1;
  EXPECT_EQ(dvTensorCreate(DvTypeInt32, 1, &negative), nullptr);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_EQ(dvTensorCreate(static_cast<DvType>(21), 0, nullptr), nullptr);
  EXPECT_THAT(dvGetError(), HasSubstr("no element type number 21"));
}
