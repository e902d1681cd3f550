#include "runtime/core/Ports.h"

namespace onnxrule::runtime {
namespace {

const char *nameOfKind(onnxrule_kind kind) {
  constexpr const char *names[] = {"a tensor", "a sequence", "an optional", "a map"};
  return static_cast<size_t>(kind) < std::size(names) ? names[kind] : "of no known kind";
}

/// Turns one input into a handle, or fails the run.
class InputReader {
public:
  InputReader(Call &call, const onnxrule_port &port) : call(call), port(port) {}

  int64_t read(const onnxrule_value &value, size_t level = 0) {
    onnxrule_kind kind = port.nesting[level];
    if (!checkKind(value, kind))
      return 0;
    if (kind == ONNXRULE_TENSOR)
      return readTensor(value, port.type, port.rank, port.dims);
    if (value.item_count && !value.items) {
      reject().add("has items, but its pointer to them is null");
      return 0;
    }
    if (kind == ONNXRULE_MAP)
      return readMap(value);
    if (kind == ONNXRULE_SEQUENCE)
      return readSequence(value, level);
    if (value.item_count > 1) {
      reject().add("is an optional with %zu items", value.item_count);
      return 0;
    }
    return value.item_count ? read(value.items[0], level + 1) : 0;
  }

private:
  Message reject() {
    Message message = call.fail(ONNXRULE_INVALID_ARGUMENT);
    if (item >= 0)
      message.add("item %ld of ", item);
    return message.add("input '").addExcerpt(port.name).add("' ");
  }

  bool checkKind(const onnxrule_value &value, onnxrule_kind kind) {
    if (value.kind != kind)
      reject().add("must be %s, but is %s", nameOfKind(kind), nameOfKind(value.kind));
    return value.kind == kind;
  }

  int64_t readSequence(const onnxrule_value &value, size_t level) {
    if (value.item_count > maxElements) {
      reject().add("has too many items: %zu", value.item_count);
      return 0;
    }
    auto length = static_cast<int64_t>(value.item_count);
    Sequence *sequence = call.newSequence(length, length);
    for (int64_t position = 0; position < length && !call.failed; ++position) {
      item = position;
      sequence->items[position] = read(value.items[position], level + 1);
    }
    return handleOf(sequence);
  }

  int64_t readMap(const onnxrule_value &value) {
    if (value.item_count != 2) {
      reject().add("is a map, so it must have 2 items (keys and values), but has %zu", value.item_count);
      return 0;
    }
    Sequence *pair = call.newSequence(2, 2);
    int64_t length = -1;
    for (item = 0; item < 2 && pair && checkKind(value.items[item], ONNXRULE_TENSOR); ++item) {
      pair->items[item] = readTensor(value.items[item], item == 0 ? port.key_type : port.type, 1, &length);
      if (call.failed)
        break;
      length = value.items[item].dims[0];
    }
    return handleOf(pair);
  }

  /// Gives the number of elements, or -1.
  int64_t checkShape(const onnxrule_value &value, int64_t rank, const int64_t *dims) {
    if (value.rank && !value.dims) {
      reject().add("has rank %zu, but its pointer to dims is null", value.rank);
      return -1;
    }
    bool matches = rank < 0 || value.rank == static_cast<size_t>(rank);
    for (size_t axis = 0; axis < value.rank; ++axis) {
      if (value.dims[axis] < 0) {
        reject().add("has the negative dim %ld", value.dims[axis]);
        return -1;
      }
      matches = matches && (rank < 0 || dims[axis] < 0 || dims[axis] == value.dims[axis]);
    }
    if (!matches) {
      reject().add("must have shape ").addShape(dims, rank).add(", but has ").addShape(value.dims, value.rank);
      return -1;
    }
    int64_t count = countElements(value.dims, value.rank);
    if (count < 0)
      reject().add("is too large: its shape is ").addShape(value.dims, value.rank);
    return count;
  }

  int64_t readTensor(const onnxrule_value &value, onnxrule_type type, int64_t rank, const int64_t *dims) {
    if (value.type != type) {
      reject().add("must have type %s, but has %s", onnxrule_type_name(type), onnxrule_type_name(value.type));
      return 0;
    }
    int64_t count = checkShape(value, rank, dims);
    if (count < 0)
      return 0;
    if (value.device)
      return readDeviceTensor(value, count);
    if (count && !value.data) {
      reject().add("has elements, but its pointer to them is null");
      return 0;
    }
    if (count && (reinterpret_cast<uintptr_t>(value.data) & (storedSize(type) - 1))) {
      reject().add("is not aligned to %zu bytes", storedSize(type));
      return 0;
    }

    auto *tensor = call.allocateArray<BoxedTensor>(1);
    if (!tensor)
      return 0;
    *tensor = {count ? value.data : noElements, value.dims, static_cast<int64_t>(value.rank), type};
    if (type == ONNXRULE_STRING)
      tensor->data = readStrings(static_cast<const onnxrule_string *>(value.data), count);
    return handleOf(tensor);
  }

  int64_t readDeviceTensor(const onnxrule_value &value, int64_t count) {
    if (value.device->owner != call.deviceModel) {
      reject().add("is on the device of another model");
      return 0;
    }
    if (value.type == ONNXRULE_STRING || value.device->bytes != count * storedSize(value.type)) {
      reject().add("has %zu bytes on the device, which do not fit its type and shape", value.device->bytes);
      return 0;
    }
    auto *tensor = call.allocateArray<BoxedTensor>(1);
    if (tensor)
      *tensor = {nullptr, value.dims, static_cast<int64_t>(value.rank), value.type, value.device->address};
    return handleOf(tensor);
  }

  int64_t *readStrings(const onnxrule_string *strings, int64_t count) {
    auto *ids = call.allocateArray<int64_t>(count);
    for (int64_t i = 0; i < count && !call.failed; ++i) {
      if (strings[i].size && !strings[i].data)
        reject().add("has a string whose pointer is null, at position %ld", i);
      else
        ids[i] = call.intern({strings[i].data, strings[i].size});
    }
    return ids;
  }

  Call &call;
  const onnxrule_port &port;
  /// The position being read inside a sequence or map.
  int64_t item = -1;
};

void checkEqualDims(Call &call, const onnxrule_value *inputs, const EqualDims &pair) {
  int64_t dim = inputs[pair.input].dims[pair.axis], earlier = inputs[pair.earlierInput].dims[pair.earlierAxis];
  if (dim == earlier)
    return;
  const onnxrule_port *ports = onnxrule_manifest.info.inputs;
  Message message = call.fail(ONNXRULE_INVALID_ARGUMENT);
  message.add("dim '").addExcerpt(ports[pair.input].dim_names[pair.axis]);
  message.add("' is %ld in input '", earlier).addExcerpt(ports[pair.earlierInput].name);
  message.add("' (axis %zu), but %ld in input '", pair.earlierAxis, dim).addExcerpt(ports[pair.input].name);
  message.add("' (axis %zu)", pair.axis);
}

} // namespace

const int64_t *acceptInputs(Call &call, const onnxrule_value *inputs) {
  const Manifest &manifest = onnxrule_manifest;
  auto *handles = call.allocateArray<int64_t>(manifest.info.input_count);
  for (size_t i = 0; i < manifest.info.input_count && !call.failed; ++i) {
    handles[i] = InputReader(call, manifest.info.inputs[i]).read(inputs[i]);
    if (inputs[i].capacity && !call.failed)
      checkCapacity(call, i);
  }
  for (size_t i = 0; i < manifest.equalDimCount && !call.failed; ++i)
    checkEqualDims(call, inputs, manifest.equalDims[i]);
  return handles;
}

} // namespace onnxrule::runtime
