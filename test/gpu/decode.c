/* Grows a cache on the device, and reads it back after the model is gone. */
#include "decoder.h"
#include <stdio.h>

int main() {
  const int64_t empty[] = {0, 8}, row[] = {1, 8};
  const uint8_t keeps[] = {1, 0};
  float token[8], all[5][8];
  onnxrule_value inputs[] = {{.type = ONNXRULE_F32, .rank = 2, .dims = empty},
                             {.type = ONNXRULE_F32, .rank = 2, .dims = row, .data = token}};
  onnxrule_value outputs[2];
  onnxrule_device_counts counts;
  onnxrule_run_options options = {.keep_on_device = keeps, .counts = &counts};
  onnxrule_model *model;
  onnxrule_error error;

  if (decoder_create(nullptr, &model, &error))
    return puts(error.message);
  for (int step = 0; step < 5; ++step) {
    for (int k = 0; k < 8; ++k)
      token[k] = step;
    if (decoder_run(model, inputs, 2, outputs, 2, &options, &error))
      return puts(error.message);
    decoder_release(&inputs[0], 1);
    decoder_release(&outputs[1], 1);
    inputs[0] = outputs[0];
  }
  decoder_destroy(model);
  if (decoder_download(inputs[0].device, all, &error))
    return puts(error.message);
  printf("%ld rows, the last of %gs, after %ld bytes in and %ld out\n", inputs[0].dims[0], all[4][7],
         counts.bytes_to_device, counts.bytes_from_device);
  decoder_release(inputs, 1);
}
