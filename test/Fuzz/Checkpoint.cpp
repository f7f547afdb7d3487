// Reads checkpoints. An input is pieces with "<|>" between them: a data file, a
// slice to ask for, and then either an index or its keys and entries in turn.

#include "dv/TensorFlow/Format/Checkpoint.h"
#include "Fuzz.h"

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

using namespace llvm;
using namespace dv;

/// With the right checksums, which mutation would not find.
static void writeIndex(const std::string &path,
                       const std::map<std::string, std::string> &rows) {
  leveldb::WritableFile *file = nullptr;
  if (!leveldb::Env::Default()->NewWritableFile(path, &file).ok())
    std::abort();
  std::unique_ptr<leveldb::WritableFile> owned(file);
  leveldb::TableBuilder table({}, file);
  for (const auto &[key, value] : rows)
    table.Add(key, value);
  table.Finish();
}

void fuzz::take(std::string_view input) {
  SmallVector<StringRef> pieces;
  StringRef(input).split(pieces, "<|>");
  if (pieces.size() < 3)
    rt::fail("it has no index");
  store("v.data-00000-of-00001", pieces[0]);
  std::string index = store("v.index", pieces[2]);
  std::map<std::string, std::string> rows;
  for (size_t i = 2; i + 1 < pieces.size(); i += 2)
    rows[pieces[i].str()] = pieces[i + 1];
  if (!rows.empty())
    writeIndex(index, rows);
  Expected<format::CheckpointReader> reader =
      format::CheckpointReader::open(getScratch() / "v");
  if (!reader)
    rt::fail(toString(reader.takeError()));
  rows.try_emplace("grid");
  for (const auto &[key, entry] : rows)
    for (StringRef part : {StringRef(), pieces[1]})
      consumeError(reader->read(key, part).takeError());
}
