// Defining these leaves out libtiff's rare codecs, each of which needs one more library. JBIG's is under the GPL.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int TIFFInitJBIG(void *, int) { return 0; }
int TIFFInitLERC(void *, int) { return 0; }
int TIFFInitLZMA(void *, int) { return 0; }
int TIFFInitWebP(void *, int) { return 0; }
int TIFFInitZSTD(void *, int) { return 0; }

} // extern "C"
// NOLINTEND(readability-identifier-naming)
