/* Runs .dvm files from C. Link with DV::RuntimeC, which needs no LLVM.
 *
 * A function that can fail returns null, or 0, and leaves the cause for
 * dvGetError. Whatever a function returns through a non-const pointer, the
 * caller destroys. */

#ifndef DV_C_RUNTIME_H
#define DV_C_RUNTIME_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Numbered as in TensorFlow's files. */
typedef enum DvType {
  DvTypeFloat32 = 1,
  DvTypeFloat64 = 2,
  DvTypeInt32 = 3,
  DvTypeUInt8 = 4,
  DvTypeInt16 = 5,
  DvTypeInt8 = 6,
  DvTypeString = 7,
  DvTypeComplex64 = 8,
  DvTypeInt64 = 9,
  DvTypeBool = 10,
  DvTypeBFloat16 = 14,
  DvTypeUInt16 = 17,
  DvTypeComplex128 = 18,
  DvTypeFloat16 = 19,
  DvTypeUInt32 = 22,
  DvTypeUInt64 = 23
} DvType;

typedef struct DvModel DvModel;
typedef struct DvEntry DvEntry;
typedef struct DvTensor DvTensor;

/* An entry's input or output. An extent of -1 may vary. It lasts as long as the
 * model does. */
typedef struct DvPort {
  const char *name;
  DvType type;
  size_t rank;
  const int64_t *shape;
} DvPort;

/* Why this thread's last failed call failed. */
const char *dvGetError(void);

/* With 0 `threads` it uses every processor. `device` picks the GPU, if the file
 * is for one. Any number of threads may use a model; their calls take turns. */
DvModel *dvModelLoad(const char *path, unsigned threads, int device);
void dvModelDestroy(DvModel *model);

/* A null name means the only entry, or else serving_default. */
const DvEntry *dvModelGetEntry(const DvModel *model, const char *name);
/* Null past the last. */
const char *dvModelGetEntryName(const DvModel *model, size_t position);
size_t dvEntryCountInputs(const DvEntry *entry);
size_t dvEntryCountOutputs(const DvEntry *entry);
/* Past the last, the port has a null name. */
DvPort dvEntryGetInput(const DvEntry *entry, size_t position);
DvPort dvEntryGetOutput(const DvEntry *entry, size_t position);
/* Whether an input has a default, which a null tensor then stands for. */
int dvEntryHasDefault(const DvEntry *entry, size_t position);

/* The arrays have a tensor for each port, in order. The inputs are not changed.
 * Returns 1, or else 0 with `outputs` untouched and the model still usable. */
int dvModelRun(DvModel *model, const DvEntry *entry, DvTensor *const *inputs,
               DvTensor **outputs);

/* Answers one request in the JSON of `dv run`. Give the result to free(). */
char *dvModelAnswer(DvModel *model, const char *request);

/* Row-major, and full of zeros or of empty strings. */
DvTensor *dvTensorCreate(DvType type, size_t rank, const int64_t *shape);
/* Numbers that stay where they are. They must be aligned to their type and last
 * as long as the tensor. The model neither changes nor keeps them. */
DvTensor *dvTensorBorrow(DvType type, size_t rank, const int64_t *shape,
                         const void *data);
void dvTensorDestroy(DvTensor *tensor);
DvType dvTensorGetType(const DvTensor *tensor);
size_t dvTensorGetRank(const DvTensor *tensor);
const int64_t *dvTensorGetShape(const DvTensor *tensor);
/* Null for strings. The second may copy the elements, if the model shares them.
 */
const void *dvTensorGetData(const DvTensor *tensor);
void *dvTensorGetWritableData(DvTensor *tensor);
/* A string may hold zero bytes. */
const char *dvTensorGetString(const DvTensor *tensor, size_t position,
                              size_t *length);
int dvTensorSetString(DvTensor *tensor, size_t position, const char *bytes,
                      size_t length);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,performance-enum-size) */

#endif /* DV_C_RUNTIME_H */
