// What the static archives of other libraries need in order to be linked into a model. Only a model that has one of
// them gets this file, which must include no header that declares these names.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

// The archives are built for executables, and so expect the standard streams among their own data. These are glibc's
// names for the streams themselves.
extern char _IO_2_1_stdout_[], _IO_2_1_stderr_[];
void *stdout = _IO_2_1_stdout_;
void *stderr = _IO_2_1_stderr_;

// A C++ compiler's start-up files would add these, so that unloading the library destroys its static objects.
void *__dso_handle = static_cast<void *>(&__dso_handle);
void __cxa_finalize(void *library);
[[gnu::destructor]] static void destroyStaticObjects() { __cxa_finalize(__dso_handle); }

} // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
