// The files of a SavedModel's folder other than its graph and its checkpoint.
//
// All of assets/ is carried, since an op may open the neighbours of a file that
// the graph names, as those of TensorFlow Decision Forests do.

#include "Contents.h"

#include "dv/Dialect/Origin.h"
#include "dv/Runtime/Error.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Format/SavedModel.h"
#include "dv/TensorFlow/Format/Warmup.h"

#include "mlir/IR/TypeUtilities.h"

#include <filesystem>
#include <set>

using namespace mlir;
using namespace dv;
using namespace dv::exporter;
namespace fs = std::filesystem;

/// Empty if the module has no files to carry.
static fs::path getSourceFolder(ModuleOp module) {
  if (auto folder = module->getAttrOfType<StringAttr>(kFolderAttr))
    return folder.str();
  if (auto extra = module->getAttrOfType<StringAttr>(kExtraAssetsAttr))
    return fs::path(extra.str()).parent_path();
  return {};
}

std::vector<Asset> exporter::listAssets(SymbolTable &symbols) {
  auto module = cast<ModuleOp>(symbols.getOp());
  fs::path source = getSourceFolder(module), home = source / "assets";
  auto findInSource = [&](const fs::path &path) -> std::string {
    fs::path relative =
        path.lexically_normal().lexically_relative(home.lexically_normal());
    bool isInside =
        !source.empty() && !relative.empty() && *relative.begin() != "..";
    return isInside ? relative : "";
  };

  std::vector<Asset> assets;
  std::set<std::string> files;
  for (AssetOp op : module.getOps<AssetOp>()) {
    fs::path path = op.getPath().str();
    std::string file = findInSource(path);
    if (file.empty()) {
      file = path.filename();
      while (files.contains(file) ||
             (!source.empty() && fs::exists(home / file)))
        file.insert(0, "_");
    }
    files.insert(file);
    assets.push_back({op, file});
  }
  // Saving a loaded model again keeps only the files that it lists.
  auto listed = module->getAttrOfType<ArrayAttr>(kListedAssetsAttr);
  if (!listed)
    return assets;
  for (StringRef name : listed.getAsValueRange<StringAttr>()) {
    fs::path path = home / name.str();
    std::string file = findInSource(path);
    if (file.empty() || !fs::is_regular_file(path) ||
        !files.insert(file).second)
      continue;
    OpBuilder builder(module.getContext());
    auto op = AssetOp::create(builder, module.getLoc(), "asset", path.string());
    symbols.insert(op);
    assets.push_back({op, file});
  }
  return assets;
}

/// Not fs::copy, which would make the copy of a read-only model read-only.
static llvm::Error copyFile(const fs::path &from, const fs::path &to) {
  auto bytes = llvm::MemoryBuffer::getFile(from.string());
  if (!bytes)
    return llvm::createFileError(from.string(), bytes.getError());
  return format::writeFile(to, [&](raw_ostream &file) {
    file << (*bytes)->getBuffer();
    return llvm::Error::success();
  });
}

/// Whether `path` leads, through links, back to a folder that it went through.
static bool isCycle(const fs::path &path) {
  for (fs::path above = path.parent_path(); above.has_relative_path();
       above = above.parent_path())
    if (fs::equivalent(above, path))
      return true;
  return false;
}

static llvm::Error copyTree(const format::LoadedModel &source,
                            const fs::path &from, const fs::path &to) {
  if (!source.owns(from))
    rt::fail("'", from.string(),
             "' links to a file outside the model; replace it with a copy");
  if (fs::is_regular_file(from))
    return copyFile(from, to);
  if (!fs::is_directory(from))
    return llvm::Error::success();
  if (isCycle(from))
    rt::fail("'", from.string(), "' links to a folder that holds it");
  fs::create_directories(to);
  for (const fs::directory_entry &entry : fs::directory_iterator(from))
    if (llvm::Error error =
            copyTree(source, entry.path(), to / entry.path().filename()))
      return error;
  return llvm::Error::success();
}

static const Entry *findEntry(const Contents &contents,
                              const format::ModelSpec &spec) {
  auto found = std::ranges::find(contents.entries,
                                 format::getSignatureName(spec), &Entry::key);
  return found == contents.entries.end() ? nullptr : &*found;
}

static bool fits(const format::Tensor &tensor, Type type) {
  auto extents = llvm::map_to_vector(
      tensor.tensor_shape().dim(), [](const auto &dim) { return dim.size(); });
  auto ranked = dyn_cast<RankedTensorType>(type);
  return tensor.dtype() == exportDType(type) &&
         (!ranked ||
          succeeded(verifyCompatibleShape(extents, ranked.getShape())));
}

static bool canAnswer(const Contents &contents,
                      const format::PredictRequest &call) {
  const Entry *entry = findEntry(contents, call.model_spec());
  if (!entry)
    return false;
  size_t given = 0;
  for (const Port &port : entry->inputs) {
    auto input = call.inputs().find(port.name);
    if (input == call.inputs().end()) {
      if (!port.defaultValue)
        return false;
      continue;
    }
    if (!fits(input->second, port.type))
      return false;
    ++given;
  }
  return given == call.inputs().size();
}

/// Takes out of a record the inputs and the signatures that are gone. Returns
/// whether there were any.
static bool trim(const Contents &contents, format::PredictionLog &record) {
  size_t sizeBefore = record.ByteSizeLong();
  if (record.has_predict_log()) {
    format::PredictRequest &request =
        *record.mutable_predict_log()->mutable_request();
    const Entry *entry = findEntry(contents, request.model_spec());
    auto &inputs = *request.mutable_inputs();
    for (auto input = inputs.begin(); entry && input != inputs.end();)
      if (std::ranges::count(entry->inputs, input->first, &Port::name) == 0)
        input = inputs.erase(input);
      else
        ++input;
  } else if (record.has_multi_inference_log()) {
    auto &tasks = *record.mutable_multi_inference_log()
                       ->mutable_request()
                       ->mutable_tasks();
    tasks.erase(llvm::remove_if(tasks,
                                [&](const auto &task) {
                                  return !findEntry(contents,
                                                    task.model_spec());
                                }),
                tasks.end());
  }
  return record.ByteSizeLong() != sizeBefore;
}

/// One record that fails makes TensorFlow Serving refuse the whole model.
static llvm::Error refitWarmup(Location loc, const Contents &contents,
                               const fs::path &source, const fs::path &copy) {
  auto records = format::readWarmup(source);
  if (!records) {
    emitWarning(loc) << toString(records.takeError())
                     << ", so TensorFlow Serving will load neither the model "
                        "nor its output until that file is mended or removed";
    return llvm::Error::success();
  }
  std::vector<format::PredictionLog> kept;
  size_t rewritten = 0;
  for (format::PredictionLog &record : *records) {
    // Serving skips an empty record, and other kinds are not for dv to judge.
    bool isKnown =
        record.log_type_case() != format::PredictionLog::LOG_TYPE_NOT_SET;
    bool isTrimmed = trim(contents, record);
    std::vector<format::PredictRequest> calls = format::listCalls(record);
    bool isAnswerable =
        !calls.empty() && llvm::all_of(calls, [&](const auto &call) {
          return canAnswer(contents, call);
        });
    if (isKnown && !isAnswerable)
      continue;
    kept.push_back(record);
    if (isTrimmed)
      ++rewritten;
  }
  size_t dropped = records->size() - kept.size();
  if (rewritten + dropped == 0)
    return llvm::Error::success();
  emitWarning(loc) << "of the " << records->size() << " warmup requests, dv "
                   << "rewrote " << rewritten << " and dropped " << dropped
                   << " that no longer fit the signatures";
  return format::writeWarmup(copy, kept);
}

llvm::Error exporter::carryFiles(ModuleOp module, const Contents &contents,
                                 const std::string &folder) {
  fs::path source = getSourceFolder(module), target = folder;
  if (!source.empty() && !fs::is_directory(source))
    rt::fail("the model's folder '", source.string(),
             "' has gone, and with it the assets; import the model again");
  for (StringRef name : format::kCarriedFiles)
    if (!source.empty() && fs::exists(source / name.str()))
      if (llvm::Error error =
              copyTree({source}, source / name.str(), target / name.str()))
        return error;
  for (auto [op, file] : contents.assets)
    if (fs::path copy = target / "assets" / file; !fs::exists(copy))
      if (llvm::Error error = copyFile(op.getPath().str(), copy))
        return error;
  fs::path warmup = format::kWarmupFile.str();
  if (!fs::exists(target / warmup))
    return llvm::Error::success();
  return refitWarmup(UnknownLoc::get(module.getContext()), contents,
                     source / warmup, target / warmup);
}
