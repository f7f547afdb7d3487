// The numbers and the names that portable artifacts are made of.

#include "Vhlo/Encoding.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace dv;

ArrayRef<vhlo::Enumeration> vhlo::getEnumerations() {
  static const Enumeration all[] = {
      {3, "comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"}},
      {4,
       "compare_type",
       {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
      {5,
       "api_version",
       {"UNSPECIFIED", "ORIGINAL", "STATUS_RETURNING",
        "STATUS_RETURNING_UNIFIED", "TYPED_FFI"}},
      {7, "fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}},
      {11, "precision_config", {"DEFAULT", "HIGH", "HIGHEST"}},
      {12, "rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"}},
      {13, "rng_distribution", {"", "UNIFORM", "NORMAL"}},
      {16,
       "transpose_a",
       {"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
      {19, "result_accuracy", {"DEFAULT", "HIGHEST", "TOLERANCE"}}};
  return all;
}

Type vhlo::getSimpleType(MLIRContext *context, uint64_t code) {
  Builder b(context);
  switch (code) {
  case 0: return b.getI1Type();
  case 2: return b.getBF16Type();
  case 3: return b.getF16Type();
  case 4: return b.getF32Type();
  case 5: return b.getF64Type();
  case 6: return b.getType<Float8E4M3FNType>();
  case 7: return b.getType<Float8E5M2Type>();
  case 9: return b.getIndexType();
  case 27: return b.getType<Float8E4M3FNUZType>();
  case 28: return b.getType<Float8E5M2FNUZType>();
  case 29: return b.getType<Float8E4M3B11FNUZType>();
  case 31: return b.getIntegerType(2);
  case 32: return b.getIntegerType(2, /*isSigned=*/false);
  case 33: return b.getNoneType();
  case 34: return b.getType<FloatTF32Type>();
  case 35: return b.getType<Float8E4M3Type>();
  case 36: return b.getType<Float8E3M4Type>();
  case 37: return b.getType<Float4E2M1FNType>();
  case 38: return b.getType<Float6E2M3FNType>();
  case 39: return b.getType<Float6E3M2FNType>();
  case 40: return b.getType<Float8E8M0FNUType>();
  default: break;
  }
  // From 4 bits to 64, first with a sign and then without.
  if (code >= 10 && code <= 14)
    return b.getIntegerType(4U << (code - 10));
  if (code >= 15 && code <= 19)
    return b.getIntegerType(4U << (code - 15), /*isSigned=*/false);
  return nullptr;
}

namespace {

/// Ops that have the same attributes.
struct OpRow {
  const char *names, *attributes;
};

} // namespace

#define DV_CONVOLUTION                                                         \
  "batch_group_count feature_group_count input_batch_dimension "               \
  "input_feature_dimension input_spatial_dimensions "                          \
  "kernel_input_feature_dimension kernel_output_feature_dimension "            \
  "kernel_spatial_dimensions lhs_dilation output_batch_dimension "             \
  "output_feature_dimension output_spatial_dimensions precision_config "       \
  "rhs_dilation window_reversal window_strides"
#define DV_DOT                                                                 \
  "lhs_batching_dimensions lhs_contracting_dimensions precision_config "       \
  "rhs_batching_dimensions rhs_contracting_dimensions"
#define DV_GATHER                                                              \
  "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "      \
  "start_index_map"
#define DV_BATCHED_GATHER                                                      \
  DV_GATHER " operand_batching_dims start_indices_batching_dims"
#define DV_SCATTER                                                             \
  "index_vector_dim indices_are_sorted inserted_window_dims "                  \
  "scatter_dims_to_operand_dims unique_indices update_window_dims"
#define DV_COLLECTIVE "channel_id replica_groups use_global_device_ids"

/// A name with no version stands for the first.
static constexpr OpRow kOpRows[] = {
    {"abs add after_all and atan2 bitcast_convert case cbrt ceil clamp complex "
     "convert cosine count_leading_zeros create_token divide dynamic_pad "
     "dynamic_reshape dynamic_update_slice exponential exponential_minus_one "
     "floor if imag is_finite log log_plus_one logistic maximum minimum "
     "multiply negate not optimization_barrier or partition_id popcnt power "
     "real real_dynamic_slice remainder replica_id reshape return "
     "round_nearest_afz round_nearest_even rsqrt select shift_left "
     "shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan "
     "tanh tuple uniform_dequantize uniform_quantize while xor",
     ""},
    {"cbrt_v2 cosine_v2 exponential_v2 exponential_minus_one_v2 log_v2 "
     "log_plus_one_v2 logistic_v2 rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2",
     "result_accuracy"},
    {"all_gather all_gather_v2", DV_COLLECTIVE " all_gather_dim"},
    {"all_reduce all_reduce_v2", DV_COLLECTIVE},
    {"all_to_all all_to_all_v2",
     "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"batch_norm_grad batch_norm_inference batch_norm_training",
     "epsilon feature_index"},
    {"broadcast", "broadcast_sizes"},
    {"broadcast_in_dim", "broadcast_dimensions"},
    {"call", "callee"},
    {"cholesky", "lower"},
    {"collective_broadcast", "channel_id replica_groups"},
    {"collective_permute", "channel_id source_target_pairs"},
    {"compare", "compare_type comparison_direction"},
    {"composite composite_v2",
     "composite_attributes decomposition name version"},
    {"concatenate get_dimension_size set_dimension_size", "dimension"},
    {"constant", "value"},
    {"convolution dynamic_conv", DV_CONVOLUTION " padding"},
    {"custom_call",
     "api_version backend_config call_target_name called_computations "
     "has_side_effect operand_layouts output_operand_aliases result_layouts"},
    {"dot", "precision_config"},
    {"dot_general", DV_DOT},
    {"dot_general_v2",
     DV_DOT " accumulation_type allow_imprecise_accumulation "
            "lhs_component_count lhs_precision_type num_primitive_operations "
            "rhs_component_count rhs_precision_type"},
    {"dynamic_broadcast_in_dim",
     "broadcast_dimensions known_expanding_dimensions "
     "known_nonexpanding_dimensions"},
    {"dynamic_conv_v2", DV_CONVOLUTION},
    {"dynamic_gather", DV_GATHER},
    {"dynamic_gather_v2", DV_BATCHED_GATHER},
    {"dynamic_iota iota", "iota_dimension"},
    {"dynamic_slice", "slice_sizes"},
    {"einsum unary_einsum", "einsum_config"},
    {"fft", "fft_length fft_type"},
    {"func", "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {"gather", DV_GATHER " slice_sizes"},
    {"gather_v2", DV_BATCHED_GATHER " slice_sizes"},
    {"get_tuple_element", "index"},
    {"infeed", "infeed_config layout"},
    {"map reduce reverse", "dimensions"},
    {"outfeed", "outfeed_config"},
    {"pad", "edge_padding_high edge_padding_low interior_padding"},
    {"recv send", "channel_id channel_type is_host_transfer"},
    {"recv_v2 send_v2",
     "channel_id channel_type is_host_transfer source_target_pairs"},
    {"reduce_precision", "exponent_bits mantissa_bits"},
    {"reduce_scatter", DV_COLLECTIVE " scatter_dimension"},
    {"reduce_window", "base_dilations padding window_dilations "
                      "window_dimensions window_strides"},
    {"rng", "rng_distribution"},
    {"rng_bit_generator", "rng_algorithm"},
    {"scatter", DV_SCATTER},
    {"scatter_v2",
     DV_SCATTER " input_batching_dims scatter_indices_batching_dims"},
    {"select_and_scatter", "padding window_dimensions window_strides"},
    {"slice", "limit_indices start_indices strides"},
    {"sort", "dimension is_stable"},
    {"torch_index_select", "batch_dims dim"},
    {"transpose", "permutation"},
    {"triangular_solve", "left_side lower transpose_a unit_diagonal"},
};

const llvm::StringMap<SmallVector<StringRef>> &vhlo::getOps() {
  static const llvm::StringMap<SmallVector<StringRef>> ops = [] {
    llvm::StringMap<SmallVector<StringRef>> all;
    for (const OpRow &row : kOpRows) {
      SmallVector<StringRef> attributes;
      llvm::SplitString(row.attributes, attributes);
      llvm::sort(attributes);
      for (StringRef name : llvm::split(row.names, ' '))
        all[name.ends_with("_v2") ? name.str() : name.str() + "_v1"] =
            attributes;
    }
    return all;
  }();
  return ops;
}
