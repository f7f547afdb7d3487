#include "dv/Pipelines/Job.h"
#include "dv/TensorFlow/Format/Files.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

#include <gmock/gmock.h>

using namespace dv;

/// What the check says of an output with another key, type or body than meant.
static std::string readBack(const char *key, const char *type,
                            const char *body) {
  constexpr const char *kModel = R"(
      dv.variable @last = dense<0> : tensor<{1}>
      func.func @f(%x: tensor<{1}>) -> tensor<{1}> {{
        {2}
        return %x : tensor<{1}>
      }
      dv.entry "{0}" = @f ["x"] -> ["y"])";
  JobContext context;
  auto parse = [&](auto... parts) {
    return mlir::parseSourceString<mlir::ModuleOp>(
        llvm::formatv(kModel, parts...).str(), &context);
  };
  auto meant = parse("f", "i32", "dv.assign @last, %x : tensor<i32>");
  format::TemporaryFolder folder;
  EXPECT_TRUE(
      succeeded(exportSavedModel(*parse(key, type, body), folder / "model")));
  ErrorTrap errors(context);
  bool passes =
      succeeded(checkWritten(*meant, folder / "model", /*isGraphDef=*/false));
  return passes ? "passes" : errors.take();
}

TEST(ReadBack, FindsWhatAnOutputHasLost) {
  using testing::HasSubstr;
  const char *write = "dv.assign @last, %x : tensor<i32>";
  EXPECT_EQ(readBack("f", "i32", write), "passes");
  EXPECT_THAT(readBack("g", "i32", write), HasSubstr("'f' is missing"));
  EXPECT_THAT(readBack("f", "i64", ""), HasSubstr("other inputs or outputs"));
  EXPECT_THAT(readBack("f", "i32", ""), HasSubstr("has lost its state"));
}
