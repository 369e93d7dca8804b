int strcmp(const char *, const char *);
void *memcpy(void *, const void *, __SIZE_TYPE__);
