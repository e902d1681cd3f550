// What the image libraries' static archives need in order to be linked into a shared library. This file includes no
// header that declares these names.
#include <dlfcn.h>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// The archives are built for executables, and so expect the standard streams among their own data.
void *stdout = *static_cast<void **>(dlsym(RTLD_DEFAULT, "stdout"));
void *stderr = *static_cast<void **>(dlsym(RTLD_DEFAULT, "stderr"));

// Defining these leaves out libtiff's rare codecs, each of which needs one more library. JBIG's is under the GPL.
int TIFFInitJBIG(void *, int) { return 0; }
int TIFFInitLERC(void *, int) { return 0; }
int TIFFInitLZMA(void *, int) { return 0; }
int TIFFInitWebP(void *, int) { return 0; }
int TIFFInitZSTD(void *, int) { return 0; }

} // extern "C"
// NOLINTEND(readability-identifier-naming)
