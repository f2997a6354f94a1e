/* Empty: support.h includes it for cmocka, and that of WASI refuses to compile. */
