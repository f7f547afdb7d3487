// Classify and regress, whose requests are lists of tf.Example.

#ifndef DV_LIB_SERVER_REQUESTS_EXAMPLES_H
#define DV_LIB_SERVER_REQUESTS_EXAMPLES_H

#include "Models/Run.h"
#include "Models/Signatures.h"
#include "apis.pb.h"

namespace dv::server {

namespace api = tensorflow::serving;

constexpr std::string_view kPredictMethod = "tensorflow/serving/predict",
                           kClassifyMethod = "tensorflow/serving/classify",
                           kRegressMethod = "tensorflow/serving/regress";

/// A REST body, as the request that gRPC would carry.
api::ExampleRequest readExampleRequest(std::string body);

/// The vector of strings that a model takes, in at most `allowance` bytes.
rt::Tensor joinExamples(const api::Input &input, size_t allowance);

/// Fails unless the signature has the ports that the method needs. Its own
/// method's name counts only if the options say so.
void checkMethod(const Signature &signature, std::string_view method,
                 const Options &options);

api::ClassificationResult toClassification(const Outputs &outputs,
                                           int64_t exampleCount);
api::RegressionResult toRegression(const Outputs &outputs,
                                   int64_t exampleCount);

/// The bodies of REST's answers.
std::string formatResults(const api::ClassificationResult &result);
std::string formatResults(const api::RegressionResult &result);

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_EXAMPLES_H
