/* python ../make_iris.py
   onnx-compile iris.onnx
   cc main.c ./iris.so -o classify && ./classify */
#include "iris.h"

#include <stdio.h>

int main() {
  const char *names[] = {"setosa", "versicolor", "virginica"};
  float flowers[2][4] = {{5.1F, 3.5F, 1.4F, 0.2F}, {6.7F, 3.0F, 5.2F, 2.3F}};
  int64_t dims[] = {2, 4};
  onnxrule_value input = {.type = ONNXRULE_F32, .rank = 2, .dims = dims, .data = flowers};
  onnxrule_value output;
  onnxrule_model *model;
  onnxrule_error error;

  if (iris_create(nullptr, &model, &error) || iris_run(model, &input, 1, &output, 1, nullptr, &error)) {
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }
  const int64_t *species = output.data;
  for (int64_t i = 0; i < output.dims[0]; ++i)
    puts(names[species[i]]);
  iris_release(&output, 1);
  iris_destroy(model);
}
