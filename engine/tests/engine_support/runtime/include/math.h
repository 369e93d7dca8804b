/* Csmith's headers name these, in functions that its integer programs never call. */
float fabsf(float), ldexpf(float, int);
double fabs(double), ldexp(double, int);
