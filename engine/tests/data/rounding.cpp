#include <fenv.h>
#include <math.h>
extern "C" int printf(const char *, ...);
#pragma STDC FENV_ACCESS ON

volatile double quiet = NAN, huge = 0x1.8p63;
volatile unsigned long exact = 0xC000000000000000;

#define RAISED(expression) \
  (feclearexcept(FE_ALL_EXCEPT), (void)(expression), printf("%s: %d %d %d\n", #expression, \
   !!fetestexcept(FE_INVALID), !!fetestexcept(FE_INEXACT), !!fetestexcept(FE_DIVBYZERO)))

int main() {
  double one = 1, three = 3, zero = 0;
  for (int mode : (int[]){FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    fesetround(mode);
    double third = one / three, whole = rint(-2.5) + trunc(one / three + one) - one;
    float narrow = third;
    int number = __builtin_flt_rounds();
    fesetround(FE_TONEAREST);
    printf("%d %a %a %a\n", number, third, narrow, whole);
  }
  RAISED(one / zero);
  RAISED(one / three);
  RAISED(quiet < one);
  RAISED(quiet == one);
  RAISED(__builtin_isless(quiet, one));
  RAISED((unsigned long)huge);
  RAISED((double)exact);
  RAISED(printf("%g ", fmax(quiet, one)));
}
