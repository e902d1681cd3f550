// The host primitives: the closed list of what rules get from a library instead of writing it. They follow the
// conventions of the host calls in Abi.h. Those named unicode_, regex_ and image_ are parts that bring a library along,
// and a model carries only the parts that it calls.
#pragma once

#include "runtime/core/Call.h"

namespace onnxrule::runtime {

inline bool isSpace(char byte) { return byte <= ' ' && (byte == ' ' || (byte >= '\t' && byte <= '\r')); }

extern "C" {

/// Positions count bytes.
int64_t onnxrule_host_string_size(CallHeader *call, int64_t text);
/// The first position from `begin` on that is white space, or if `wanted` is 0 is not. The size if there is none.
int64_t onnxrule_host_string_find_space(CallHeader *call, int64_t text, int64_t begin, int64_t wanted);
/// The ends are clamped to the text.
int64_t onnxrule_host_string_slice(CallHeader *call, int64_t text, int64_t begin, int64_t end);
/// Where `part` first occurs from `begin` on, or -1.
int64_t onnxrule_host_string_find(CallHeader *call, int64_t text, int64_t part, int64_t begin);
/// -1, 0 or 1, by bytes, which for UTF-8 is by code points.
int64_t onnxrule_host_string_compare(CallHeader *call, int64_t left, int64_t right);

/// Floats take the fewest digits that read back as the same value, or are "NaN", "INF" or "-INF".
int64_t onnxrule_host_i64_to_string(CallHeader *call, int64_t value);
int64_t onnxrule_host_u64_to_string(CallHeader *call, int64_t value);
int64_t onnxrule_host_f32_to_string(CallHeader *call, int64_t value);
int64_t onnxrule_host_f64_to_string(CallHeader *call, int64_t value);
/// Whether the text is a number, apart from white space around it. The conversions give 0 for text that is not.
int64_t onnxrule_host_string_is_number(CallHeader *call, int64_t text);
/// Fractions truncate and large values saturate.
int64_t onnxrule_host_string_to_i64(CallHeader *call, int64_t text);
int64_t onnxrule_host_string_to_u64(CallHeader *call, int64_t text);
int64_t onnxrule_host_string_to_f32(CallHeader *call, int64_t text);
int64_t onnxrule_host_string_to_f64(CallHeader *call, int64_t text);

/// Each code point by Unicode's simple mapping, whatever the locale. Bytes that are not UTF-8 stay as they are.
int64_t onnxrule_host_unicode_lower(CallHeader *call, int64_t text);
int64_t onnxrule_host_unicode_upper(CallHeader *call, int64_t text);

/// `pattern` is a string that the compiler knew. The run fails if it is not valid RE2 syntax.
int64_t onnxrule_host_regex_full_match(CallHeader *call, int64_t text, int64_t pattern);

/// From a boxed tensor of bytes to a boxed u8 tensor of height, width and RGB, which is 0 by 0 if they are no image.
int64_t onnxrule_host_image_decode(CallHeader *call, int64_t bytes);

} // extern "C"

} // namespace onnxrule::runtime
