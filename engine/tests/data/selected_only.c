/* What the test runtime cannot run: thread-local storage and the soft-float library. */
extern __thread int shared;
static __thread int own;
int threads(void) { return shared + own++; }

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif
quad quads(quad a, quad b, double d, float f, int i, unsigned long u, long *out) {
  out[0] = a, out[1] = (unsigned long)b, out[2] = (double)a + (float)b;
  return a < b ? -a * d + f : a != b ? i / b : u - 1.5;
}

void stop(int code) {
  if (code) __builtin_debugtrap();
  if (code > 1) __builtin_trap();
}
