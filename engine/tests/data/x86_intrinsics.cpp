// Prints what each intrinsic gives. The builtins spare the test the time that the headers take.
extern "C" int printf(const char *, ...);
#define VECTOR(name, lane) typedef lane name __attribute__((vector_size(16)))
VECTOR(Bytes, char); VECTOR(Halves, short); VECTOR(Words, int); VECTOR(Longs, long long);
VECTOR(Floats, float); VECTOR(Doubles, double);

#define SHOW(name, ...) { \
    auto result = __builtin_ia32_##name(__VA_ARGS__); \
    long long bits[2] = {}; \
    __builtin_memcpy(bits, &result, sizeof result); \
    printf("%s %llx %llx\n", #name, bits[0], bits[1]); \
  }

int main() {
  Longs a = {0x0123456789abcdef, -0x7edcba9876543211}, b = {-0x5555aaaa33337777, 0x7fff80000001ffff}, three = {3, 0};
  Floats f = {1.5, -2.5, 1e20, 0}, g = {2, -3, __builtin_nanf(""), -0.0};
  Doubles d = {-7.5, 1e300}, e = {0.1, 5};
  int count = 5;
  SHOW(pavgb128, (Bytes)a, (Bytes)b) SHOW(pmulhw128, (Halves)a, (Halves)b) SHOW(pmulhuw128, (Halves)a, (Halves)b)
  SHOW(pslld128, (Words)a, (Words)three) SHOW(psraw128, (Halves)a, (Halves)three) SHOW(psrlq128, a, three)
  SHOW(pslldi128, (Words)a, count) SHOW(psrawi128, (Halves)b, 40) SHOW(psrlqi128, b, count)
  SHOW(minps, f, g) SHOW(maxss, f, g) SHOW(maxpd, d, e) SHOW(minsd, e, d) SHOW(rcpps, f) SHOW(rsqrtss, g)
  SHOW(cvtps2dq, f) SHOW(cvttps2dq, f) SHOW(cvtpd2dq, d) SHOW(cvtpd2ps, e) SHOW(cvtsd2ss, f, e)
  SHOW(cvtsd2si, d) SHOW(cvttsd2si64, d) SHOW(cvtss2si64, f) SHOW(cmpltss, f, g) SHOW(cmpnlesd, d, e)
  SHOW(aesenc128, a, b) SHOW(pclmulqdq128, a, b, 0x10) SHOW(pdep_di, a[0], b[0]) SHOW(pext_si, a[0], b[0])
  for (unsigned char carry = 0; carry < 3; carry++) {
    unsigned long long sum;
    unsigned difference;
    SHOW(addcarryx_u64, carry, a[0], ~a[0], &sum) SHOW(subborrow_u32, carry, a[0], a[0], &difference)
    printf("%llx %x\n", sum, difference);
  }
}
