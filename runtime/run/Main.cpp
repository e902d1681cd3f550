// onnx-run: runs a compiled model on inputs from files.
#include "runtime/run/LoadedModel.h"
#include "runtime/run/Npy.h"
#include "runtime/run/Profile.h"
#include "runtime/run/TestData.h"

#include <algorithm>
#include <charconv>
#include <getopt.h>
#include <iostream>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace onnxrule::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage = R"(usage: onnx-run MODEL.so [OPTION...]

Runs a model that onnx-compile made, and prints the start of each output.

  --input NAME=FILE   an input, from a .npy or ONNX .pb file
  --test-data DIR     inputs from input_N.pb in DIR, or in each DIR/test_data_set_*; compares with any output_N.pb
  --rtol X, --atol X  the tolerances of that comparison (1e-3 and 1e-7)
  --output-dir DIR    write each output to DIR/NAME.npy
  --threads N         the most threads to use (one for each CPU)
  --device WHICH      for a GPU target: a number from --list-devices, or part of a name (the best GPU)
  --list-devices      only print the devices, and why the model cannot use any
  --bench             print the time of a run, and what it asks of a GPU
  --profile[=order]   print each kernel's time, GFLOP/s and GB/s, the slowest first or in the order of the model
  --profile=scaling   time each kernel on one thread, and print how evenly its tasks would divide over 16 and 64
  --trace FILE        write the kernels of a run as JSON, for Perfetto
  --seconds X         how long --bench and --profile repeat the run (1)
  -h, --help
  --version

examples:
  onnx-run model.so --input image=cat.npy --output-dir out
  onnx-run model.so --test-data DIR --threads 1 --bench

The exit status is 1 if a run fails or an output differs, and 2 if the command line cannot be read.
)";

struct Options {
  fs::path model, testData, outputFolder, trace;
  std::map<std::string, fs::path> inputs;
  Tolerance tolerance;
  int threads = 0;
  std::optional<std::string> device;
  bool bench = false, listsDevices = false;
  std::optional<ProfileView> profile;
  double seconds = 1;
};

template <typename T> T parseNumber(const std::string &option, std::string_view text) {
  T value{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !(value >= 0))
    throw std::runtime_error("--" + option + " takes a number that is not negative, not '" + std::string(text) + "'");
  return value;
}

void applyOption(Options &options, const std::string &name, const std::string &text) {
  if (name == "input") {
    size_t equals = text.find('=');
    if (equals == text.npos)
      throw std::runtime_error("--input takes NAME=FILE, not '" + text + "'");
    if (!options.inputs.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
      throw std::runtime_error("input '" + text.substr(0, equals) + "' is given twice");
  } else if (name == "test-data") {
    options.testData = text;
  } else if (name == "output-dir") {
    options.outputFolder = text;
  } else if (name == "rtol") {
    options.tolerance.relative = parseNumber<double>(name, text);
  } else if (name == "atol") {
    options.tolerance.absolute = parseNumber<double>(name, text);
  } else if (name == "threads") {
    options.threads = parseNumber<int>(name, text);
  } else if (name == "seconds") {
    options.seconds = parseNumber<double>(name, text);
  } else if (name == "device") {
    options.device = text;
  } else if (name == "list-devices") {
    options.listsDevices = true;
  } else if (name == "bench") {
    options.bench = true;
  } else if (name == "profile") {
    const std::map<std::string, ProfileView> views = {
        {"", ProfileView::SlowestFirst}, {"order", ProfileView::AsLaunched}, {"scaling", ProfileView::Scaling}};
    if (!views.contains(text))
      throw std::runtime_error("--profile takes no value, 'order' or 'scaling', not '" + text + "'");
    options.profile = views.at(text);
  } else if (name == "trace") {
    options.trace = text;
  } else {
    std::cout << (name == "version" ? "onnx-run " ONNXRULE_VERSION "\n" : usage);
    std::exit(0);
  }
}

Options parseOptions(int argc, char **argv) {
  const option known[] = {{"help", no_argument},
                          {"input", required_argument},
                          {"test-data", required_argument},
                          {"output-dir", required_argument},
                          {"rtol", required_argument},
                          {"atol", required_argument},
                          {"threads", required_argument},
                          {"seconds", required_argument},
                          {"bench", no_argument},
                          {"device", required_argument},
                          {"list-devices", no_argument},
                          {"profile", optional_argument},
                          {"trace", required_argument},
                          {"version", no_argument},
                          {}};
  Options options;
  int found = 0, index = 0;
  while ((found = getopt_long(argc, argv, "h", known, &index)) != -1 && found != '?')
    applyOption(options, known[found == 'h' ? 0 : index].name, optarg ? optarg : "");
  if (found == '?' || optind + 1 != argc) {
    std::cerr << usage;
    std::exit(2);
  }
  if (options.profile == ProfileView::Scaling && std::exchange(options.threads, 1) > 1)
    throw std::runtime_error("--profile=scaling runs on one thread, so --threads cannot apply");
  options.model = argv[optind];
  return options;
}

onnxrule_value readValue(const fs::path &path, const onnxrule_port &port, ValueStore &store) {
  try {
    if (path.extension() == ".pb")
      return parseProto(readFile(path), port, store);
    onnxrule_value tensor = parseNpy(readFile(path), port.type, store);
    return port.nesting[0] == ONNXRULE_OPTIONAL ? store.makeGroup(ONNXRULE_OPTIONAL, {&tensor, 1}) : tensor;
  } catch (const std::runtime_error &error) {
    throw std::runtime_error("cannot read '" + std::string(port.name) + "' from " + path.string() + ": " +
                             error.what());
  }
}

/// The file of test data for a port, if there is one.
std::optional<fs::path> dataFile(const fs::path &dataSet, const std::string &role, size_t index) {
  fs::path path = dataSet / (role + "_" + std::to_string(index) + ".pb");
  return !dataSet.empty() && fs::exists(path) ? std::optional(path) : std::nullopt;
}

std::vector<onnxrule_value> readInputs(const onnxrule_info &info, std::map<std::string, fs::path> files,
                                       const fs::path &dataSet, ValueStore &store) {
  std::span ports(info.inputs, info.input_count);
  for (const auto &[name, file] : files)
    if (!std::ranges::contains(ports, name, &onnxrule_port::name))
      throw std::runtime_error("the model has no input '" + name + "'");
  std::vector<onnxrule_value> inputs;
  for (const onnxrule_port &port : ports) {
    std::optional<fs::path> file =
        files.contains(port.name) ? files[port.name] : dataFile(dataSet, "input", inputs.size());
    if (!file && port.initializer) {
      inputs.push_back(*port.initializer);
      continue;
    }
    if (!file && port.nesting[0] != ONNXRULE_OPTIONAL)
      throw std::runtime_error("input '" + std::string(port.name) +
                               "' is missing: give it with --input or --test-data");
    inputs.push_back(file ? readValue(*file, port, store) : store.makeGroup(ONNXRULE_OPTIONAL, {}));
  }
  return inputs;
}

class Outputs {
public:
  Outputs(const LoadedModel &model, std::span<const onnxrule_value> inputs, const onnxrule_run_options *options)
      : values(model.info().output_count) {
    onnxrule_error error;
    if (model.run(inputs.data(), values.data(), error, options) != ONNXRULE_OK)
      throw std::runtime_error(error.message);
  }
  Outputs(const Outputs &) = delete;
  ~Outputs() {
    for (onnxrule_value &value : values)
      std::free(value.storage);
  }

  const onnxrule_value &operator[](size_t index) const { return values[index]; }

private:
  std::vector<onnxrule_value> values;
};

/// Items of sequences and maps go to NAME.0.npy, NAME.1.npy and so on.
void writeValue(const fs::path &folder, std::string name, const onnxrule_value &value, std::set<std::string> &taken) {
  for (size_t k = 0; k < value.item_count; ++k)
    writeValue(folder, value.kind == ONNXRULE_OPTIONAL ? name : name + "." + std::to_string(k), value.items[k], taken);
  if (value.kind != ONNXRULE_TENSOR)
    return;
  std::ranges::replace(name, '/', '_');
  while (!taken.insert(name).second)
    name += '_';
  fs::create_directories(folder);
  writeNpy(folder / (name + ".npy"), value);
}

/// Whether every output that has an expected value matches it.
bool runDataSet(const LoadedModel &model, const Options &options, const fs::path &dataSet, const fs::path &outputFolder,
                Trace &trace) {
  const onnxrule_info &info = model.info();
  ValueStore store;
  std::vector<onnxrule_value> inputs = readInputs(info, options.inputs, dataSet, store);
  Outputs outputs(model, inputs, nullptr);

  bool matches = true;
  std::set<std::string> written;
  for (size_t k = 0; k < info.output_count; ++k) {
    const onnxrule_port &port = info.outputs[k];
    std::string report = summarize(outputs[k]);
    if (std::optional<fs::path> expected = dataFile(dataSet, "output", k)) {
      std::optional<std::string> difference = compare(outputs[k], readValue(*expected, port, store), options.tolerance);
      report = difference ? "differs: " + *difference : "matches";
      matches &= !difference;
    }
    std::cout << port.name << ": " << report << "\n";
    if (!options.outputFolder.empty())
      writeValue(outputFolder, port.name, outputs[k], written);
  }

  RunOnce run = [&](const onnxrule_run_options *runOptions) { Outputs dropped(model, inputs, runOptions); };
  if (options.bench)
    printBenchmark(run, options.seconds);
  if (options.bench && *model.deviceName())
    printDeviceCounts(run, model.deviceName());
  auto runOnThreads = [&](int threads, const onnxrule_run_options *runOptions) {
    LoadedModel crowded(options.model, threads, options.device ? options.device->c_str() : nullptr);
    Outputs dropped(crowded, inputs, runOptions);
  };
  if (options.profile == ProfileView::Scaling)
    printScaling(run, runOnThreads, options.seconds, info);
  else if (options.profile)
    printProfile(run, options.seconds, info, *options.profile);
  if (!options.trace.empty()) {
    trace.record(run, info);
    trace.write(options.trace);
  }
  return matches;
}

bool printDevices(const fs::path &model) {
  std::vector<onnxrule_device> devices = listDevices(model);
  for (const onnxrule_device &device : devices)
    std::cout << &device - devices.data() << ": " << device.name << " (" << device.kind << ")"
              << (*device.obstacle ? " cannot run the model: " : "") << device.obstacle << "\n";
  if (devices.empty())
    std::cout << "no devices\n";
  return true;
}

bool runAll(const Options &options) {
  if (options.listsDevices)
    return printDevices(options.model);
  LoadedModel model(options.model, options.threads, options.device ? options.device->c_str() : nullptr);
  std::set<fs::path> dataSets;
  if (!options.testData.empty()) {
    if (!fs::is_directory(options.testData))
      throw std::runtime_error(options.testData.string() + " is not a folder");
    for (const fs::path &path : fs::directory_iterator(options.testData))
      if (path.filename().string().starts_with("test_data_set_"))
        dataSets.insert(path);
  }
  Trace trace;
  if (dataSets.empty())
    return runDataSet(model, options, options.testData, options.outputFolder, trace);

  bool matches = true;
  for (const fs::path &dataSet : dataSets) {
    std::cout << dataSet.filename().string() << "\n";
    matches &= runDataSet(model, options, dataSet, options.outputFolder / dataSet.filename(), trace);
  }
  return matches;
}

} // namespace
} // namespace onnxrule::runtime

int main(int argc, char **argv) {
  using namespace onnxrule::runtime;
  try {
    return runAll(parseOptions(argc, argv)) ? 0 : 1;
  } catch (const std::exception &error) {
    std::cerr << "onnx-run: error: " << error.what() << "\n";
    return 1;
  }
}
