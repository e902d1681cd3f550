/* Holds two models statically: support/decoder.py with a growing cache, and one with an overridable initializer. */
#include "decoder.h"
#include "scale.h"

#include <assert.h>
#include <string.h>

enum { HEADS = 2, DEPTH = 16, CAPACITY = 3 };

static void override_an_initializer() {
  float x = 2, factor = 5;
  int64_t dims[] = {1};
  onnxrule_value inputs[] = {{.type = ONNXRULE_F32, .rank = 1, .dims = dims, .data = &x},
                             *scale_info()->inputs[1].initializer};
  onnxrule_value output;
  onnxrule_model *model;
  assert(!strcmp(scale_info()->metadata->graph_name.data, "scale"));
  assert(!scale_create(nullptr, &model, nullptr));
  assert(!scale_run(model, inputs, 2, &output, 1, nullptr, nullptr) && *(float *)output.data == 6);
  scale_release(&output, 1);
  inputs[1].data = &factor;
  assert(!scale_run(model, inputs, 2, &output, 1, nullptr, nullptr) && *(float *)output.data == 10);
  scale_release(&output, 1);

  onnxrule_error error;
  inputs[0].capacity = 1;
  assert(scale_run(model, inputs, 2, &output, 1, nullptr, &error) && strstr(error.message, "is not a cache"));
  scale_destroy(model);
}

/* Decodes one token at a time into the caller's memory, until that is full and the cache moves. */
static void grow_a_cache() {
  static float keys[HEADS][CAPACITY][DEPTH], values[HEADS][CAPACITY][DEPTH];
  int64_t token = 0, token_dims[] = {1, 1}, dims[] = {1, HEADS, 0, DEPTH};
  onnxrule_value inputs[] = {{.type = ONNXRULE_I64, .rank = 2, .dims = token_dims, .data = &token},
                             {.type = ONNXRULE_F32, .rank = 4, .dims = dims, .data = keys, .capacity = CAPACITY},
                             {.type = ONNXRULE_F32, .rank = 4, .dims = dims, .data = values, .capacity = CAPACITY}};
  onnxrule_value outputs[3];
  onnxrule_model *model;
  assert(decoder_info()->cache_count == 2 && decoder_info()->caches[0].axis == 2);
  assert(!decoder_create(nullptr, &model, nullptr));
  for (; dims[2] < CAPACITY; ++dims[2], ++token) {
    assert(!decoder_run(model, inputs, 3, outputs, 3, nullptr, nullptr));
    assert(outputs[1].data == keys && outputs[1].dims[2] == dims[2] + 1 && keys[1][dims[2]][0] != 0);
    decoder_release(outputs, 3);
  }
  assert(!decoder_run(model, inputs, 3, outputs, 3, nullptr, nullptr));
  assert(outputs[1].data != keys && outputs[1].capacity > CAPACITY);
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the rows are copies
  assert(!memcmp((float *)outputs[1].data + outputs[1].capacity * DEPTH, keys[1], sizeof keys[1]));
  decoder_release(outputs, 3);

  onnxrule_error error;
  ++dims[2];
  assert(decoder_run(model, inputs, 3, outputs, 3, nullptr, &error) &&
         strstr(error.message, "4 rows, but a capacity of 3"));
  decoder_destroy(model);
}

int main() {
  override_an_initializer();
  grow_a_cache();
}
