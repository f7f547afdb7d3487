/* Calls the compiled examples/scorer from several threads: serve FILE.dvm */

#include <dv-c/Runtime.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kThreads = 4, kCalls = 250 };

static void expect(int succeeded) {
  if (succeeded)
    return;
  fprintf(stderr, "serve: %s\n", dvGetError());
  exit(1);
}

struct Client {
  DvModel *model;
  float score;
};

static void *call(void *argument) {
  struct Client *client = argument;
  const DvEntry *entry = dvModelGetEntry(client->model, NULL);
  expect(entry != NULL && dvEntryCountInputs(entry) == 1);
  const float row[] = {1, 0, 2};
  DvTensor *input = dvTensorCreate(DvTypeFloat32, 2, (int64_t[]){1, 3});
  memcpy(dvTensorGetWritableData(input), row, sizeof row);

  size_t count = dvEntryCountOutputs(entry);
  DvTensor **outputs = calloc(count, sizeof *outputs);
  for (int turn = 0; turn < kCalls; ++turn) {
    expect(dvModelRun(client->model, entry, &input, outputs));
    for (size_t i = 0; i < count; ++i) {
      if (strcmp(dvEntryGetOutput(entry, i).name, "score") == 0)
        client->score = *(const float *)dvTensorGetData(outputs[i]);
      dvTensorDestroy(outputs[i]);
    }
  }
  free(outputs);
  dvTensorDestroy(input);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: serve FILE.dvm\n", stderr);
    return 2;
  }
  DvModel *model = dvModelLoad(argv[1], 0, 0);
  expect(model != NULL);
  pthread_t threads[kThreads];
  struct Client clients[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    clients[i] = (struct Client){model, 0};
    pthread_create(&threads[i], NULL, call, &clients[i]);
  }
  for (int i = 0; i < kThreads; ++i) {
    pthread_join(threads[i], NULL);
    printf("{\"thread\": %d, \"score\": %f}\n", i, clients[i].score);
  }

  /* The model has counted every call. */
  char *answer = dvModelAnswer(model, "{\"inputs\": [[1, 0, 2]]}");
  expect(answer != NULL);
  puts(answer);
  free(answer);
  dvModelDestroy(model);
  return 0;
}
