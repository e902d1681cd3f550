/* Runs a model's library where Python cannot go: under an emulator, or in a bare root.
   Its arguments are the library and two files, of inputs and for outputs. Each tensor in them is its type, rank and
   dims in 64 bits each, and then its elements. It prints the CPU whose code ran. */
#include "runtime/include/onnxrule.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char *message) {
  if (condition)
    return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void *take(FILE *file, size_t bytes) {
  void *memory = malloc(bytes + 1);
  require(memory && fread(memory, 1, bytes, file) == bytes, "cannot read an input");
  return memory;
}

static size_t bytes_of(const onnxrule_value *tensor) {
  size_t bytes = onnxrule_type_size(tensor->type);
  for (size_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= (size_t)tensor->dims[axis];
  return bytes;
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: run_raw LIBRARY INPUTS OUTPUTS");
  void *library = dlopen(argv[1], RTLD_NOW);
  require(library != nullptr, dlerror());
  const onnxrule_api *api = ((onnxrule_get_api_function)dlsym(library, ONNXRULE_GET_API))();
  const onnxrule_info *info = api->info();
  onnxrule_value *inputs = calloc(info->input_count, sizeof *inputs);
  onnxrule_value *outputs = calloc(info->output_count, sizeof *outputs);
  FILE *in = fopen(argv[2], "rb"), *out = fopen(argv[3], "wb");
  require(inputs && outputs && in && out, "cannot open the files");
  for (onnxrule_value *input = inputs; input < inputs + info->input_count; ++input) {
    const int64_t *header = take(in, 2 * sizeof *header);
    *input = (onnxrule_value){.type = (onnxrule_type)header[0], .rank = (size_t)header[1]};
    input->dims = take(in, input->rank * sizeof *input->dims);
    input->data = take(in, bytes_of(input));
  }

  onnxrule_model *model;
  onnxrule_error error;
  require(!api->create(nullptr, &model, &error), error.message);
  require(!api->run(model, inputs, info->input_count, outputs, info->output_count, nullptr, &error), error.message);
  for (const onnxrule_value *output = outputs; output < outputs + info->output_count; ++output) {
    const int64_t header[] = {output->type, (int64_t)output->rank};
    fwrite(header, sizeof header, 1, out);
    fwrite(output->dims, sizeof *output->dims, output->rank, out);
    fwrite(output->data, 1, bytes_of(output), out);
  }
  require(fclose(out) == 0, "cannot write the outputs");
  api->destroy(model);
  puts(info->cpu);
}
