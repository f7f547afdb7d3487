// What a version offers to its clients.

#ifndef DV_LIB_SERVER_MODELS_SIGNATURES_H
#define DV_LIB_SERVER_MODELS_SIGNATURES_H

#include "Models/Files.h"
#include "Status.h"
#include "dv/Runtime/Program.h"
#include "dv/Server/Options.h"

namespace tensorflow::serving {
class SignatureDefMap;
} // namespace tensorflow::serving

namespace dv::server {

struct Signature {
  /// The position of an input. Fails with the names that there are.
  size_t findInput(std::string_view key) const;
  size_t findOutput(std::string_view key) const;
  /// Gives each missing input its default, and checks the types.
  void completeInputs(std::vector<rt::Tensor> &tensors) const;

  std::string name, method;
  /// A port of unknown rank has no declared shape.
  std::vector<rt::Port> inputs, outputs;
  /// Null if it has no code until a request shows its ranks.
  const rt::Function *entry = nullptr;
};

/// Names the input in whatever `read` throws.
template <typename Read>
void blameInput(std::string_view name, const Read &read) {
  if (Status status = attempt(read); !status.isOk())
    refuse(status.code, "the input '", name, "': ", status.message);
}

class Signatures {
public:
  /// `savedModel` is the file that `entries` came from, or empty.
  Signatures(std::span<const rt::Function> entries, const Path &savedModel,
             const Options &options);

  /// An empty name means `serving_default`, or else the only signature.
  const Signature &find(std::string_view name,
                        Code ifMissing = Code::InvalidArgument) const;
  const std::vector<Signature> &getAll() const { return all; }
  /// As the SavedModel has them, where it does.
  const tensorflow::serving::SignatureDefMap &getDefinitions() const {
    return *definitions;
  }

private:
  std::vector<Signature> all;
  std::shared_ptr<tensorflow::serving::SignatureDefMap> definitions;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_SIGNATURES_H
