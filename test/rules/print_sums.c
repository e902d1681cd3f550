/* Runs a model whose one input is a u8 scalar on 0, and prints the elements of each of its i32 outputs on a line. */
#include "model.h"

#include <stdio.h>

enum { MAX_OUTPUTS = 64 };

int main() {
  uint8_t zero = 0;
  onnxrule_value input = {.type = ONNXRULE_U8, .data = &zero};
  onnxrule_value outputs[MAX_OUTPUTS];
  size_t count = model_info()->output_count;
  onnxrule_model *model = nullptr;
  onnxrule_error error = {"too many outputs"};
  if (count > MAX_OUTPUTS || model_create(nullptr, &model, &error) != ONNXRULE_OK ||
      model_run(model, &input, 1, outputs, count, nullptr, &error) != ONNXRULE_OK) {
    puts(error.message);
    return 1;
  }
  for (size_t each = 0; each < count; ++each) {
    int64_t size = 1;
    for (size_t axis = 0; axis < outputs[each].rank; ++axis)
      size *= outputs[each].dims[axis];
    for (int64_t place = 0; place < size; ++place)
      printf("%d ", ((const int32_t *)outputs[each].data)[place]);
    puts("");
  }
  model_release(outputs, count);
  model_destroy(model);
  return 0;
}
