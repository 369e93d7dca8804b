/* The functions that code generators call. Both sides of a comparison link the same ones. */
typedef unsigned long u64;
typedef unsigned __int128 u128;
typedef __int128 i128;

void *memmove(void *to, const void *from, u64 size) {
  char *a = to;
  const char *b = from;
  if (a < b) for (u64 i = 0; i < size; i++) a[i] = b[i];
  else while (size--) a[size] = b[size];
  return to;
}
void *memcpy(void *to, const void *from, u64 size) { return memmove(to, from, size); }
void *memset(void *to, int byte, u64 size) {
  while (size--) ((char *)to)[size] = byte;
  return to;
}
int memcmp(const void *left, const void *right, u64 size) {
  for (const unsigned char *a = left, *b = right; size--; a++, b++)
    if (*a != *b) return *a - *b;
  return 0;
}
int strcmp(const char *a, const char *b) {
  for (; *a && *a == *b; a++) b++;
  return (unsigned char)*a - (unsigned char)*b;
}

u128 __multi3(u128 a, u128 b) {
  u128 product = 0;
  for (; b; b >>= 1, a <<= 1) if (b & 1) product += a;
  return product;
}
/* `volatile` keeps these loops from becoming calls to themselves. */
u128 __ashlti3(u128 a, int n) { for (volatile int i = n; i; i--) a <<= 1; return a; }
u128 __lshrti3(u128 a, int n) { for (volatile int i = n; i; i--) a >>= 1; return a; }
i128 __ashrti3(i128 a, int n) { for (volatile int i = n; i; i--) a >>= 1; return a; }
u128 __udivti3(u128 a, u128 b) {
  u128 rest = 0;
  for (int i = 0; i < 128; i++) {
    int carry = rest >> 127;
    rest = rest << 1 | a >> 127;
    a <<= 1;
    if (carry || rest >= b) rest -= b, a |= 1;
  }
  return a;
}
static u128 magnitude(i128 a) { return a < 0 ? -(u128)a : a; }
i128 __divti3(i128 a, i128 b) {
  u128 quotient = __udivti3(magnitude(a), magnitude(b));
  return (a < 0) != (b < 0) ? -quotient : quotient;
}
u128 __umodti3(u128 a, u128 b) { return a - __udivti3(a, b) * b; }
i128 __modti3(i128 a, i128 b) { return a - (u128)__divti3(a, b) * b; }

#define fabs __builtin_fabs
#define copysign __builtin_copysign

/* Exact: it subtracts power-of-two multiples of y. */
double fmod(double x, double y) {
  double a = fabs(x), b = fabs(y), multiple = b;
  if (!(a < __builtin_inf()) || !(b > 0)) return __builtin_nan("");
  while (multiple + multiple <= a) multiple += multiple;
  for (; a >= b; multiple *= 0.5) if (a >= multiple) a -= multiple;
  return copysign(a, x);
}
double trunc(double x) { return fabs(x) < 0x1p52 ? copysign((long)x, x) : x; }
double floor(double x) { return trunc(x) > x ? trunc(x) - 1 : trunc(x); }
double ceil(double x) { return -floor(-x); }
double round(double x) { return fabs(x - trunc(x)) >= 0.5 ? trunc(x) + copysign(1, x) : trunc(x); }
double rint(double x) { return fabs(x) < 0x1p52 ? copysign(fabs(x) + 0x1p52 - 0x1p52, x) : x; }
double nearbyint(double x) { return rint(x); }
double roundeven(double x) { return rint(x); }
double fmin(double x, double y) { return x != x || y < x ? y : x; }
double fmax(double x, double y) { return x != x || y > x ? y : x; }
/* Right only where the product is exact, as it is in the generated programs. */
double fma(double x, double y, double z) { return x * y + z; }

#define UNARY(name) float name##f(float x) { return name(x); }
#define BINARY(name) float name##f(float x, float y) { return name(x, y); }
UNARY(trunc) UNARY(floor) UNARY(ceil) UNARY(round) UNARY(rint) UNARY(nearbyint) UNARY(roundeven)
BINARY(fmod) BINARY(fmin) BINARY(fmax)
float fmaf(float x, float y, float z) { return fma(x, y, z); }

/* Half precision. Which registers carry it depends on the target, and on the version of LLVM. */
#ifdef __mips__
typedef unsigned short half;
#else
typedef _Float16 half;
#endif
union half_bits { half value; unsigned short bits; };

float __extendhfsf2(half h) {
  unsigned bits = (union half_bits){h}.bits, exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent ? (1024 + fraction) * 0x1p-25f * (1u << exponent) : fraction * 0x1p-24f;
  if (exponent == 31) size = fraction ? __builtin_nanf("") : __builtin_inff();
  return bits >> 15 ? -size : size;
}
half __truncdfhf2(double x) {
  unsigned bits = x != x ? 0x7E00 : 0x7C00;
  if (fabs(x) < 65520) {
    double units = fabs(x) * 0x1p24;
    for (bits = 0; units >= 2048; units *= 0.5) bits += 1024;
    bits += (int)rint(units);
  }
  return (union half_bits){.bits = bits | (__builtin_signbit(x) ? 0x8000 : 0)}.value;
}
half __truncsfhf2(float x) { return __truncdfhf2(x); }
