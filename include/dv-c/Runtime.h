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

typedef struct DvCancellation DvCancellation;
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
/* Whether the cause was a timeout or a cancellation. */
int dvWasInterrupted(void);

/* With 0 `threads` it uses every processor. `device` picks the GPU, if the file
 * is for one. Any number of threads may use a model. A call that writes state
 * runs alone, and the others run at the same time. */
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
/* Whether it may change a variable, a table or a seeded random stream. */
int dvEntryWritesState(const DvEntry *entry);
/* Whether each row of the outputs depends only on that row of the inputs, so
 * that requests may be joined into one batch. */
int dvEntryHasIndependentRows(const DvEntry *entry);

/* The arrays have a tensor for each port, in order. The inputs are not changed.
 * Returns 1, or else 0 with `outputs` untouched and the model still usable. */
int dvModelRun(DvModel *model, const DvEntry *entry, DvTensor *const *inputs,
               DvTensor **outputs);

/* The same, but it fails after `timeoutSeconds`, unless that is negative, or
 * once `cancellation` is cancelled, unless that is null. Both are checked while
 * it waits for other calls and between its kernels. Once it has written state,
 * only its loops check. */
int dvModelRunWith(DvModel *model, const DvEntry *entry,
                   DvTensor *const *inputs, DvTensor **outputs,
                   double timeoutSeconds, const DvCancellation *cancellation);

/* The same, for a model on a GPU, but the numeric outputs stay in its memory.
 * They are complete when it returns. */
int dvModelRunOnDevice(DvModel *model, const DvEntry *entry,
                       DvTensor *const *inputs, DvTensor **outputs,
                       double timeoutSeconds,
                       const DvCancellation *cancellation);

/* Any number of calls may share one, which must outlast them. Any thread may
 * cancel it, and it stays cancelled. */
DvCancellation *dvCancellationCreate(void);
void dvCancellationCancel(DvCancellation *cancellation);
void dvCancellationDestroy(DvCancellation *cancellation);

/* The variables, tables and seeded random streams, as a TensorFlow checkpoint
 * in `folder`. Each returns 1, or else 0 with nothing changed. Saving replaces
 * a saved state, and no other folder. */
int dvModelSaveState(DvModel *model, const char *folder);
int dvModelLoadState(DvModel *model, const char *folder);

/* Answers one request in the JSON of `dv run`. Give the result to free(). */
char *dvModelAnswer(DvModel *model, const char *request);

/* Row-major, and full of zeros or of empty strings. */
DvTensor *dvTensorCreate(DvType type, size_t rank, const int64_t *shape);
/* Numbers that stay where they are. They must be aligned to their type and last
 * as long as the tensor. The model neither changes nor keeps them. */
DvTensor *dvTensorBorrow(DvType type, size_t rank, const int64_t *shape,
                         const void *data);
/* The same for memory of the model's GPU. A call waits for the work in CUDA's
 * legacy default stream before it reads them. */
DvTensor *dvTensorBorrowOnDevice(DvType type, size_t rank, const int64_t *shape,
                                 const void *data);
/* Whether its data is a CUDA address. */
int dvTensorIsOnDevice(const DvTensor *tensor);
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
