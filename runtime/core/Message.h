// Writes error messages into the caller's buffer.
#pragma once

#include "runtime/include/onnxrule.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace onnxrule::runtime {

/// Starts empty, and drops what doesn't fit. With no buffer it drops everything.
class Message {
public:
  explicit Message(onnxrule_error *error) : error(error) {
    if (error)
      error->message[0] = 0;
  }

  [[gnu::format(printf, 2, 3)]] Message &add(const char *format, ...) { // NOLINT(modernize-avoid-variadic-functions)
    if (!error)
      return *this;
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
    return *this;
  }

  /// Writes the start of text that may be long.
  Message &addExcerpt(std::string_view text) {
    constexpr size_t longest = 200;
    bool isCut = text.size() > longest;
    return add("%.*s%s", static_cast<int>(isCut ? longest : text.size()), text.data(), isCut ? "..." : "");
  }

  /// Writes a varying dim as "?".
  Message &addShape(const int64_t *dims, size_t rank) {
    add("[");
    for (size_t axis = 0; axis < rank; ++axis) {
      add("%s", axis ? ", " : "");
      if (dims[axis] < 0)
        add("?");
      else
        add("%ld", dims[axis]);
    }
    return add("]");
  }

private:
  onnxrule_error *error;
};

} // namespace onnxrule::runtime
