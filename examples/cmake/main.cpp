#include "iris.h"

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

using Flower = std::array<float, 4>;

class Classifier {
public:
  Classifier() {
    onnxrule_model *created = nullptr;
    onnxrule_error error;
    if (iris_create(nullptr, &created, &error))
      throw std::runtime_error(error.message);
    model.reset(created);
  }

  /// Any number of threads may call this at once.
  std::vector<int64_t> classify(std::vector<Flower> flowers) const {
    const int64_t dims[] = {static_cast<int64_t>(flowers.size()), 4};
    onnxrule_value input{ONNXRULE_TENSOR, ONNXRULE_F32, 2, dims, flowers.data()};

    // The model writes its output straight into the vector.
    std::vector<int64_t> species(flowers.size());
    onnxrule_run_options options{};
    options.context = species.data();
    options.allocate = [](void *buffer, size_t, onnxrule_type, size_t, const int64_t *, size_t) { return buffer; };

    onnxrule_value output;
    onnxrule_error error;
    if (iris_run(model.get(), &input, 1, &output, 1, &options, &error))
      throw std::runtime_error(error.message);
    iris_release(&output, 1);
    return species;
  }

private:
  std::unique_ptr<onnxrule_model, decltype(&iris_destroy)> model{nullptr, iris_destroy};
};

int main() {
  const char *names[] = {"setosa", "versicolor", "virginica"};
  for (int64_t species : Classifier().classify({{5.1F, 3.5F, 1.4F, 0.2F}, {6.7F, 3.0F, 5.2F, 2.3F}}))
    std::cout << names[species] << "\n";
}
