// Copies a model's state out, and checks a copy before it puts that back.

#include "Execution/SavedState.h"

#include "Host/Table.h"

using namespace dv::rt;

/// Any other table is filled by an initializer, and never changes.
static bool isMutableTable(const Global &global) {
  return global.tableKind.starts_with("Mutable");
}

static bool isStateVariable(const Global &global) {
  return global.kind == Global::Kind::Variable && global.tableKind.empty();
}

static Table &asTable(const Tensor &handle) {
  return static_cast<Table &>(*handle.getBuffer());
}

static std::string describeType(DType dtype, const Shape &shape) {
  return join(getName(dtype), toString(shape));
}

static Tensor captureVariable(const Global &global, const Tensor &value,
                              Queue &queue) {
  if (!value)
    return {};
  DType dtype = value.getDType();
  if (getWidth(dtype) == 0 && dtype != DType::String)
    fail("cannot save the state: the variable '", global.name, "' holds a ",
         getName(dtype), ", and only numbers and strings can be saved");
  Tensor onHost;
  onHost.assign(value, queue.download(value));
  queue.finish();
  onHost.assign(value, queue.handOver(onHost));
  return onHost;
}

SavedState dv::rt::captureState(const Program &program, State &state,
                                Queue &queue) {
  SavedState saved{.streams = state.getStreamPositions()};
  for (size_t i = 0; i < program.globals.size(); ++i) {
    const Global &global = program.globals[i];
    const Tensor &value = state.globals[i].getValue();
    if (isStateVariable(global))
      saved.variables[global.name] = captureVariable(global, value, queue);
    if (isMutableTable(global)) {
      auto [keys, values] = asTable(value).exportAll();
      saved.tables[global.name] = {keys, values};
    }
  }
  return saved;
}

static constexpr std::string_view kOtherModel =
    "; give a state that this model saved, compiled with the same flags";

/// Generated kernels trust a variable's type and static extents.
static void checkVariable(const Global &global, const Tensor &current,
                          const Tensor &value) {
  if (!value)
    return;
  if (!global.type && !current)
    fail("the model does not say what type the variable '", global.name,
         "' has; compile it again");
  // With no declared type, only the present shape is known to be safe.
  TensorType type =
      global.type.value_or(TensorType{current.getDType(), current.getShape()});
  if (value.getDType() != type.dtype || !type.admits(value.getShape()))
    fail("the variable '", global.name, "' must be ",
         describeType(type.dtype, type.shape), ", not ",
         describeType(value.getDType(), value.getShape()), kOtherModel);
}

static Tensor rebuildTable(const Global &global,
                           const SavedState::TableContents &contents) try {
  Tensor handle = createTable(global.tableKind, global.attributes);
  Table &table = asTable(handle);
  if (!contents.keys || !contents.values)
    fail("its keys or its values are missing");
  if (contents.keys.getDType() != table.keyType ||
      contents.values.getDType() != table.valueType)
    fail("it must map ", getName(table.keyType), " to ",
         getName(table.valueType), ", not ", getName(contents.keys.getDType()),
         " to ", getName(contents.values.getDType()));
  table.import(contents.keys, contents.values);
  return handle;
} catch (const Error &error) {
  fail("the table '", global.name, "': ", error.what());
}

template <typename Saved>
static Saved takeSaved(std::map<std::string, Saved> &all, const Global &global,
                       const char *kind) {
  auto found = all.extract(global.name);
  if (!found)
    fail("it has no ", kind, " '", global.name, "'", kOtherModel);
  return std::move(found.mapped());
}

void dv::rt::restoreState(const Program &program, State &state,
                          SavedState saved) {
  std::map<size_t, Tensor> replacements;
  for (size_t i = 0; i < program.globals.size(); ++i) {
    const Global &global = program.globals[i];
    if (isStateVariable(global)) {
      replacements[i] = takeSaved(saved.variables, global, "variable");
      checkVariable(global, state.globals[i].getValue(), replacements[i]);
    }
    if (isMutableTable(global))
      replacements[i] =
          rebuildTable(global, takeSaved(saved.tables, global, "table"));
  }
  if (!saved.variables.empty())
    fail("the model has no variable '", saved.variables.begin()->first, "'",
         kOtherModel);
  if (!saved.tables.empty())
    fail("the model has no table '", saved.tables.begin()->first, "'",
         kOtherModel);

  // Only this first change can fail, and then it has changed nothing.
  state.setStreamPositions(saved.streams);
  for (auto &[position, value] : replacements)
    state.globals[position].replace(std::move(value));
}
