// The module onnxrule._native. InferenceSession inherits `run` from its Session, so that a call runs no Python code.
#define ONNXRULE_DEFINE_NUMPY_API
#include "runtime/python/Caches.h"
#include "runtime/python/Destinations.h"
#include "runtime/run/LoadedModel.h"

#include <algorithm>
#include <array>
#include <optional>

namespace onnxrule::python {
namespace {

/// Frees the outputs that Python did not adopt.
struct Outputs : std::pmr::vector<onnxrule_value> {
  Outputs(const runtime::LoadedModel &model, std::pmr::memory_resource &memory)
      : std::pmr::vector<onnxrule_value>(model.info().output_count, &memory), api(model.functions()) {}
  ~Outputs() { api.release(data(), size()); }

  const onnxrule_api &api;
};

Object namesOf(const onnxrule_port *ports, size_t count) {
  return makeList(count, [&](size_t k) {
    PyObject *name = decode(ports[k].name).release();
    PyUnicode_InternInPlace(&name);
    return Object(name);
  });
}

/// Where `name` is among the model's inputs or outputs.
size_t positionOf(PyObject *name, const Object &names, const std::string &role) {
  Py_ssize_t position = PySequence_Index(names.get(), name);
  if (position >= 0)
    return position;
  PyErr_Clear();
  throw Failure{"InvalidArgument",
                "the model has no " + role + " '" + textOf(name) + "'; its " + role + "s are " + textOf(names.get())};
}

/// Gives the object that holds the flag, which has to outlast the run.
Object readRunOptions(PyObject *given, onnxrule_run_options &options) {
  if (!given || given == Py_None)
    return {};
  if (!PyObject_HasAttrString(given, "_limits"))
    throw Failure{"InvalidArgument", "run_options must be an onnxrule.RunOptions"};
  Object limits = own(PyObject_CallMethod(given, "_limits", nullptr));
  PyObject *flag = nullptr;
  if (!PyArg_ParseTuple(limits.get(), "Yl", &flag, &options.timeout_ns))
    throw PendingException();
  options.cancel = reinterpret_cast<const int *>(PyByteArray_AsString(flag));
  return limits;
}

class Model {
public:
  Model(const char *path, int threads, const char *device)
      : loaded(path, threads, device), inputNames(namesOf(info().inputs, info().input_count)),
        outputNames(namesOf(info().outputs, info().output_count)) {}

  const onnxrule_info &info() const { return loaded.info(); }

  const char *deviceName() const { return loaded.deviceName(); }

  /// Any of these may be null.
  struct Extras {
    PyObject *kept;
    onnxrule_device_counts *counts;
    PyObject *destinations;
    PyObject *runOptions;
  };

  Object run(PyObject *session, PyObject *wanted, PyObject *feed, const Extras &extras) const {
    std::array<std::byte, 4096> buffer;
    std::pmr::monotonic_buffer_resource memory(buffer.data(), buffer.size());
    std::pmr::vector<size_t> selected = selectOutputs(wanted, memory);
    InputConverter converter(memory);
    std::pmr::vector<Object> claims(info().cache_count, &memory);
    std::pmr::vector<onnxrule_value> inputs = convertFeed(feed, converter, claims, memory);
    Outputs outputs(loaded, memory);
    std::pmr::vector<uint8_t> keeps(extras.kept ? outputs.size() : 0, &memory);
    if (extras.kept)
      for (size_t position : selectOutputs(extras.kept, memory))
        keeps[position] = 1;
    onnxrule_run_options options{.keep_on_device = extras.kept ? keeps.data() : nullptr, .counts = extras.counts};
    Object cancelFlag = readRunOptions(extras.runOptions, options);
    std::optional<Destinations> destinations;
    if (extras.destinations)
      destinations.emplace(extras.destinations, info(), inputs).offerTo(options);

    onnxrule_error error;
    PyThreadState *state = PyEval_SaveThread();
    onnxrule_status status = loaded.run(inputs.data(), outputs.data(), error, &options);
    PyEval_RestoreThread(state);
    if (status != ONNXRULE_OK)
      throw Failure{status == ONNXRULE_INVALID_ARGUMENT ? "InvalidArgument"
                    : status == ONNXRULE_STOPPED        ? "Stopped"
                                                        : "RunError",
                    error.message};

    Object all = makeList(outputs.size(), [&](size_t k) {
      if (PyObject *array = destinations ? destinations->arrayHolding(k, outputs[k]) : nullptr)
        return share(array);
      if (outputs[k].capacity) {
        size_t cache = std::ranges::find(caches(), k, &onnxrule_cache::output) - caches().begin();
        return adoptCache(outputs[k], caches()[cache].axis, claims[cache].get());
      }
      return outputs[k].device ? adoptDeviceTensor(outputs[k], session, outputs.api) : adoptOutput(outputs[k]);
    });
    if (selected.empty())
      return all;
    return makeList(selected.size(), [&](size_t k) { return share(PyList_GetItem(all.get(), selected[k])); });
  }

private:
  std::span<const onnxrule_cache> caches() const { return {info().caches, info().cache_count}; }

  /// None and an empty list both stand for all outputs.
  std::pmr::vector<size_t> selectOutputs(PyObject *wanted, std::pmr::memory_resource &memory) const {
    std::pmr::vector<size_t> selected(&memory);
    if (wanted == Py_None)
      return selected;
    if (PyUnicode_Check(wanted) || !PySequence_Check(wanted))
      throw Failure{"InvalidArgument", "a choice of outputs must be a list of names, or None"};
    Object names = own(PySequence_Tuple(wanted));
    for (Py_ssize_t k = 0; k < PyTuple_Size(names.get()); ++k)
      selected.push_back(positionOf(PyTuple_GetItem(names.get(), k), outputNames, "output"));
    return selected;
  }

  std::pmr::vector<onnxrule_value> convertFeed(PyObject *mapping, InputConverter &converter, std::span<Object> claims,
                                               std::pmr::memory_resource &memory) const {
    Object feed = PyDict_Check(mapping) ? share(mapping) : own(PyDict_New());
    if (feed.get() != mapping && PyDict_Update(feed.get(), mapping) < 0) {
      PyErr_Clear();
      throw Failure{"InvalidArgument", "input_feed must map input names to values"};
    }
    std::pmr::vector<onnxrule_value> inputs(info().input_count, &memory);
    Py_ssize_t used = 0;
    for (size_t k = 0; k < inputs.size(); ++k) {
      const onnxrule_port &port = info().inputs[k];
      PyObject *value = PyDict_GetItem(feed.get(), PyList_GetItem(inputNames.get(), k));
      if (!value && port.initializer) {
        inputs[k] = *port.initializer;
        continue;
      }
      if (!value && port.nesting[0] != ONNXRULE_OPTIONAL) {
        checkNames(feed.get()); // A misspelt name is the likelier cause.
        throw Failure{"InvalidArgument", "input '" + std::string(port.name) + "' is missing"};
      }
      used += value != nullptr;
      size_t cache = std::ranges::find(caches(), k, &onnxrule_cache::input) - caches().begin();
      if (cache < claims.size() && (claims[cache] = claimCache(value, port, caches()[cache].axis, inputs[k])))
        continue;
      inputs[k] = converter.convert(value ? value : Py_None, port);
    }
    if (used != PyDict_Size(feed.get()))
      checkNames(feed.get());
    return inputs;
  }

  void checkNames(PyObject *feed) const {
    for (std::string name : std::span(info().constant_names, info().constant_count))
      if (PyDict_GetItem(feed, decode(name).get()))
        throw Failure{"InvalidArgument", "'" + name +
                                             "' is an initializer, and was compiled as a constant; to feed it, " +
                                             "compile with overridable=['" + name + "']"};
    Object names = own(PyDict_Keys(feed));
    for (Py_ssize_t k = 0; k < PyList_Size(names.get()); ++k)
      positionOf(PyList_GetItem(names.get(), k), inputNames, "input");
  }

  runtime::LoadedModel loaded;
  Object inputNames, outputNames;
};

struct Session {
  PyObject base;
  Model *model;
};

Model *&modelSlot(PyObject *self) { return reinterpret_cast<Session *>(self)->model; }

const Model &modelOf(PyObject *self) {
  if (!modelSlot(self))
    throw Failure{"Error", "the session has not been initialized"};
  return *modelSlot(self);
}

int initialize(PyObject *self, PyObject *arguments, PyObject *) {
  Object result(guarded([&] {
    const char *path = nullptr;
    int threads = 0;
    const char *device = nullptr;
    if (!PyArg_ParseTuple(arguments, "yiz", &path, &threads, &device))
      throw PendingException();
    if (modelSlot(self))
      throw Failure{"Error", "the session already has a model"};
    try {
      modelSlot(self) = new Model(path, threads, device);
    } catch (const std::runtime_error &error) {
      throw Failure{"LoadError", error.what()};
    }
    return share(Py_None);
  }));
  return result ? 0 : -1;
}

void deallocate(PyObject *self) {
  delete modelSlot(self);
  freeInstance(self);
}

PyObject *run(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
  static constexpr std::array names = {"output_names", "input_feed", "run_options", "keep_on_device"};
  std::array<PyObject *, names.size()> bound{};
  bool valid = size_t(count) <= bound.size();
  std::copy_n(arguments, valid ? count : 0, bound.begin());
  for (Py_ssize_t k = 0; valid && keywords && k < PyTuple_Size(keywords); ++k) {
    auto matches = [&](const char *name) {
      return !PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, k), name);
    };
    size_t slot = std::ranges::find_if(names, matches) - names.begin();
    valid = slot < bound.size() && !bound[slot];
    if (valid)
      bound[slot] = arguments[count + k];
  }
  if (!valid || !bound[0] || !bound[1])
    return PyErr_Format(PyExc_TypeError,
                        "the arguments of run() are output_names, input_feed, run_options=None, keep_on_device=None");
  return guarded(
      [&] { return modelOf(self).run(self, bound[0], bound[1], {.kept = bound[3], .runOptions = bound[2]}); });
}

PyObject *runInto(PyObject *self, PyObject *arguments) {
  return guarded([&] {
    PyObject *feed = nullptr, *destinations = nullptr, *runOptions = nullptr;
    if (!PyArg_ParseTuple(arguments, "OOO", &feed, &destinations, &runOptions))
      throw PendingException();
    return modelOf(self).run(self, Py_None, feed, {.destinations = destinations, .runOptions = runOptions});
  });
}

PyObject *countDeviceWork(PyObject *self, PyObject *arguments) {
  return guarded([&] {
    PyObject *feed = nullptr, *kept = nullptr;
    if (!PyArg_ParseTuple(arguments, "OO", &feed, &kept))
      throw PendingException();
    onnxrule_device_counts counts{};
    modelOf(self).run(self, Py_None, feed, {kept, &counts});
    return own(Py_BuildValue("lllllll", counts.launches, counts.barriers, counts.submissions, counts.recordings,
                             counts.bytes_to_device, counts.bytes_from_device, counts.kernel_bytes));
  });
}

PyObject *nameDevice(PyObject *self, PyObject *) {
  return guarded([&] { return decode(modelOf(self).deviceName()); });
}

PyObject *listDevices(PyObject *, PyObject *path) {
  return guarded([&] {
    const char *text = PyBytes_AsString(path);
    if (!text)
      throw PendingException();
    std::vector<onnxrule_device> devices;
    try {
      devices = runtime::listDevices(text);
    } catch (const std::runtime_error &error) {
      throw Failure{"LoadError", error.what()};
    }
    return makeList(devices.size(), [&](size_t k) {
      return own(PyTuple_Pack(3, decode(devices[k].name).get(), decode(devices[k].kind).get(),
                              decode(devices[k].obstacle).get()));
    });
  });
}

Object describePort(const onnxrule_port &port) {
  Object nesting = makeList(port.depth, [&](size_t k) { return own(PyLong_FromLong(port.nesting[k])); });
  Object shape = makeList(std::max<int64_t>(port.rank, 0), [&](size_t k) {
    if (port.dims[k] >= 0)
      return own(PyLong_FromLongLong(port.dims[k]));
    return *port.dim_names[k] ? decode(port.dim_names[k]) : share(Py_None);
  });
  return own(Py_BuildValue("OOiiO", decode(port.name).get(), nesting.get(), port.type, port.key_type, shape.get()));
}

PyObject *describeModel(PyObject *self, PyObject *) {
  return guarded([&] {
    const onnxrule_metadata &metadata = *modelOf(self).info().metadata;
    auto text = [](onnxrule_string string) { return decode({string.data, string.size}); };
    Object properties = own(PyDict_New());
    for (const onnxrule_property &property : std::span(metadata.properties, metadata.property_count))
      if (PyDict_SetItem(properties.get(), text(property.key).get(), text(property.value).get()) < 0)
        throw PendingException();
    return own(Py_BuildValue("OOOOOlO", text(metadata.producer_name).get(), text(metadata.graph_name).get(),
                             text(metadata.domain).get(), text(metadata.description).get(),
                             text(metadata.graph_description).get(), metadata.version, properties.get()));
  });
}

PyObject *describePorts(PyObject *self, PyObject *) {
  return guarded([&] {
    const onnxrule_info &info = modelOf(self).info();
    auto describe = [](std::span<const onnxrule_port> ports) {
      return makeList(ports.size(), [&](size_t k) { return describePort(ports[k]); });
    };
    std::span inputs(info.inputs, info.input_count);
    size_t plain = std::ranges::find_if(inputs, &onnxrule_port::initializer) - inputs.begin();
    return own(PyTuple_Pack(3, describe(inputs.first(plain)).get(), describe({info.outputs, info.output_count}).get(),
                            describe(inputs.subspan(plain)).get()));
  });
}

PyMethodDef methods[] = {
    {"run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(run)), METH_FASTCALL | METH_KEYWORDS,
     "run($self, output_names, input_feed, run_options=None, keep_on_device=None)\n--\n\n"
     "Runs the model on a dict of inputs, and gives a list of the named outputs, or of all for None."},
    {"_count_device_work", countDeviceWork, METH_VARARGS, nullptr},
    {"_device_name", nameDevice, METH_NOARGS, nullptr},
    {"_metadata", describeModel, METH_NOARGS, nullptr},
    {"_run_into", runInto, METH_VARARGS, nullptr},
    {"_ports", describePorts, METH_NOARGS, nullptr},
    {}};

PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void *>(PyType_GenericNew)},
                       {Py_tp_init, reinterpret_cast<void *>(initialize)},
                       {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
                       {Py_tp_methods, methods},
                       {}};

PyType_Spec sessionSpec = {"onnxrule._native.Session", sizeof(Session), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                           slots};

PyMethodDef functions[] = {{"list_devices", listDevices, METH_O, nullptr}, {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "onnxrule._native", nullptr, -1, functions};

} // namespace
} // namespace onnxrule::python

PyMODINIT_FUNC PyInit__native() {
  using namespace onnxrule::python;
  return guarded([] {
    if (PyArray_ImportNumPyAPI() < 0)
      throw PendingException();
    Object module = own(PyModule_Create(&definition));
    if (PyModule_AddObjectRef(module.get(), "Session", own(PyType_FromSpec(&sessionSpec)).get()) < 0 ||
        PyModule_AddType(module.get(), deviceTensorType()) < 0 ||
        PyModule_AddStringConstant(module.get(), "version", ONNXRULE_VERSION) < 0)
      throw PendingException();
    return module;
  });
}
