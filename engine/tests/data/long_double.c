/* The x87 unit: arithmetic, comparisons, conversions, and long double in calls. */
void put(unsigned long);
typedef long double real;

static void show(real x) {
  union { real value; struct { unsigned long digits; unsigned short exponent; }; } bits = {x};
  if (x != x) put(0);
  else put(bits.digits), put(bits.exponent);
}

__attribute__((noinline)) static _Complex long double pair(int a, real b, double c, real d) {
  return __builtin_complex(a + b, c - d);
}

__attribute__((noinline)) static real sum(int count, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, count);
  real total = 0;
  while (count--) total += __builtin_va_arg(list, real);
  return total;
}

volatile real reals[] = {0, -0.0L, 1.1L, -2.7L, 1e9L / 7, 0x1p-16440L, __builtin_infl(), __builtin_nanl("")};
volatile long integers[] = {0, -1, 127, 0x7fffffffffffffff, -0x7fffffffffffffff};

int main(void) {
  for (int i = 0; i < 8; i++) {
    real a = reals[i];
    show(-a), show(__builtin_fabsl(a)), show((float)a), show((double)a);
    put(__builtin_isnan(a) + 2 * __builtin_isnormal(a) + 4 * __builtin_issubnormal(a) + 8 * __builtin_isinf(a));
    if (i < 6) put((long)a), put((int)a), put((unsigned)(a + 3)), put((unsigned long)(a + 1e19L));
    for (int j = 0; j < 8; j++) {
      real b = reals[j];
      show(a + b), show(a - b), show(a * b), show(a / b), show(a < b ? a : b), show(__builtin_copysignl(a, b));
      put((a == b) + 2 * (a != b) + 4 * (a <= b) + 8 * (a > b) + 16 * !(a >= b));
      _Complex long double both = pair(i, a, j, b);
      show(__real__ both), show(__imag__ both), show(sum(3, a, b, 0.5L));
    }
  }
  for (int i = 0; i < 5; i++) {
    long n = integers[i];
    show(n), show((unsigned long)n), show((int)n), show((unsigned)n), show((signed char)n);
  }
  return 0;
}
