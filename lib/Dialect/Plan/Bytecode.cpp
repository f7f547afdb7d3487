// The bytecode of the ops whose attributes differ between versions. Version 1
// of the dialect had no stamp. Version 2 appends a kernel's destination and
// schedules, and a launch's slots.

#include "dv/Dialect/Plan.h"
#include "dv/Dialect/Versioning.h"

using namespace mlir;
using namespace dv;
using namespace dv::plan;

static bool isFirstVersion(DialectBytecodeReader &reader) {
  return failed(reader.getDialectVersion<PlanDialect>());
}

LogicalResult KernelOp::readProperties(DialectBytecodeReader &reader,
                                       OperationState &state) {
  Properties &own = state.getOrAddProperties<Properties>();
  if (failed(reader.readOptionalAttribute(own.library)) ||
      failed(reader.readAttribute(own.sym_name)))
    return failure();
  return success(isFirstVersion(reader) ||
                 (succeeded(reader.readOptionalAttribute(own.destination)) &&
                  succeeded(reader.readOptionalAttribute(own.schedules))));
}

void KernelOp::writeProperties(DialectBytecodeWriter &writer) {
  Properties &own = getProperties();
  writer.writeOptionalAttribute(own.library);
  writer.writeAttribute(own.sym_name);
  writer.writeOptionalAttribute(own.destination);
  writer.writeOptionalAttribute(own.schedules);
}

LogicalResult LaunchOp::readProperties(DialectBytecodeReader &reader,
                                       OperationState &state) {
  Properties &own = state.getOrAddProperties<Properties>();
  if (failed(reader.readOptionalAttribute(own.faults)) ||
      failed(reader.readAttribute(own.kernel)) ||
      failed(reader.readSparseArray(MutableArrayRef(own.operandSegmentSizes))))
    return failure();
  return isFirstVersion(reader) ? success()
                                : reader.readOptionalAttribute(own.slots);
}

void LaunchOp::writeProperties(DialectBytecodeWriter &writer) {
  Properties &own = getProperties();
  writer.writeOptionalAttribute(own.faults);
  writer.writeAttribute(own.kernel);
  writer.writeSparseArray(ArrayRef(own.operandSegmentSizes));
  writer.writeOptionalAttribute(own.slots);
}
