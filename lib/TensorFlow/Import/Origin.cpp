// What a model's file holds besides the computation. docs/convert.md has the
// fate of each field and each file.

#include "Origin.h"

#include "Entries.h"
#include "dv/Dialect/Origin.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;

std::vector<format::AssetFile>
importer::listAssets(const format::MetaGraph &meta) {
  std::vector<format::AssetFile> assets(meta.asset_file_def().begin(),
                                        meta.asset_file_def().end());
  // TensorFlow 1 has them in a collection.
  if (auto found = meta.collection_def().find("saved_model_assets");
      found != meta.collection_def().end())
    for (const auto &any : found->second.any_list().value())
      if (format::AssetFile asset; asset.ParseFromString(any.value()))
        assets.push_back(asset);
  return assets;
}

static bool hasUsualTags(const format::LoadedModel &file) {
  const auto &tags = file.meta.meta_info_def().tags();
  return file.folder.empty() || (tags.size() == 1 && tags[0] == "serve");
}

void importer::recordOrigin(const format::LoadedModel &file, ModuleOp module) {
  Builder builder(module.getContext());
  const format::MetaGraph::Info &info = file.meta.meta_info_def();
  if (!hasUsualTags(file))
    module->setAttr(kTagsAttr, builder.getStrArrayAttr(
                                   llvm::to_vector_of<StringRef>(info.tags())));
  if (!info.meta_graph_version().empty())
    module->setAttr(kModelVersionAttr,
                    builder.getStringAttr(info.meta_graph_version()));
  auto hasContents = [&](StringRef name) {
    std::string path = file.folder + "/" + name.str();
    std::error_code error;
    return llvm::sys::fs::is_regular_file(path) ||
           llvm::sys::fs::directory_iterator(path, error) !=
               llvm::sys::fs::directory_iterator();
  };
  if (file.folder.empty() || llvm::none_of(format::kCarriedFiles, hasContents))
    return;
  module->setAttr(kFolderAttr, builder.getStringAttr(file.folder));
  SetVector<Attribute> listed;
  for (const format::AssetFile &asset : listAssets(file.meta))
    listed.insert(builder.getStringAttr(asset.filename()));
  if (!listed.empty())
    module->setAttr(kListedAssetsAttr,
                    builder.getArrayAttr(listed.getArrayRef()));
}

static std::set<std::string> listOtherFiles(const std::string &folder) {
  std::set<std::string> names;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(folder, error), end;
       entry != end && !error; entry.increment(error)) {
    StringRef name = llvm::sys::path::filename(entry->path());
    // A fingerprint is of the old bytes, and no loader needs one.
    bool isReplaced = name.starts_with("saved_model.pb") ||
                      name == "variables" || name == "fingerprint.pb";
    if (!isReplaced && !name.starts_with(".") &&
        !llvm::is_contained(format::kCarriedFiles, name))
      names.insert(name.str());
  }
  return names;
}

static std::set<std::string>
listOtherCollections(const format::MetaGraph &meta) {
  std::set<std::string> names;
  for (const auto &[name, collection] : meta.collection_def()) {
    // These describe the state and the control flow, which are rewritten.
    bool isRewritten =
        name.ends_with("variables") || name.ends_with("_context") ||
        llvm::is_contained<StringRef>(
            {"asset_filepaths", "legacy_init_op", "saved_model_assets",
             format::kMainOpCollection, "table_initializer"},
            name);
    if (!isRewritten && !name.starts_with('_') && !name.starts_with('('))
      names.insert(name);
  }
  return names;
}

/// The root object's functions that are not entries. Others are skipped, since
/// each layer of a Keras model has its own.
static std::set<std::string>
listOtherFunctions(const format::MetaGraph &meta,
                   const std::set<std::string> &entries) {
  std::set<std::string> names;
  for (const std::string &path : importer::listSavedFunctions(meta))
    if (!StringRef(path).contains('.') && !entries.contains(path))
      names.insert(path);
  return names;
}

static std::set<std::string>
listCompositePorts(const format::MetaGraph &meta,
                   const std::set<std::string> &entries) {
  std::set<std::string> names;
  for (const std::string &key : entries) {
    const format::Signature &signature = meta.signature_def().at(key);
    for (const auto *ports : {&signature.inputs(), &signature.outputs()})
      for (const auto &[name, info] : *ports)
        if (info.has_coo_sparse() || info.has_composite_tensor())
          names.insert(name);
  }
  return names;
}

void importer::reportLosses(MLIRContext &context,
                            const format::LoadedModel &file,
                            const std::set<std::string> &entries) {
  if (file.folder.empty())
    return;
  const format::MetaGraph &meta = file.meta;
  auto say = [&](StringRef before, const auto &names, StringRef after = "") {
    if (!names.empty())
      emitRemark(UnknownLoc::get(&context))
          << before << " '" << llvm::join(names, "', '") << "'" << after;
  };
  if (!hasUsualTags(file))
    say("the output has the tag 'serve' in place of",
        std::array{llvm::join(meta.meta_info_def().tags(), ",")});
  say("left out the graphs with the tags", file.otherTags,
      "; choose one with --tags");
  say("left out the saved functions", listOtherFunctions(meta, entries),
      "; --entry makes a signature of one");
  say("left out the collections", listOtherCollections(meta));
  say("left out the files", listOtherFiles(file.folder));
  std::set<std::string> aliases;
  for (const auto &[function, alias] : meta.meta_info_def().function_aliases())
    aliases.insert(alias);
  say("inlined the functions with the aliases", aliases);
  say("gave a port of its own to each part of",
      listCompositePorts(meta, entries));
  if (meta.signature_def().contains(format::kTrainSignature.str()))
    emitRemark(UnknownLoc::get(&context), "left out the training op");
  if (meta.graph_def().library().registered_gradients_size() > 0)
    emitRemark(UnknownLoc::get(&context), "left out the custom gradients");
}
