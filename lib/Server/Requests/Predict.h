// The bodies of REST's predict, in rows and in columns.

#ifndef DV_LIB_SERVER_REQUESTS_PREDICT_H
#define DV_LIB_SERVER_REQUESTS_PREDICT_H

#include "Models/Run.h"
#include "Models/Signatures.h"

namespace dv::server {

struct Prediction {
  const Signature *signature = nullptr;
  /// In the order of its ports.
  std::vector<rt::Tensor> inputs;
  /// The request had `instances`, and not `inputs`.
  bool isInRows = false;
};

Prediction readPrediction(std::string body, const Signatures &signatures);

std::string formatPrediction(const Outputs &outputs, bool isInRows);

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_PREDICT_H
